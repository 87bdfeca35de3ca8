package portal_test

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/server/portal"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func TestCookieIsGuardedAndSecureBehindTLS(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		v, presented := visitor{replica: start(t, s)}, string(s.AdminToken.Reveal())
		for _, c := range []struct {
			scheme, forwarded string
			secure            bool
		}{{"http", "", false}, {"https", "", true}, {"http", "https", true}, {"http", "HTTPS, http", true}} {
			req := form(c.scheme+"://example.com/portal/sign-in", "token", "\uFEFF"+presented+"\r\n")
			req.Header.Set("X-Forwarded-Proto", c.forwarded)
			got := v.do(req).want(303).Result().Cookies()[0]
			if !got.HttpOnly || got.SameSite != http.SameSiteLaxMode || got.Secure != c.secure || c.secure != (got.Path == "/") ||
				c.secure != strings.HasPrefix(got.Name, "__Host-") || strings.Contains(got.Value, presented) {
				t.Errorf("%+v gets the cookie %s", c, got)
			}
		}
		v.post("/portal/sign-in", "token", "vk_mistyped").leadsTo("not known here").lacks("vk_mistyped")
		access := s.Tokens.SealAccess(token.Access{TokenID: "tok_1", Until: s.Now().Add(time.Minute)})
		v.post("/portal/sign-in", "token", string(access.Reveal())).leadsTo("access token")
	})
}

func TestSignInLeadsOnlyToThePortal(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		v, asked := visitor{replica: start(t, s)}, void+"/deliveries?status=failed"
		v.get(asked).leadsTo(`action="/portal/sign-in?next=` + url.QueryEscape(asked))
		for next, want := range map[string]string{
			asked: asked, "https://example.net" + asked: asked, "": "/portal/", "//example.net": "/portal/",
			`/portal/projects/../../\example.net`: "/portal/", "/api/keys": "/portal/",
		} {
			if got := v.post("/portal/sign-in?next="+url.QueryEscape(next), "token", string(s.AdminToken.Reveal())).Header().Get("Location"); got != want {
				t.Errorf("%q leads to %q, want %q", next, got, want)
			}
		}
	})
}

func TestSessionEndsWhenItRunsOutOrIsAltered(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		v := start(t, s).as("void", acl.Admin)
		for _, value := range []string{"x", v.cookies[0].Value[4:], "AAAA" + v.cookies[0].Value[4:]} {
			visitor{v.replica, []*http.Cookie{{Name: v.cookies[0].Name, Value: value}}}.get(void + "/keys").leadsTo("session has ended")
		}
		s.Advance(11 * time.Hour)
		v.get(void + "/keys").want(200)
		s.Advance(time.Hour)
		v.get(void + "/keys").leadsTo("session has ended")
	})
}

func TestRevokedTokensSessionEndsOnEveryReplica(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		one, other := start(t, s), start(t, s)
		caller, presented := s.Token(acl.Operator, "void", acl.Read)
		here := one.signIn(presented)
		there := visitor{other, here.cookies}
		there.get(void + "/audit").want(200)

		one.as("void", acl.Admin).post(void + "/tokens/" + caller.ID + "/revoke").leadsTo("is revoked")
		here.get(void + "/audit").leadsTo("session has ended")
		bintest.Eventually(t, "the session's end", func() bool { return there.get(void+"/audit").Code == 303 })
	})
}

func TestSuspendedTokenLosesItsSessionAndIsToldWhy(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		_, presented := s.Token(acl.Operator, "void", acl.Read)
		v := r.signIn(presented)
		Must(0, s.Store.Change(t.Context(), acl.Operator, func(c *store.Change) error { return store.Suspend(c, "restore") }))
		bintest.Eventually(t, "the session's end", func() bool { return v.get(void+"/audit").Code == 303 })
		visitor{replica: r}.post("/portal/sign-in", "token", string(presented)).leadsTo("is suspended", "voidkeys resume")
	})
}

// onRead is an empty reader that does something when it is reached.
type onRead func()

func (f onRead) Read([]byte) (int, error) { f(); return 0, io.EOF }

func TestFormIsRefusedIfItsSessionEndsWhileItArrives(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		v, req := start(t, s).as("void", acl.Admin), form(void+"/tokens/new", "name", "late", "scopes", "admin")
		req.Body = io.NopCloser(io.MultiReader(req.Body, onRead(func() { s.Advance(13 * time.Hour) })))
		v.do(req).leadsTo("Nothing was done")
		v.as("void", acl.Admin).get(void + "/tokens").want(200).lacks(">late<")
	})
}

func TestPagesAnswer503UntilTheStoreIsOpen(t *testing.T) {
	w := httptest.NewRecorder()
	portal.New(slog.New(slog.DiscardHandler), portal.Site{}).ServeHTTP(w, httptest.NewRequest("GET", "/portal/", nil))
	if w.Code != 503 || !strings.Contains(w.Body.String(), "starting") {
		t.Fatalf("%d %s", w.Code, w.Body)
	}
}
