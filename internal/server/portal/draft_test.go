package portal_test

import (
	"html"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/server/portal"
	"github.com/voidkeys/voidkeys/internal/store"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

const newForm = void + "/endpoints/new"

func onSQLite(t *testing.T) *replica { return start(t, oneStore(t)) }

// withHeader is a new endpoint with a secret in a header, padded to a length.
func withHeader(length int) []string {
	return append(newEndpoint("typed"), "headers", "Authorization: plover"+strings.Repeat("x", length))
}

// sendAgain presses the button of a form that was handed back.
func (v visitor) sendAgain(kept reply) reply {
	var fields []string
	for _, found := range hiddenField.FindAllStringSubmatch(kept.Body.String(), -1) {
		fields = append(fields, found[1], html.UnescapeString(found[2]))
	}
	target := regexp.MustCompile(`method="post" action="([^"]*)"`).FindStringSubmatch(kept.Body.String())[1]
	return v.do(form(target, fields...))
}

func TestWhatWasTypedOutlastsARateLimit(t *testing.T) {
	r := onSQLite(t)
	r.Freeze()
	_, presented, err := r.Tokens.Create(t.Context(), acl.Operator, token.Spec{Name: "slow", Scopes: []acl.Scope{acl.Endpoints}, RateLimit: new(int64(1))}, "void")
	Must(0, err)
	v := r.signIn(presented.Reveal())
	v.get(newForm).want(200)
	large := v.post(newForm, withHeader(4000)...).want(200, "rate limit", "Your form is kept")
	small := v.post(newForm, withHeader(0)...).follow().want(429, "What you typed is kept").to

	r.Advance(time.Hour)
	small.get(newForm).want(200, "is back in the form", "example.com/typed", "plover")
	r.Advance(time.Second)
	v.sendAgain(large).want(303)
	r.Advance(time.Second)
	v.get(void+"/endpoints").want(200, "example.com/typed")
}

func TestWhatWasTypedComesBackAfterASignInOnlyToItsCaller(t *testing.T) {
	r := onSQLite(t)
	_, own := r.Token(acl.Operator, "void", acl.Admin)
	_, another := r.Token(acl.Operator, "void", acl.Admin)
	mark, ended := r.signIn(own).get(newForm).hidden("for"), visitor{replica: r}
	sent := ended.post(newForm, append(withHeader(0), "for", mark)...)
	for _, cookie := range sent.Result().Cookies() {
		if strings.Contains(cookie.Name, "draft") && (cookie.Path != newForm || !cookie.HttpOnly) || strings.Contains(cookie.Value, "plover") {
			t.Errorf("the draft is kept in %s", cookie)
		}
	}
	browser := sent.leadsTo("Sign in").lacks("plover").to

	browser = browser.post("/portal/sign-in", "token", string(another)).leadsTo("Signing keys").to
	browser.get(newForm).want(200).lacks("plover", "example.com/typed")
	browser.post("/portal/sign-in", "token", string(own)).leadsTo("Add an endpoint", "plover", "example.com/typed")

	large := ended.post(newForm, append(withHeader(4000), "for", mark)...).want(200, "In another tab")
	r.signIn(another).sendAgain(large).want(200, "another sign-in", "Your form is kept", "open the portal in another tab")
	r.signIn(own).sendAgain(large).leadsTo("is added")
}

func TestLinkCannotFillInAFormThatGrantsAccess(t *testing.T) {
	r := onSQLite(t)
	v := r.as("void", acl.Admin)
	for _, path := range []string{newForm, void + "/endpoints/" + r.named("orders", "acme", "*").ID + "/edit"} {
		v.get(path+"?secret=planted&headers=X-Key:planted&handOver=on").want(200).lacks("planted", "handOver")
	}
	v.get(void+"/tokens/new?kind=workload&oidc=planted&scopes=admin").want(200, "Trust").lacks("planted</textarea>", " checked")
	v.get(void+"/keys/rotate?mode=now").want(200, `value="with-notice" checked`).lacks(`value="now" checked`)
}

func TestDraftOpensOnlyInItsOwnBrowser(t *testing.T) {
	v := onSQLite(t).as("void", acl.Admin)
	planted := v
	for _, cookie := range v.post(newForm, "description", "planted").Result().Cookies() {
		if strings.Contains(cookie.Name, "draft") {
			planted.cookies = []*http.Cookie{v.cookies[0], cookie}
		}
	}
	if len(planted.cookies) != 2 {
		t.Fatal("there is no draft")
	}
	planted.get(newForm).want(200).lacks("planted")
}

func TestLongPasteIsNamedAndKeptWithTheOtherFields(t *testing.T) {
	v := onSQLite(t).as("void", acl.Admin)
	paste := strings.Repeat("x", 100_000)
	v.post(newForm, append(withHeader(0), "description", paste)...).want(200, "has 100000 characters", paste, "plover", "example.com/typed").marks("description")
	v.post(newForm, append(withHeader(0), "description", strings.Repeat("€", 1<<20))...).want(200, "only its start is kept", "€€€", "plover", "example.com/typed").marks("description")
}

func TestWhatWasTypedOutlastsAServerThatIsStartingOrFailing(t *testing.T) {
	r := onSQLite(t)
	v := r.as("void", acl.Admin)
	w := httptest.NewRecorder()
	portal.New(slog.New(slog.DiscardHandler), portal.Site{}).ServeHTTP(w, form(newForm, append(withHeader(0), "for", v.get(newForm).hidden("for"))...))
	kept := reply{w, v, "a server that starts"}.want(503, "starting", "Your form is kept")

	rename := func(from, to string) {
		Must(0, r.Store.Write(t.Context(), func(tx *store.Tx) error {
			_, err := tx.Exec(`ALTER TABLE ` + from + ` RENAME TO ` + to)
			return err
		}))
	}
	rename("used_tickets", "away")
	v.sendAgain(kept).leadsTo("not answering", "plover", "example.com/typed")
	rename("away", "used_tickets")
	v.sendAgain(kept).leadsTo("is added")
}
