package portal_test

import (
	"fmt"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/host/source"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func TestAuditKeepsItsFiltersAndMarksWhatSpansProjects(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		v := r.as("*", acl.Admin)
		s.Advance(time.Hour)
		until := s.Now().UTC().Format("2006-01-02T15:04")
		s.Advance(time.Hour)
		v.post(void+"/keys/rotate", "mode", "with-notice").leadsTo("is scheduled", "starts to sign at").lacks("is done")
		v.get(void+"/audit?actor=test").want(200, "?action=key.rotated&actor=test").lacks("token.created")
		v.get(void+"/audit?until="+until).want(200, "token.created", "all projects").lacks(">key.rotated<")
	})
}

func TestSwitcherAlwaysHasThePresentProject(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		for i := range 13 {
			Must(s.Projects.Create(t.Context(), acl.Operator, project.Spec{Name: fmt.Sprint("a", i)}))
		}
		start(t, s).as("*", acl.Read).get(void+"/audit").want(200, `aria-current="true">void<`, "All projects")
	})
}

func TestFormsMakeTokensForWorkloadsAndTenants(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		v := r.as("*", acl.Admin)
		v.post(void+"/tokens/new?kind=workload", "name", "ci", "scopes", "sign", "oidc", `{"issuer":"https://ci.example",`+"\r\n"+`"claims":{"/repository_id":"42"}}`).
			leadsTo("It has no secret", "https://ci.example", "/repository_id").lacks("only this once")
		v.post(void+"/tokens/new?kind=tenant", "name", "theirs", "scopes", "read", "tenantId", "").leadsTo("Tenant id must name").marks("tenantId")
		made := v.post(void+"/tokens/new?kind=tenant", "name", "theirs", "scopes", "read", "tenantId", "acme").secret()
		r.signIn([]byte(made)).get(void+"/audit").want(403, "may not do that here")
		v.get(void+"/tokens?search=acm").want(200, "theirs", "tenant acme").lacks(">ci<")
	})
}

func TestSessionsPageNamesWhoMadeALink(t *testing.T) {
	s := oneStore(t)
	r := start(t, s)
	maker, _ := s.Token(acl.Operator, "*", acl.Admin)
	visitor{replica: r}.enter(maker, "acme")
	r.person("ada@example.com", "admin@void,read@void")
	v := r.as("void", acl.Admin)
	v.get(void+"/sessions").want(200, "acme", "by a link from test", "ada@example.com").lacks("/tokens/" + maker.ID)
	v.get(void+"/sessions?actor=nobody").want(200, "No session matches")
	v.get(void+"/tokens?search=nobody").want(200, "No token matches")
}

func TestAuditShowsWhereAChangeCameFromAndWhatWasAltered(t *testing.T) {
	s := oneStore(t)
	r := start(t, s)
	v := r.as("void", acl.Admin)
	page := v.get(void+"/tokens/new").want(200, "With a secret")
	request := form(void+"/tokens/new", "name", "clerk", "scopes", "sign", "once", page.hidden("once"), "for", page.hidden("for"))
	request.AddCookie(v.cookies[0])
	source.Proxies{}.Handler(r.portal).ServeHTTP(httptest.NewRecorder(), request)
	s.SQL(`UPDATE audit SET subject = 'another' WHERE seq = 2`)
	v.get(void+"/audit").want(200, "from 192.0.2.1", " on "+source.Host(), "Record 2 fails authentication")
}

func TestEmptyListsSayHowToFillThem(t *testing.T) {
	v := onSQLite(t).as("void", acl.Admin)
	for list, cure := range map[string]string{"signatures": "voidkeys sign", "events": "voidkeys publish", "endpoints": "Add the first", "deliveries": "send it a test"} {
		v.get(void+"/"+list).want(200, "No "+list+" yet", cure).lacks("Filter")
	}
}

func TestExpiredTokenIsShownAsSuch(t *testing.T) {
	r := onSQLite(t)
	spec := token.Spec{Name: "brief", Project: "void", Scopes: []acl.Scope{acl.Sign}, ExpiresAt: r.Now().Add(time.Hour)}
	brief, _, err := r.Tokens.Create(t.Context(), acl.Operator, spec, "void")
	Must(0, err)
	r.Advance(2 * time.Hour)
	r.as("void", acl.Admin).get(void+"/tokens/"+brief.ID).want(200, "state expired")
}

func TestErrorPageIsTitledInPlainWords(t *testing.T) {
	v := onSQLite(t).as("void", acl.Read)
	v.get(void+"/nowhere").want(404, "<h1>There is nothing here")
	v.get(void+"/tokens").want(403, "<h1>This is not allowed")
}
