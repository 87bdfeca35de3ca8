package portal_test

import (
	"fmt"
	"html"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/server/portal"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

var (
	anyAddress  = regexp.MustCompile(`(?:href|action)="(/portal[^"]*)"`)
	anyLink     = regexp.MustCompile(`<a [^>]*href="(/portal[^"]*)"`)
	hiddenField = regexp.MustCompile(`type="hidden" name="([^"]*)" value="([^"]*)"`)
)

// enter follows a new link for a tenant, in another tab of the same browser.
func (v visitor) enter(maker acl.Caller, tenant string) reply {
	spec := token.LinkSpec{TenantID: tenant, Scopes: []acl.Scope{acl.Read, acl.Endpoints}}
	code, _, err := v.Tokens.CreateLink(v.t.Context(), maker, "void", spec)
	Must(0, err)
	return v.get(portal.LinksAt("http://keys.example")(httptest.NewRequest("POST", "/", nil), code)).leadsTo("Signed in as " + tenant)
}

// address returns the first of the page's addresses that ends so.
func (r reply) address(end string) string {
	r.to.t.Helper()
	for _, found := range anyAddress.FindAllStringSubmatch(r.Body.String(), -1) {
		if strings.HasSuffix(found[1], end) {
			return found[1]
		}
	}
	r.to.t.Fatalf("%s has no address that ends with %s", r.what, end)
	return ""
}

// send sends a page's form as it was shown, with the cookies that the browser has now.
func (v visitor) send(page reply, end string, fields ...string) reply {
	target := page.address(end)
	_, rest, _ := strings.Cut(page.Body.String(), `method="post" action="`+target+`"`)
	inForm, _, _ := strings.Cut(rest, "</form>")
	for _, found := range hiddenField.FindAllStringSubmatch(inForm, -1) {
		fields = append(fields, found[1], found[2])
	}
	return v.do(form(target, fields...))
}

func newEndpoint(name string) []string {
	return []string{"url", "https://example.com/" + name, "format", "void", "environment", "production", "retryLimit", "1"}
}

func TestTwoTenantsTabsEachActForTheirOwn(t *testing.T) {
	ways := map[string]func(v visitor, maker acl.Caller, tenant string) reply{
		"link": visitor.enter,
		"token": func(v visitor, _ acl.Caller, tenant string) reply {
			spec := token.Spec{Name: tenant, Scopes: []acl.Scope{acl.Read, acl.Endpoints}, TenantID: &tenant}
			_, presented, err := v.Tokens.Create(v.t.Context(), acl.Operator, spec, "void")
			Must(0, err)
			return v.post("/portal/sign-in", "token", string(presented.Reveal())).follow()
		},
	}
	for name, enter := range ways {
		t.Run(name, func(t *testing.T) {
			Each(t, func(t *testing.T, s *Fixture) {
				maker, _ := s.Token(acl.Operator, "void", acl.Admin)
				home := enter(visitor{replica: start(t, s)}, maker, "alpha")
				alpha := home.to.get(home.address("/endpoints/new"))
				home = enter(home.to, maker, "beta")
				v := home.to
				beta := v.get(home.address("/endpoints/new"))

				made := v.send(alpha, "/endpoints/new", newEndpoint("alpha")...).leadsTo("<dd>alpha</dd>")
				v.send(beta, "/endpoints/new", newEndpoint("beta")...).leadsTo("<dd>beta</dd>")
				for _, link := range anyLink.FindAllStringSubmatch(made.Body.String(), -1) {
					s.Advance(time.Second) // for the rate limit
					page := v.get(html.UnescapeString(link[1]))
					if page.Code == 303 {
						page = page.follow()
					}
					page.want(200, "Signed in as alpha").lacks("beta")
				}
				v.get(made.address("/deliveries")+"/mistyped/page").want(404, `href="`+made.address("/")+`"`)

				v = v.send(alpha, "/sign-out").leadsTo("You are signed out").to
				v.get(alpha.address("/endpoints")).leadsTo("<h1>Sign in")
				v.send(alpha, "/endpoints/new", newEndpoint("late")...).leadsTo("Nothing was done")
				v.get(beta.address("/endpoints")).want(200, "example.com/beta").lacks("alpha", "example.com/late")
			})
		})
	}
}

func TestFormIsRefusedUnlessItWasShownToTheCaller(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		ids := r.fill()
		page := r.as("void", acl.Admin).get(void + "/endpoints/new")
		other := r.as("*", acl.Admin)
		before := Must(s.Store.VerifyAudit(t.Context(), acl.Operator))
		other.send(page, "/endpoints/new", newEndpoint("first")...).leadsTo("another sign-in").lacks("example.com/first")
		other.send(page, "/sign-out").leadsTo("another sign-in", "Signed in as")
		own := other.get(void + "/keys").hidden("for")
		for _, path := range portal.Paths("POST") {
			other.post(ids.Replace(path), "for", page.hidden("for")).leadsTo("another sign-in")
			other.do(form(ids.Replace(path), "for", own)).leadsTo("not whole")
			other.do(form(ids.Replace(path), "once", "a")).leadsTo("not whole")
		}
		if after := Must(s.Store.VerifyAudit(t.Context(), acl.Operator)); after != before {
			t.Errorf("the audit log went from %v to %v", before, after)
		}
	})
}

func TestManyTenantsLinksKeepTheNewestSessionsAndTheOperators(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		maker, _ := s.Token(acl.Operator, "void", acl.Admin)
		v := start(t, s).as("void", acl.Admin)
		var tabs []reply
		for i := range 12 {
			s.Advance(time.Second)
			tabs = append(tabs, v.enter(maker, fmt.Sprint("tenant-", i)))
			v = tabs[i].to
		}
		v = v.enter(maker, "tenant-11").to // which takes no further cookie
		if len(v.cookies) != 9 {
			t.Errorf("the browser has %d cookies, want the operator's and eight tenants'", len(v.cookies))
		}
		v.get(tabs[3].address("/endpoints")).leadsTo("session has ended")
		v.get(tabs[4].address("/endpoints")).want(200, "Signed in as tenant-4")
		operator := v.get(void+"/tokens").want(200, "Create a token")
		v = v.send(operator, "/sign-out").follow().to
		v.get(void+"/endpoints").want(200, "Signed in as tenant-11")
	})
}
