package portal_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/session"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/server/portal"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func (r *replica) person(name, roles string) (visitor, acl.Caller) {
	who := session.Person{Issuer: "https://id.test", Subject: name, Name: name}
	s, made, err := r.Sessions.StartPerson(r.t.Context(), who, acl.SplitRoles(roles), time.Time{})
	Must(0, err)
	return visitor{r, []*http.Cookie{r.portal.CookieOf(s, made)}}, s.Caller()
}

func TestPersonGetsExactlyTheirRolesOnEveryPageAndForm(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		Must(s.Projects.Create(t.Context(), acl.Operator, project.Spec{Name: "billing"}))
		Must(s.Projects.Create(t.Context(), acl.Operator, project.Spec{Name: "hidden-one"}))
		r := start(t, s)
		ids := r.fill()
		outsider, _ := r.person("ada", "admin@billing,sign@void")
		insider, _ := r.person("bob", "sign@billing,admin@void")
		for route := range portal.Guarded() {
			method, pattern, _ := strings.Cut(route, " ")
			if method == "GET" {
				outsider.get(ids.Replace(pattern)).want(403, "needs the role")
				insider.get(ids.Replace(pattern)).want(200).lacks("hidden-one", `name="everywhere"`)
				continue
			}
			got := outsider.post(ids.Replace(pattern), "since", "2026-01-01T00:00").follow()
			got.want(got.Code, "needs the role")
		}
		outsider.get("/portal/").leadsTo("admin@billing", "/portal/projects/billing/sessions", "/portal/projects/void/keys")
		outsider.get(void+"/keys").want(200).lacks("Sessions", "Audit", "Rotate…")
	})
}

func TestAdminFindsAPersonByNameAndSignsThemOut(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		admin := r.as("void", acl.Admin)
		first, caller := r.person(markup, "sign@void")
		second, _ := r.person(markup, "sign@void")
		r.sign(caller, "theirs")
		admin.get(void+"/signatures?actor=%22%3E%3Cimg+src%3Dx+onerror%3Dalert(1)%3E").want(200, caller.ID, markup).lacks("<img src=x")
		admin.get(void+"/sessions").want(200, caller.Session, markup, "this session").lacks("<img src=x")

		admin.post(void + "/sessions/" + caller.Session + "/end").leadsTo("is signed out").lacks(caller.Session)
		first.get(void + "/keys").leadsTo("session has ended")
		second.get(void + "/keys").want(200)

		admin.get(void+"/tokens/"+caller.ID).want(200, "A person", "sign@void")
		admin.post(void+"/tokens/"+caller.ID+"/withdraw", "since", "2020-01-01T00:00").leadsTo("signed out everywhere", "1 signature is void")
		second.get(void + "/keys").leadsTo("session has ended")
	})
}
