package portal_test

import (
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func TestCopyOfACookieIsWorthlessAfterSigningOut(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		one, other := start(t, s), start(t, s)
		scopes := []acl.Scope{acl.Read, acl.Endpoints}
		_, tenants, err := s.Tokens.Create(t.Context(), acl.Operator, token.Spec{Name: "acme", Scopes: scopes, TenantID: new("acme")}, "void")
		Must(0, err)
		maker, _ := s.Token(acl.Operator, "void", acl.Admin)
		code, _, err := s.Tokens.CreateLink(t.Context(), maker, "void", token.LinkSpec{TenantID: "beta", Scopes: scopes})
		Must(0, err)
		linked := visitor{one, visitor{replica: one}.get("/portal/enter?link=" + string(code.Reveal())).want(303).Result().Cookies()}

		for _, v := range []visitor{one.as("void", acl.Admin), one.signIn(tenants.Reveal()), linked} {
			root, _, _ := strings.Cut(v.get("/portal/").want(303).Header().Get("Location"), "/projects")
			page, copied := root+"/projects/void/endpoints", visitor{other, v.cookies}
			copied.get(page).want(200)
			v.post(root + "/sign-out").leadsTo("You are signed out")

			copied.post(page+"/new", "url", "https://example.com", "format", "void", "environment", "staging", "retryLimit", "1").leadsTo("Nothing was done")
			v.get(page).leadsTo("session has ended")
			bintest.Eventually(t, "the session's end", func() bool { return copied.get(page).Code == 303 })
		}
	})
}
