package api_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/server/api"
	"github.com/voidkeys/voidkeys/internal/testenv/issuertest"
)

func TestExchangeAnswersAsOAuthDoesAndItsFailuresSpendNoRate(t *testing.T) {
	t.Parallel()
	s, issuer := openStore(t, instance.Config{}).serve(t, api.DefaultLimits()), issuertest.Start(t)
	spec := fmt.Sprintf(`{"name":"ci","scopes":["sign"],"rateLimit":2,"oidc":{"issuer":%q,"subject":%q,"jwks":%s}}`, issuer.URL, issuertest.Subject, issuer.JWKS())
	made := decode[map[string]any](t, s.do(t, post("/api/tokens", s.admin, typeJSON, spec)).is(201).body)
	equal(t, "the secret", made["token"], nil)
	id := made["id"].(string)
	exchange := func(name string, values ...string) reply {
		form := issuertest.Form(id, issuer.JWT(id)+"\r\n")
		form[name] = values
		return s.do(t, post(exchangePath, "", "application/x-www-form-urlencoded", form.Encode()))
	}

	for _, c := range []struct {
		got         reply
		code, cause string
	}{
		{exchange("subject_token", issuer.JWT("other")), "invalid_request", "not accepted"},
		{exchange("client_id", "tok_unknown"), "invalid_request", "not accepted"},
		{exchange("client_id"), "invalid_request", "client_id is missing"},
		{exchange("client_id", id, id), "invalid_request", "repeated"},
		{exchange("grant_type", "password"), "unsupported_grant_type", "token-exchange"},
		{exchange("subject_token_type", "saml"), "invalid_request", "subject_token_type"},
		{exchange("scope", "read"), "invalid_request", "scope is not supported"},
		{exchange("subject_token", strings.Repeat("x", 20<<10)), "invalid_request", "too large"},
		{s.do(t, post(exchangePath, "", typeJSON, `{}`)), "invalid_request", "x-www-form-urlencoded"},
	} {
		refusal := decode[map[string]string](t, c.got.is(400).body)
		if refusal["error"] != c.code || !strings.Contains(refusal["error_description"], c.cause) {
			t.Errorf("got %v, want %s with %q", refusal, c.code, c.cause)
		}
	}

	granted := decode[map[string]any](t, exchange("unknown", "ignored").is(200).has("Cache-Control", "no-store").body)
	equal(t, "expires_in", granted["expires_in"], any(900.0))
	access := granted["access_token"].(string)
	s.do(t, post("/api/sign", access, typeBytes, "x")).is(200)
	s.advance(time.Second)
	s.do(t, get("/api/tokens", access)).refuses(403, "missing_scope", "admin")
}

func TestEmptySubjectIsNotTakenForAnySubject(t *testing.T) {
	t.Parallel()
	s := start(t)
	for _, subject := range []string{`""`, `null`} {
		spec := `{"name":"ci","scopes":["sign"],"oidc":{"issuer":"https://ci.example","subject":` + subject + `,"claims":{"/owner":"acme"}}}`
		s.do(t, post("/api/tokens", s.admin, typeJSON, spec)).refuses(400, "invalid_request", "oidc.subject")
	}
}
