package live_test

import (
	"encoding/base64"
	"errors"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/identity"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/signer/live"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/issuertest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// workload is a token that trusts an issuer on loopback, and a replica that may reach it.
type workload struct {
	*Fixture
	t      *testing.T
	issuer *issuertest.Issuer
	view   *live.View
	id     string
}

func newWorkload(t *testing.T, s *Fixture) *workload {
	opts := instance.DefaultRunOptions()
	opts.AutoRotate, opts.OIDCNetworks = false, []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
	w := &workload{Fixture: s, t: t, issuer: issuertest.Start(t), view: s.Run(opts).View}
	w.id = w.trust(identity.Trust{Subject: issuertest.Subject})
	return w
}

func onSQLite(t *testing.T) *workload {
	t.Parallel()
	return newWorkload(t, New(t, instance.Config{DataDir: t.TempDir()}))
}

func (w *workload) trust(trust identity.Trust) string {
	trust.Issuer = w.issuer.URL
	spec := token.Spec{Name: "ci", Scopes: []acl.Scope{acl.Admin}, OIDC: &trust}
	made, secret, err := w.Tokens.Create(w.t.Context(), acl.Operator, spec, "void")
	if err != nil || len(secret.Reveal()) > 0 {
		w.t.Fatalf("the token was refused, or has a secret: %v", err)
	}
	return made.ID
}

func (w *workload) exchange(id, jwt string) ([]byte, error) {
	access, _, err := w.view.Exchange(w.t.Context(), id, jwt)
	return access.Reveal(), err
}

func TestWrongJWTIsRefusedAlikeAndTheLogNamesTheCause(t *testing.T) {
	w := onSQLite(t)
	type claims = map[string]any
	issuer, stranger, now := w.issuer, issuertest.Start(t), time.Now().Unix()
	id := w.trust(identity.Trust{Subject: issuertest.Subject, Claims: map[string]string{"/repo/id": "42"}, Audience: "keys"})
	payload := func(changes claims) []byte {
		if _, changed := changes["repo"]; !changed {
			changes["repo"] = claims{"id": "42"}
		}
		return issuer.Claims("keys", changes)
	}
	with := func(changes claims) string { return issuer.Sign(payload(changes), nil) }
	good := payload(claims{})
	withHeader := func(name jose.HeaderKey, value any) string {
		return issuer.Sign(good, map[jose.HeaderKey]any{name: value})
	}
	encode := base64.RawURLEncoding.EncodeToString
	hmac := Must(jose.NewSigner(jose.SigningKey{Algorithm: jose.HS256, Key: issuer.JWKS()}, nil))
	var strangers jose.JSONWebKeySet
	Must(0, json.Unmarshal(stranger.JWKS(), &strangers))

	Must(w.exchange(id, with(claims{})))
	Must(w.exchange(id, with(claims{"aud": []string{"keys"}})))
	for _, c := range []struct{ name, jwt, cause string }{
		{"another issuer", with(claims{"iss": stranger.URL}), "/iss"},
		{"a longer issuer", with(claims{"iss": issuer.URL + "/x"}), "/iss"},
		{"a prefix of the issuer", with(claims{"iss": issuer.URL[:len(issuer.URL)-1]}), "/iss"},
		{"another's key", stranger.Sign(good, nil), "no key of the issuer"},
		{"another audience", with(claims{"aud": id}), "/aud"},
		{"a prefix of the audience", with(claims{"aud": "key"}), "/aud"},
		{"a second audience", with(claims{"aud": []string{"keys", "other"}}), "2 audiences"},
		{"no audience", with(claims{"aud": nil}), "/aud"},
		{"another subject", with(claims{"sub": "repo:evil/site"}), "/sub"},
		{"a longer subject", with(claims{"sub": issuertest.Subject + "-fork"}), "/sub"},
		{"a prefix of the subject", with(claims{"sub": "repo:acme"}), "/sub"},
		{"another claim", with(claims{"repo": claims{"id": "43"}}), "/repo/id"},
		{"a prefix of the claim", with(claims{"repo": claims{"id": "4"}}), "/repo/id"},
		{"the claim as a number", with(claims{"repo": claims{"id": 42}}), "not a string"},
		{"no claim", with(claims{"repo": nil}), "missing"},
		{"expired", with(claims{"exp": now - 1}), "expired"},
		{"no expiry", with(claims{"exp": nil}), "no expiry"},
		{"not yet valid", with(claims{"nbf": now + 3600}), "not yet valid"},
		{"issued in the future", with(claims{"iat": now + 3600}), "not yet valid"},
		{"a claim twice", issuer.Sign(append([]byte(`{"sub":"other",`), good[1:]...), nil), "malformed"},
		{"none", encode([]byte(`{"alg":"none"}`)) + "." + encode(good) + ".", "algorithm"},
		{"HMAC with the public keys", Must(Must(hmac.Sign(good)).CompactSerialize()), "algorithm"},
		{"oversized", with(claims{"padding": strings.Repeat("x", identity.MaxJWT)}), "longer than"},
		{"a key in the header", withHeader("jwk", strangers.Keys[0]), "has jwk"},
		{"a certificate in the header", withHeader("x5c", []string{"AA=="}), "has x5c"},
		{"the address of keys in the header", withHeader("jku", stranger.URL), "has jku"},
		{"the address of a certificate in the header", withHeader("x5u", stranger.URL), "has x5u"},
		{"no JWT", "vk_secret", "malformed"},
	} {
		w.Advance(10 * time.Second) // the log takes one failure of a token in that time
		before := len(w.Log())
		_, err := w.exchange(id, c.jwt)
		if err == nil || err.Error() != "the JWT is not accepted for this client_id; the server's log has the cause" {
			t.Errorf("%s: %v", c.name, err)
		}
		if logged := w.Log()[before:]; !strings.Contains(logged, c.cause) || strings.Contains(logged, c.jwt) {
			t.Errorf("%s: the log has %s", c.name, logged)
		}
	}
	if stranger.Requests.Load() > 0 {
		t.Error("a JWT chose an address")
	}
}

func TestOnlyATokenWithATrustCanBeExchanged(t *testing.T) {
	w := onSQLite(t)
	withSecret, _ := w.Token(acl.Operator, "void", acl.Sign)
	for _, id := range []string{withSecret.ID, "tok_unknown", "\x00"} {
		_, err := w.exchange(id, w.issuer.JWT(id))
		Refused(t, err, acl.InvalidToken, "not accepted")
	}
}

func TestInlineKeysServeOnlyTheirOwnTokenAndNeedNoFetch(t *testing.T) {
	w := onSQLite(t)
	inline := w.trust(identity.Trust{Subject: issuertest.Subject, JWKS: w.issuer.JWKS()})
	forInline, forOther := w.issuer.JWT(inline), w.issuer.JWT(w.id)
	w.issuer.ReplaceKey()
	Must(w.exchange(inline, forInline))
	if n := w.issuer.Requests.Load(); n > 0 {
		t.Errorf("%d requests", n)
	}
	_, err := w.exchange(w.id, forOther)
	Refused(t, err, acl.InvalidToken)
}

func TestPrivateIssuerIsNotAskedUnlessItsNetworkIsNamed(t *testing.T) {
	w := onSQLite(t)
	_, _, err := w.Replica().View.Exchange(t.Context(), w.id, w.issuer.JWT(w.id))
	Refused(t, err, acl.Busy)
	if n := w.issuer.Requests.Load(); n > 0 || !strings.Contains(w.Log(), "public") {
		t.Errorf("%d requests, and the log has %s", n, w.Log())
	}
}

func TestFloodOfBadJWTsCausesFewFetchesAndLinesAndSparesTheToken(t *testing.T) {
	w := onSQLite(t)
	w.Freeze()
	bad := issuertest.Start(t).Sign(w.issuer.Claims(w.id, nil), nil)
	var clients sync.WaitGroup
	for range 100 {
		clients.Go(func() {
			for range 100 {
				if _, err := w.exchange(w.id, bad); err == nil {
					t.Error("a bad JWT was accepted")
				}
			}
		})
	}
	clients.Wait()
	fetches, lines := w.issuer.Requests.Load()/2, strings.Count(w.Log(), "token exchange failed")
	if fetches > 3 || lines > 10 {
		t.Errorf("%d fetches and %d lines", fetches, lines)
	}
	Must(w.exchange(w.id, w.issuer.JWT(w.id)))
}

func TestNewKeyWorksAtOnceAndAWithdrawnOneEndsWithinTheHour(t *testing.T) {
	w := onSQLite(t)
	first := w.issuer.JWT(w.id)
	Must(w.exchange(w.id, first))
	w.issuer.ReplaceKey()
	second := w.issuer.JWT(w.id)
	Must(w.exchange(w.id, second))

	w.issuer.ReplaceKey()
	w.Advance(5 * time.Minute)
	_, err := w.exchange(w.id, second)
	Refused(t, err, acl.InvalidToken)

	// The worst case: the issuer cannot be asked, and the thief exchanges at the last moment.
	third := w.issuer.JWT(w.id)
	w.issuer.Down.Store(true)
	w.Advance(44 * time.Minute)
	last := Must(w.exchange(w.id, third))
	w.Advance(time.Minute)
	_, err = w.exchange(w.id, third)
	Refused(t, err, acl.Busy)
	Must(w.view.Authenticate(t.Context(), last))
	w.Advance(14 * time.Minute)
	_, err = w.view.Authenticate(t.Context(), last)
	Refused(t, err, acl.InvalidToken, "expired")
}

func TestAccessTokenWorksOnEveryReplicaAndEndsWithItsToken(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, w, other := t.Context(), newWorkload(t, s), s.Replica().View
		access := Must(w.exchange(w.id, w.issuer.JWT(w.id)))
		caller := Must(other.Authenticate(ctx, access))
		if caller.ID != w.id || !strings.Contains(s.Log(), `"subject":"`+issuertest.Subject) || strings.Contains(s.Log(), string(access)) {
			t.Errorf("%+v, and the log has %s", caller, s.Log())
		}
		for _, wrong := range []string{string(access[:len(access)-1]), "vka_", w.id} {
			_, err := other.Authenticate(ctx, []byte(wrong))
			Refused(t, err, acl.InvalidToken)
		}

		spec := token.Spec{Name: "child", Scopes: []acl.Scope{acl.Sign}}
		child, _, err := s.Tokens.Create(ctx, caller, spec, "void")
		if err != nil || !child.ExpiresAt.Equal(caller.Until) || caller.Until.Sub(s.Now()) > 15*time.Minute {
			t.Errorf("%v: the access token lasts until %s, and what it made until %s", err, caller.Until, child.ExpiresAt)
		}
		spec.ExpiresAt = s.Now().Add(time.Hour)
		_, _, err = s.Tokens.Create(ctx, caller, spec, "void")
		Refused(t, err, acl.InvalidRequest, "outlive")

		Must(s.Tokens.Revoke(ctx, acl.Operator, w.id, false))
		bintest.Eventually(t, "the revocation", func() bool {
			_, err := other.Authenticate(ctx, access)
			return acl.CodeOf(err) == acl.InvalidToken
		})
	})
}

func TestTrustThatNobodyOrEverybodyCouldMeetIsRefused(t *testing.T) {
	t.Parallel()
	for text, cause := range map[string]string{
		`{"subject":"s"}`: "oidc.issuer",
		`{"issuer":"http://ci.example","subject":"s"}`:                         "https://",
		`{"issuer":"https://ci.example"}`:                                      "everyone",
		`{"issuer":"https://ci.example","audience":"a"}`:                       "everyone",
		`{"issuer":"https://ci.example","claims":{"/aud/0":"a","/iss":"b"}}`:   "everyone",
		`{"issuer":"https://ci.example","claims":{"repository_id":"42"}}`:      "JSON pointer",
		`{"issuer":"https://ci.example","claims":{"/repository_id":""}}`:       "a value",
		`{"issuer":"i","subject":"s","jwks":{"keys":[]}}`:                      "no keys",
		`{"issuer":"i","subject":"s","jwks":{"keys":[{"kty":"oct","k":"A"}]}}`: "private or shared",
	} {
		var trust identity.Trust
		Must(0, json.Unmarshal([]byte(text), &trust))
		Refused(t, trust.Check(), acl.InvalidRequest, cause)
	}
}

func TestSuspendedWorkloadGetsNoAccessUntilResume(t *testing.T) {
	w := onSQLite(t)
	change := func(fn func(*store.Change) error) {
		Must(0, w.Store.Change(t.Context(), acl.Operator, fn))
		bintest.Eventually(t, "the change", func() bool {
			_, err := w.exchange(w.id, w.issuer.Sign(w.issuer.Claims(w.id, nil), nil))
			return errors.Is(err, token.ErrSuspended) == Must(store.Get(t.Context(), w.Store, store.ReadSuspension)).Active()
		})
	}
	change(func(c *store.Change) error { return store.Suspend(c, "restore") })
	_, err := w.exchange(w.id, w.issuer.Sign(w.issuer.Claims("another", nil), nil))
	Refused(t, err, acl.InvalidToken, "not accepted") // a stranger learns nothing
	change(store.EndSuspension)
	Must(w.exchange(w.id, w.issuer.Sign(w.issuer.Claims(w.id, nil), nil)))
}
