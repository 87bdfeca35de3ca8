package api_test

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/server/api"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

const voidEndpoints, voidDeliveries = "/api/projects/void/endpoints", "/api/projects/void/deliveries"

// forTenants says what a tenant gets from a route.
func forTenants(r api.Route) string {
	switch {
	case r.Scope == "" || r.Path == exchangePath:
		return "needs no token"
	case r.Scope != acl.Endpoints && r.Scope != acl.SeeEndpoints:
		return "refused"
	case strings.Contains(r.Path, ":id"):
		return "reaches only its own"
	}
	return "shows only its own"
}

// tenantToken has both of a tenant's scopes. With a rateLimit of 0 it shares the tenant's.
func (s *store) tenantToken(t testing.TB, tenant string, rateLimit int64) (id, presented string) {
	t.Helper()
	spec := token.Spec{Name: "test", Scopes: []acl.Scope{acl.Read, acl.Endpoints}, TenantID: &tenant}
	if rateLimit > 0 {
		spec.RateLimit = &rateLimit
	}
	made, value, err := s.Tokens.Create(t.Context(), acl.Operator, spec, "void")
	check(t, err)
	return made.ID, string(value.Reveal())
}

// endpointOf makes an endpoint with one delivery, and returns their ids.
func (s *store) endpointOf(t testing.TB, tenant string) (endpointID, deliveryID string) {
	t.Helper()
	spec := endpoint.Spec{URL: new("https://receiver.test/webhook"), TenantID: endpoint.Clearable{Set: true, Value: tenant}}
	e, _, err := s.Webhooks.CreateEndpoint(t.Context(), acl.Operator, "void", spec, secret.Value{})
	check(t, err)
	_, err = s.Webhooks.SendTest(t.Context(), acl.Operator, "void", e.ID)
	check(t, err)
	list, err := s.Webhooks.Deliveries(t.Context(), acl.Operator, "void", queue.Filter{EndpointID: e.ID}, db.Page{})
	check(t, err)
	return e.ID, list.Items[0].ID
}

// pauseDuring pauses a tenant until the end of a test.
func (s *store) pauseDuring(t *testing.T, tenant string) {
	t.Helper()
	_, err := s.Webhooks.PauseTenant(t.Context(), acl.Operator, "void", tenant, "unpaid")
	check(t, err)
	t.Cleanup(func() {
		_, err := s.Webhooks.ResumeTenant(context.WithoutCancel(t.Context()), acl.Operator, "void", tenant)
		check(t, err)
	})
}

func TestEveryRouteGivesATenantOnlyItsOwn(t *testing.T) {
	t.Parallel()
	s := start(t)
	_, acme := s.tenantToken(t, "acme", 1000)
	var foreignEndpoints, foreignDeliveries []string
	for _, tenant := range []string{"rival", "*", ""} {
		e, d := s.endpointOf(t, tenant)
		foreignEndpoints, foreignDeliveries = append(foreignEndpoints, e), append(foreignDeliveries, d)
	}
	hidden := append(append([]string{"rival", `"cli"`}, foreignEndpoints...), foreignDeliveries...)
	eventOf := func(deliveryID string) string {
		d, err := s.Webhooks.Delivery(t.Context(), acl.Operator, "void", deliveryID)
		check(t, err)
		return d.EventID
	}

	for _, r := range api.Routes() {
		name := r.Method + " " + r.Path
		t.Run(name, func(t *testing.T) {
			row := samples[name]
			ask := func(id string) reply {
				path := strings.NewReplacer(":project", "void", ":id", id, ":keyId", id, "*", "000").Replace(r.Path)
				got := s.do(t, request{method: r.Method, path: path, token: acme, contentType: row.contentType, body: row.body})
				for _, word := range hidden {
					equal(t, "showing "+word, strings.Contains(got.body, word), false)
				}
				return got
			}
			own, ownDelivery := "", ""
			if strings.HasSuffix(forTenants(r), "its own") {
				own, ownDelivery = s.endpointOf(t, "acme")
			}
			foreign, notFound := foreignEndpoints, acl.EndpointNotFound
			if strings.Contains(r.Path, "/deliveries") {
				own, foreign, notFound = ownDelivery, foreignDeliveries, acl.DeliveryNotFound
			}
			if strings.Contains(r.Path, "/events/") && ownDelivery != "" {
				if row.makeBody != nil {
					row.body = asJSON(t, map[string]string{"endpointId": own})
				}
				own, foreign, notFound = eventOf(ownDelivery), nil, acl.EventNotFound
				for _, id := range foreignDeliveries {
					foreign = append(foreign, eventOf(id))
				}
			}
			if strings.HasSuffix(r.Path, "/event-types") {
				own = `"items":["`
			}
			if strings.HasSuffix(r.Path, "/tenants/paused") {
				s.pauseDuring(t, "acme")
				s.pauseDuring(t, "rival")
			}
			switch forTenants(r) {
			case "refused":
				ask("x").is(403)
			case "shows only its own":
				got := ask("").is(cmp.Or(row.status, 200))
				equal(t, "showing its own", strings.Contains(got.body, own) || strings.Contains(got.body, `"tenantId":"acme"`), true)
			case "reaches only its own":
				absent := ask("absent").refuses(404, notFound, "")
				for _, id := range foreign {
					equal(t, "the refusal", ask(id).is(404).body, absent.body)
				}
				if row.refusal != "" {
					ask(own).refuses(404, row.refusal, "")
				} else {
					ask(own).is(cmp.Or(row.status, 200))
				}
			}
		})
	}
}

func TestFiltersAndCursorsTellATenantOfNoOther(t *testing.T) {
	t.Parallel()
	s := start(t)
	_, acme := s.tenantToken(t, "acme", 1000)
	first, _ := s.endpointOf(t, "acme")
	rivals, _ := s.endpointOf(t, "rival")
	s.endpointOf(t, "acme")
	s.asAdmin(t, "POST", "/api/projects/void/events", `{"type":"a.b","id":"both","tenantId":["acme","rival"]}`).is(202)
	s.asAdmin(t, "POST", "/api/projects/void/events", `{"type":"a.b","id":"theirs","tenantId":"rival"}`).is(202)
	list := func(path string) db.List[map[string]any] {
		return decode[db.List[map[string]any]](t, s.do(t, get(path, acme)).is(200).body)
	}
	for path, want := range map[string]int{
		voidEndpoints + "?tenantId=rival": 0, voidEndpoints + "?tenantId=acme": 2, voidDeliveries + "?endpointId=" + rivals: 0,
		voidDeliveries + "?eventId=theirs": 0, voidDeliveries + "?eventId=both": 2, voidDeliveries + "?endpointId=" + first: 2,
	} {
		equal(t, path, len(list(path).Items), want)
	}
	equal(t, "the cursor", *list(voidEndpoints + "?limit=1").Next, "1")
	equal(t, "the second page", list(voidEndpoints + "?cursor=1").Items[0]["id"], any(first))
	pages := 1
	for page := list(voidDeliveries + "?limit=1"); page.Next != nil; pages++ {
		equal(t, "the cursor", any(*page.Next), page.Items[0]["id"])
		page = list(voidDeliveries + "?limit=1&cursor=" + *page.Next)
	}
	equal(t, "the pages of deliveries", pages, 4)
}

func TestTenantCannotWidenItsEndpoints(t *testing.T) {
	t.Parallel()
	s := start(t)
	_, acme := s.tenantToken(t, "acme", 1000)
	own, _ := s.endpointOf(t, "acme")
	send := func(method, path, members string) reply {
		body := `{"url":"https://receiver.test/webhook"` + members + `}`
		return s.do(t, request{method: method, path: path, token: acme, contentType: typeJSON, body: body})
	}
	for _, members := range []string{`,"tenantId":"rival"`, `,"tenantId":"*"`, `,"tenantId":null`, `,"environment":"development"`} {
		send("POST", voidEndpoints, members).refuses(403, acl.MissingScope, "tenant")
		send("PATCH", voidEndpoints+"/"+own, members).refuses(403, acl.MissingScope, "tenant")
	}
	s.asAdmin(t, "PATCH", voidEndpoints+"/"+own, `{"environment":"development"}`).is(200)
	send("PATCH", voidEndpoints+"/"+own, `,"environment":"production"`).refuses(403, acl.MissingScope, "development")

	var racers sync.WaitGroup
	for range endpoint.MaxPerTenant + 5 {
		racers.Go(func() { send("POST", voidEndpoints, "") })
	}
	racers.Wait()
	equal(t, "its endpoints", strings.Count(s.do(t, get(voidEndpoints, acme)).body, `"tenantId":"acme"`), endpoint.MaxPerTenant)
	send("POST", voidEndpoints, "").refuses(409, acl.Conflict, fmt.Sprint(endpoint.MaxPerTenant))
}

func TestTenantResumesOnlyItsOwnPause(t *testing.T) {
	t.Parallel()
	s := start(t)
	_, acme := s.tenantToken(t, "acme", 1000)
	stolenID, stolen := s.tenantToken(t, "acme", 1000)
	path := voidEndpoints + "/" + decode[map[string]any](t,
		s.do(t, post(voidEndpoints, stolen, typeJSON, `{"url":"https://receiver.test/"}`)).is(201).body)["id"].(string)
	act := func(token, action string) reply { return s.do(t, post(path+action, token, typeJSON, `{}`)) }
	for _, overrule := range []request{
		post(path+"/pause", s.admin, typeJSON, `{}`),
		{method: "DELETE", path: "/api/tokens/" + stolenID + "?cascade=true", token: s.admin},
	} {
		act(acme, "/pause").is(200)
		act(acme, "/resume").is(200)
		act(acme, "/pause").is(200)
		s.do(t, overrule).is(200)
		equal(t, "showing a token's id", strings.Contains(act(acme, "/pause").is(200).body, "tok_"), false)
		act(acme, "/resume").refuses(403, acl.MissingScope, "administrator")
		act(s.admin, "/resume").is(200)
	}
}

func TestTokensOfATenantShareItsRate(t *testing.T) {
	t.Parallel()
	s := start(t)
	count := func(id, tenant string) error {
		return s.View.CountRequest(acl.Caller{ID: id, Project: "void", Tenant: tenant})
	}
	taken := 0
	for taken < 100 && count(fmt.Sprint("tok_", taken), "acme") == nil {
		taken++
	}
	equal(t, "a limit near 10", taken >= 10 && taken < 100, true)
	check(t, count("tok_other", "rival"))
}
