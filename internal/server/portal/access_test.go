package portal_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/server/portal"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

var (
	postTarget = regexp.MustCompile(`method="post" action="([^"]*)"`)
	pageLink   = regexp.MustCompile(`href="(/portal/projects/[^"?]*)`)
	actionPage = regexp.MustCompile(`/(new|edit|rotate|revoke|withdraw|tokens|sessions|body|content|replay|tokens/[^/]+)$`)
)

func TestReadTokenSeesNoActionAndCanPerformNone(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		ids, v := r.fill(), r.as("void", acl.Read)
		before := Must(s.Store.VerifyAudit(t.Context(), acl.Operator))
		for _, path := range portal.Paths("GET") {
			if actionPage.MatchString(path) {
				v.get(ids.Replace(path)).want(403, "lacks the")
				continue
			}
			page := v.get(ids.Replace(path)).want(200).Body.String()
			if strings.HasSuffix(path, "/receipt") {
				continue
			}
			if forms := postTarget.FindAllStringSubmatch(page, -1); len(forms) != 1 || forms[0][1] != "/portal/sign-out" {
				t.Errorf("%s has the forms %q", path, forms)
			}
			for _, link := range pageLink.FindAllStringSubmatch(page, -1) {
				if actionPage.MatchString(link[1]) {
					t.Errorf("%s links to %s", path, link[1])
				}
			}
		}
		for _, path := range portal.Paths("POST") {
			if told := v.post(ids.Replace(path)).follow(); !strings.Contains(told.Body.String(), "lacks the") {
				t.Errorf("%s leads to:\n%s", path, told.Body)
			}
		}
		if after := Must(s.Store.VerifyAudit(t.Context(), acl.Operator)); after != before {
			t.Errorf("the audit log went from %v to %v", before, after)
		}
	})
}

func TestEveryPageAndFormRefusesOutsiders(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		Must(s.Projects.Create(t.Context(), acl.Operator, project.Spec{Name: "billing"}))
		r := start(t, s)
		ids := r.fill()
		acmes := endpoint.Spec{TenantID: endpoint.Clearable{Set: true, Value: "acme"}}
		endpointID := r.deliveries(queue.Failed)[0].EndpointID
		Must(r.webhooks.UpdateEndpoint(t.Context(), acl.Operator, "void", endpointID, acmes))

		spec := token.Spec{Name: "rival", Scopes: []acl.Scope{acl.Read, acl.Endpoints}, TenantID: new("rival"), RateLimit: new(int64(1000))}
		_, presented, err := s.Tokens.Create(t.Context(), acl.Operator, spec, "void")
		Must(0, err)
		rival, stranger := r.signIn(presented.Reveal()), r.as("billing", acl.Admin)
		rivalsRoot := strings.TrimSuffix(rival.get("/portal/").want(303).Header().Get("Location"), "/projects/void/endpoints")
		lacking := map[acl.Scope]visitor{}
		for _, needed := range append(acl.Scopes(), acl.SeeEndpoints) {
			others := slices.DeleteFunc(acl.Scopes(), func(held acl.Scope) bool { return acl.Caller{Scopes: []acl.Scope{held}}.Has(needed) })
			lacking[needed] = r.as("void", others...)
		}

		before := Must(s.Store.VerifyAudit(t.Context(), acl.Operator))
		for route, op := range portal.Guarded() {
			method, pattern, _ := strings.Cut(route, " ")
			try := func(v visitor, root string) reply {
				path := strings.Replace(ids.Replace(pattern), portal.Path, root, 1)
				if method == "GET" {
					return v.get(path)
				}
				return v.post(path, "since", "2026-01-01T00:00").follow()
			}
			says := func(got reply, phrase string) { got.want(got.Code, phrase) }
			says(try(lacking[op.Scope], portal.Path), "lacks the")
			says(try(stranger, portal.Path), "belongs to project")
			switch got := try(rival, rivalsRoot); {
			case op.Scope != acl.Endpoints && op.Scope != acl.SeeEndpoints:
				says(got, "may not do that here")
			case strings.Contains(pattern, "{id}"):
				got.want(404)
			default:
				got.lacks(endpointID, "acme")
			}
		}
		if after := Must(s.Store.VerifyAudit(t.Context(), acl.Operator)); after != before {
			t.Errorf("the audit log went from %v to %v", before, after)
		}
	})
}

func TestTokenSeesOnlyWhatItReaches(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		Must(s.Projects.Create(t.Context(), acl.Operator, project.Spec{Name: "billing"}))
		r := start(t, s)
		r.as("*", acl.Read).get("/portal/").leadsTo("/portal/projects/billing/keys")
		r.as("void", acl.Sign).get("/portal/").leadsTo(r.activeKey()).lacks("billing", "Endpoints", "Audit", "Rotate…")
		rotator := r.as("void", acl.Rotate)
		rotator.get(void + "/keys/rotate").want(200).lacks(`value="now"`)
		rotator.post(void+"/keys/rotate", "mode", "now").leadsTo("lacks the")

		ids, stranger := r.fill(), r.as("billing", acl.Admin)
		for _, path := range portal.Paths("GET") {
			if strings.Contains(path, "{project}") {
				stranger.get(ids.Replace(path)).want(403, "belongs to project")
			}
		}
		stranger.get(ids.Replace("/portal/projects/billing/deliveries/{id}")).want(404)
		stranger.get("/portal/projects/billing/deliveries/%00").want(400)
		r.as("*", acl.Read).get("/portal/projects/mistyped/audit").want(404, "There is no project")
	})
}

func TestPostsNeedASessionAndThePortalsOwnOrigin(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		ids, v := r.fill(), r.as("*", acl.Admin)
		for _, path := range append(portal.Paths("POST"), "/portal/sign-in", "/portal/sign-out") {
			for name, value := range map[string]string{"Sec-Fetch-Site": "same-site", "Origin": "https://example.net"} {
				req := form(ids.Replace(path))
				req.Header.Set(name, value)
				v.do(req).want(403, "another site")
			}
		}
		for _, path := range portal.Paths("POST") {
			visitor{replica: r}.post(ids.Replace(path)).leadsTo("Sign in", "Nothing was done")
		}
	})
}

func TestMarkupShowsAsTextUnderAStrictPolicy(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		ids, v := r.fill(), r.as("*", acl.Admin)
		key := r.activeKey()
		v.post(void+"/keys/"+key+"/revoke", "confirm", key, "reason", markup).leadsTo("is revoked", markup)
		v.post(void+"/tokens/new", "name", markup, "scopes", "read").leadsTo(markup).lacks(markup)
		// An event type cannot hold markup, so it comes back only in the refusal.
		v.post(void+"/endpoints/new", "url", "https://example.com", "format", "void", "environment", "staging", "retryLimit", "1",
			"eventTypes", "<b>").leadsTo(`"<b>" in event types`).lacks("<b>")
		for _, path := range []string{"/keys", "/endpoints", "/endpoints/{id}", "/endpoints/{id}/edit", "/deliveries", "/deliveries/{id}", "/events", "/events/show", "/tokens", "/audit"} {
			v.get(ids.Replace(void+path)).want(200, markup)
		}
		for _, path := range portal.Paths("GET") {
			if strings.HasSuffix(path, "/receipt") || strings.HasSuffix(path, "/body") || strings.HasSuffix(path, "/content") {
				if h := v.get(ids.Replace(path)).want(200).Header(); !strings.HasPrefix(h.Get("Content-Disposition"), "attachment;") {
					t.Errorf("%s has the headers %v", path, h)
				}
				continue
			}
			h := v.get(ids.Replace(path)+"?done=Call+this+number").want(200).lacks("<img src=x", "Call this number", " style=", "<style").Header()
			policy := h.Get("Content-Security-Policy")
			if !strings.HasPrefix(policy, "default-src 'none';") || !strings.Contains(policy, "frame-ancestors 'none'") ||
				strings.Contains(policy, "unsafe") || h.Get("Cache-Control") != "no-store" {
				t.Errorf("%s has the headers %v", path, h)
			}
		}
	})
}
