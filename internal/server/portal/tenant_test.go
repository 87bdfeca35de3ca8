package portal_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/server/portal"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func TestTenantSeesNothingOfOthersOnAnyPage(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		ids := r.fill()
		spec := token.Spec{Name: "acme", Scopes: []acl.Scope{acl.Read, acl.Endpoints}, TenantID: new("acme"), RateLimit: new(int64(1000))}
		_, presented, err := s.Tokens.Create(t.Context(), acl.Operator, spec, "void")
		if err != nil {
			t.Fatal(err)
		}
		v := r.signIn(presented.Reveal())
		v.get("/portal/").leadsTo("Endpoints").lacks("Audit", "Signatures", "Events", "Tokens")
		for _, path := range portal.Paths("GET") {
			status := 403
			switch ours := strings.Contains(path, "/endpoints") || strings.Contains(path, "/deliveries"); {
			case path == "/portal/projects":
				status = 303
			case ours && strings.Contains(path, "{id}"), strings.Contains(path, "/events/"):
				status = 404
			case ours || strings.HasSuffix(path, "/keys") || !strings.Contains(path, "{project}"):
				status = 200
			}
			v.get(ids.Replace(path)).want(status).lacks("127.0.0.1", "img src=x")
		}
	})
}

// link returns the address of a new link for acme.
func (r *replica) link(maker acl.Caller, scopes ...acl.Scope) string {
	code, _, err := r.Tokens.CreateLink(r.t.Context(), maker, "void", token.LinkSpec{TenantID: "acme", Scopes: scopes})
	Must(0, err)
	return portal.LinksAt("http://keys.example")(httptest.NewRequest("POST", "/", nil), code)
}

func TestLinkWorksOnceOnAnyReplicaAndActsAsItsTenant(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		one, other := start(t, s), start(t, s)
		maker, _ := s.Token(acl.Operator, "*", acl.Admin)
		link := one.link(maker, acl.Read, acl.Endpoints)
		visitor{replica: one}.do(httptest.NewRequest("HEAD", link, nil)).want(200)
		visitor{replica: one}.get(link[:len(link)-2]).want(403, "not whole")
		v := visitor{replica: other}.get(link).leadsTo("Signed in as acme", "No endpoints yet").to
		visitor{replica: one}.get(link).want(403, "<h1>This link no longer works", "has been used").lacks("Forbidden")
		if _, err := s.Replica().View.Authenticate(t.Context(), []byte(link[strings.Index(link, "vkl_"):])); err == nil {
			t.Error("the API takes a link for a token")
		}

		v.post(v.get(void+"/endpoints").address("/endpoints/new"), "url", "https://example.com", "format", "void", "environment", "production", "retryLimit", "1", "tenantId", "rival").
			leadsTo("only this once", "<dd>acme</dd>").lacks(maker.ID, "History")
		v.get(void + "/audit").want(403)
		records := Must(s.Store.ListAudit(t.Context(), acl.Operator, "void", store.AuditFilter{Actor: "tenant:acme"}, db.Page{})).Items
		if len(records) != 2 || records[0].Action != "endpoint.created" || records[1].Action != "session.started" {
			t.Errorf("the tenant's records are %+v", records)
		}
		visitor{replica: one}.get(one.link(maker, acl.Read)).follow().to.get(void + "/endpoints/new").want(403)

		unused := one.link(maker, acl.Read)
		revoked := Must(s.Tokens.Revoke(t.Context(), acl.Operator, maker.ID, true))
		if len(revoked.Created) != 1 || !revoked.Created[0].Stopped {
			t.Errorf("the cascade reached %+v, want the tenant's endpoint", revoked.Created)
		}
		bintest.Eventually(t, "the session's end", func() bool {
			return v.get(void+"/keys").Code == 303 && visitor{one, v.cookies}.get(void+"/keys").Code == 303
		})
		visitor{replica: one}.get(unused).want(403, "withdrawn")
	})
}

func TestSpentLinkDoesNotQueueForTheWriteLock(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		maker, _ := s.Token(acl.Operator, "void", acl.Admin)
		link := r.link(maker, acl.Read)
		visitor{replica: r}.get(link).want(303)
		Must(0, s.Store.Write(t.Context(), func(*store.Tx) error {
			visitor{replica: r}.get(link).want(403, "has been used")
			return nil
		}))
	})
}

func TestLinkAndItsSessionRunOut(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		maker, _ := s.Token(acl.Operator, "void", acl.Admin)
		workload := maker
		workload.Until = s.Now().Add(15 * time.Minute)
		enter := func(link string) visitor { return visitor{replica: r}.get(link).leadsTo("Endpoints").to }
		late, long, short := r.link(maker, acl.Read), enter(r.link(maker, acl.Read)), enter(r.link(workload, acl.Read))
		s.Advance(5 * time.Minute)
		visitor{replica: r}.get(late).want(403, "has expired")
		short.get(void + "/keys").want(200)
		s.Advance(11 * time.Hour)
		short.get(void + "/keys").leadsTo("session has ended")
		long.get(void + "/keys").want(200)
		s.Advance(time.Hour)
		long.get(void + "/keys").leadsTo("session has ended")
	})
}

func TestPublicPortalAdmitsOnlyTenants(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		public := *r
		public.portal = r.portal.ForTenants("https://keys.example")
		stranger := visitor{replica: &public}
		for _, presented := range []string{string(s.AdminToken.Reveal()), "vk_unknown"} {
			stranger.post("/portal/sign-in", "token", presented).leadsTo("not a tenant's token")
		}
		admin := r.as("*", acl.Admin).cookies[0]
		for _, name := range []string{admin.Name, "__Host-voidkeys_tenant"} {
			visitor{&public, []*http.Cookie{{Name: name, Value: admin.Value}}}.get(void + "/keys").leadsTo("<h1>Sign in")
		}

		_, presented, err := s.Tokens.Create(t.Context(), acl.Operator, token.Spec{Name: "acme", Scopes: []acl.Scope{acl.Read}, TenantID: new("acme")}, "void")
		Must(0, err)
		v := public.signIn(presented.Reveal())
		v.get(void+"/keys").want(200, r.activeKey()).lacks("Key lifetime", "Rotate")
		if !v.cookies[0].Secure {
			t.Error("the cookie of a portal at an https address is not Secure")
		}
	})
}
