package api_test

import (
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/session"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/server/api"
)

// sample is what a route needs for a request that succeeds.
type sample struct {
	status            int // 200 if zero
	contentType, body string
	// id makes what the path names besides its project, and returns its id.
	id func(testing.TB, *store) string
	// makeBody, if set, makes a body that depends on the store.
	makeBody func(testing.TB, *store) string
	// global is set if only a token of all projects may call the route.
	global bool
	// own is set if the route acts on the token's project, so that no project is the wrong one.
	own bool
	// anyMember is set if the body may have members that the route does not know.
	anyMember bool
	// refusal is set if a permitted request gets this 404, since nothing is sent in these tests.
	refusal acl.Code
}

const (
	inProject  = "/api/projects/:project"
	inEndpoint = inProject + "/endpoints/:id"

	exchangePath = "/api/oauth/token"
)

// samples has a row for each route that needs a token, an id or a body. The tests of this file run on all of them.
var samples = map[string]sample{
	"POST /api/sign":                      {contentType: typeBytes, body: "hello"},
	"POST " + inProject + "/sign":         {contentType: typeJSON, body: `{"snapshotBytes":"aGVsbG8="}`},
	"POST " + inProject + "/sign/seal":    {contentType: typeBytes, body: "voidkeys-seal-v1\n"},
	"POST " + inProject + "/sign/batch":   {contentType: typeJSON, body: `{"snapshots":["aGVsbG8="]}`},
	"POST " + inProject + "/sign/webhook": {contentType: typeBytes, body: `{"type":"message.created"}`},
	"POST " + inProject + "/keys/rotate":  {contentType: typeJSON, body: `{}`},
	"POST " + inProject + "/keys/:keyId/revoke": {contentType: typeJSON, body: `{"reason":"drill"}`,
		id: func(t testing.TB, s *store) string { return s.activeKey(t) }},
	"POST " + inProject + "/withdrawals": {contentType: typeJSON, body: `{"sha256":["` + strings.Repeat("0", 64) + `"]}`},

	"GET /api/receipts/:sig":                 {id: newSignature},
	"GET " + inProject + "/receipts/:sig":    {id: newSignature},
	"POST " + inProject + "/receipts/lookup": {contentType: typeJSON, makeBody: lookupOfOne},
	"POST " + inProject + "/receipts":        {contentType: typeJSON, makeBody: olderSignature},
	"GET " + inProject + "/signatures":       {},
	"GET /api/ledger/tile/entries/*":         {global: true},

	"GET " + inProject + "/keys/report": {},
	"POST /api/rotate-due":              {own: true, contentType: typeJSON, body: `{}`},
	"GET /api/signatures":               {own: true},
	"GET /api/audit":                    {own: true},

	"GET /api/projects":           {own: true},
	"POST /api/projects":          {status: 201, contentType: typeJSON, body: `{"name":"billing"}`, global: true},
	"GET " + inProject:            {},
	"PATCH " + inProject:          {contentType: typeJSON, body: `{"policy":{"renewBefore":"45d"}}`},
	"GET " + inProject + "/audit": {},

	"POST " + inProject + "/events":               {status: 202, contentType: typeJSON, body: `{"type":"message.created"}`, anyMember: true},
	"GET " + inProject + "/events":                {},
	"GET " + inProject + "/deliveries/:id/body":   {id: newDelivery, refusal: acl.NotSent},
	"GET " + inProject + "/deliveries":            {},
	"GET " + inProject + "/deliveries/:id":        {id: newDelivery},
	"POST " + inProject + "/deliveries/:id/retry": {status: 202, contentType: typeJSON, body: `{}`, id: newDelivery},

	"POST " + inProject + "/deliveries/:id/cancel": {contentType: typeJSON, body: `{}`, id: newDelivery},
	"GET " + inProject + "/event-types":            {},
	"GET " + inProject + "/events/:id":             {id: newEventID},
	"POST " + inProject + "/events/:id/send":       {status: 202, contentType: typeJSON, makeBody: endpointForEvent, id: newPublishedID},
	"DELETE " + inProject + "/events/:id":          {id: newEventID},

	"GET " + inProject + "/endpoints":       {},
	"POST " + inProject + "/endpoints":      {status: 201, contentType: typeJSON, body: `{"url":"https://receiver.test/webhook"}`},
	"GET " + inEndpoint:                     {id: newEndpoint},
	"PATCH " + inEndpoint:                   {contentType: typeJSON, body: `{"retryLimit":8}`, id: newEndpoint},
	"DELETE " + inEndpoint:                  {status: 204, id: newEndpoint},
	"POST " + inEndpoint + "/pause":         {contentType: typeJSON, body: `{}`, id: newEndpoint},
	"POST " + inProject + "/tenants/pause":  {contentType: typeJSON, body: `{"tenantId":"late","reason":"unpaid"}`},
	"POST " + inProject + "/tenants/resume": {contentType: typeJSON, makeBody: pausedTenant},
	"GET " + inProject + "/tenants/paused":  {},
	"POST " + inEndpoint + "/resume":        {contentType: typeJSON, body: `{}`, id: newEndpoint},
	"POST " + inEndpoint + "/test":          {status: 202, contentType: typeJSON, body: `{}`, id: newEndpoint},
	"POST " + inEndpoint + "/replay":        {status: 202, contentType: typeJSON, body: `{"since":"2026-01-01T00:00:00Z"}`, id: newEndpoint},
	"POST " + inEndpoint + "/secret":        {contentType: typeJSON, body: `{}`, id: newEndpoint},

	"GET /api/tokens":                     {own: true},
	"POST " + inProject + "/portal-links": {status: 201, contentType: typeJSON, body: `{"tenantId":"acme","scopes":["read"]}`},
	"POST /api/tokens":                    {status: 201, contentType: typeJSON, body: `{"name":"job","scopes":["sign"],"project":"void"}`},
	"DELETE /api/tokens/:id": {own: true, id: func(t testing.TB, s *store) string {
		id, _ := s.newToken(t, "void", acl.Sign)
		return id
	}},
	"GET /api/sessions": {own: true},
	"DELETE /api/sessions/:id": {own: true, id: func(t testing.TB, s *store) string {
		id, _ := s.newSession(t, "void")
		return id
	}},
	"DELETE /api/session": {status: 204},
}

func (s *store) newSession(t testing.TB, project string) (id, secret string) {
	person := session.Person{Issuer: "https://id.test", Subject: "ada"}
	started, made, err := s.Sessions.StartPerson(t.Context(), person, []acl.Role{{Scope: acl.Read, Project: project}}, time.Time{})
	check(t, err)
	return started.ID, string(made.Reveal())
}

// routeCase is a route and its good request, made with the first admin token.
type routeCase struct {
	api.Route
	sample
	good request
}

func (c routeCase) as(token string) request {
	c.good.token = token
	return c.good
}

func (c routeCase) sending(body string) request {
	c.good.body = body
	return c.good
}

func anyRoute(routeCase) bool            { return true }
func guarded(c routeCase) bool           { return c.Scope != "" }
func takesBody(c routeCase) bool         { return c.body != "" || c.makeBody != nil }
func takesTokenAndBody(c routeCase) bool { return guarded(c) && takesBody(c) }
func takesJSON(c routeCase) bool         { return c.contentType == typeJSON }
func needsStore(c routeCase) bool        { return c.NeedsStore }

func bodyIsOptional(c routeCase) bool {
	return takesBody(c) && !operation(c.Route).RequestBody.Value.Required
}

func eachRoute(t *testing.T, s *store, wanted func(routeCase) bool, test func(*testing.T, routeCase)) {
	for _, r := range api.Routes() {
		name := r.Method + " " + r.Path
		if r.Path == exchangePath {
			continue // it takes no bearer token and answers as OAuth does; oauth_test.go has its tests
		}
		row, found := samples[name]
		c := routeCase{Route: r, sample: row}
		if guarded(c) && !found || (operation(r).RequestBody != nil) != takesBody(c) {
			t.Fatalf("%s needs a row in samples, with a body if the spec gives it one", name)
		}
		if !wanted(c) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			path := strings.NewReplacer(":project", "void", ":level", "0", "*", "000.p/1").Replace(r.Path)
			if row.makeBody != nil {
				c.body = row.makeBody(t, s)
			}
			if row.id != nil {
				path = pathValue.ReplaceAllLiteralString(path, row.id(t, s))
			}
			c.good = request{method: r.Method, path: path, token: s.admin, contentType: row.contentType, body: c.body}
			test(t, c)
		})
	}
}

func TestEveryRouteWorksWithItsScopeAlone(t *testing.T) {
	t.Parallel()
	s := start(t)
	eachRoute(t, s.store, anyRoute, func(t *testing.T, c routeCase) {
		project := "void"
		if c.global {
			project = acl.AllProjects
		}
		for scope := range strings.SplitSeq(string(c.Scope), " or ") {
			token := ""
			if c.Scope == acl.SignedIn {
				_, token = s.newSession(t, project)
			} else if guarded(c) {
				_, token = s.newToken(t, project, acl.Scope(scope))
			}
			got := s.do(t, c.as(token))
			if c.refusal != "" {
				got.refuses(404, c.refusal, "")
			} else {
				got.is(max(c.status, 200))
			}
			if guarded(c) {
				got.has("Cache-Control", "no-store").has("Access-Control-Allow-Origin", "")
			}
		}
	})
}

func TestEveryGuardedRouteRefusesAMissingOrDeadToken(t *testing.T) {
	t.Parallel()
	s := start(t)
	id, revoked := s.newToken(t, "*", acl.Admin)
	_, err := s.Tokens.Revoke(t.Context(), acl.Operator, id, false)
	check(t, err)
	expiry := s.View.Now().Add(time.Hour).Format(time.RFC3339)
	expired := decode[madeToken](t, s.do(t, post("/api/tokens", s.admin, typeJSON,
		`{"name":"brief","scopes":["admin"],"project":"*","expiresAt":"`+expiry+`"}`)).is(201).body).Token
	s.advance(2 * time.Hour)
	eachRoute(t, s.store, guarded, func(t *testing.T, c routeCase) {
		s.do(t, c.as("")).refuses(401, "missing_token", "Authorization: Bearer")
		s.do(t, c.as("").with("Authorization", "Basic "+s.admin)).refuses(401, "missing_token", "Authorization: Bearer")
		s.do(t, c.as(s.admin[:len(s.admin)-1])).refuses(401, acl.InvalidToken, "not known")
		s.do(t, c.as(revoked)).refuses(401, acl.InvalidToken, "revoked")
		s.do(t, c.as(expired)).refuses(401, acl.InvalidToken, "expired")
	})
}

func TestEveryGuardedRouteRefusesAllOtherScopes(t *testing.T) {
	t.Parallel()
	s := start(t)
	eachRoute(t, s.store, guarded, func(t *testing.T, c routeCase) {
		_, token := s.newToken(t, "*", slices.DeleteFunc(acl.Scopes(), func(s acl.Scope) bool { return acl.Caller{Scopes: []acl.Scope{s}}.Has(c.Scope) })...)
		s.do(t, c.as(token)).refuses(403, acl.MissingScope, string(c.Scope))
	})
}

func TestNoRouteLetsAnotherProjectsTokenIn(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.newProject(t, "other")
	_, token := s.newToken(t, "other", acl.Admin)
	s.newSession(t, "other")
	s.do(t, post("/api/sign?receipt=true", s.admin, typeBytes, "hello")).is(200)
	s.do(t, post("/api/projects/other/sign?receipt=true", token, typeBytes, "hello")).is(200)
	eachRoute(t, s.store, guarded, func(t *testing.T, c routeCase) {
		switch got := s.do(t, c.as(token)); {
		case c.Scope == acl.SignedIn:
			got.refuses(403, acl.MissingScope, "not a session")
		case strings.HasPrefix(c.Path, "/api/sessions/"):
			got.refuses(404, acl.SessionNotFound, "within your reach")
		case !c.own:
			got.refuses(403, acl.WrongProject, `"other"`)
		case c.id != nil:
			got.refuses(404, acl.TokenNotFound, "within your reach")
		default:
			if body := got.is(200).body; strings.Contains(body, `"void"`) || strings.Contains(body, `"*"`) || !strings.Contains(body, `"other"`) {
				t.Errorf("the list is not that of the token's project: %s", body)
			}
		}
	})
}

func TestEveryRouteOfAProjectNamesOneThatIsMissing(t *testing.T) {
	t.Parallel()
	s := start(t)
	eachRoute(t, s.store, func(c routeCase) bool { return strings.HasPrefix(c.Path, inProject) }, func(t *testing.T, c routeCase) {
		c.good.path = strings.Replace(c.good.path, "/void", "/viod", 1)
		s.do(t, c.good).refuses(404, acl.ProjectNotFound, `"viod"`)
	})
}

func TestTokenIsCheckedBeforeTheBodyIsRead(t *testing.T) {
	t.Parallel()
	s := start(t)
	_, reader := s.newToken(t, "*", acl.Read)
	eachRoute(t, s.store, takesTokenAndBody, func(t *testing.T, c routeCase) {
		// The server sends 100 Continue when it first reads, and these bodies never come.
		s.begin(t, c.as("vk_wrong").with("Expect", "100-continue"), 10).reply(t).refuses(401, acl.InvalidToken, "not known")
		s.begin(t, c.as(reader).with("Expect", "100-continue"), 10).reply(t).refuses(403, acl.MissingScope, string(c.Scope))
		s.begin(t, c.as(""), mib).reply(t).refuses(401, "missing_token", "needs a token")
		equal(t, "free memory", s.api.FreeMemory(), api.DefaultLimits().MemoryBudget)
	})
}

func TestTokenRevokedWhileItsBodyArrivesGetsNothing(t *testing.T) {
	t.Parallel()
	s := start(t)
	eachRoute(t, s.store, takesTokenAndBody, func(t *testing.T, c routeCase) {
		id, token := s.newToken(t, "*", acl.Admin)
		u := s.begin(t, c.as(token).with("Expect", "100-continue"), len(c.body))
		u.reply(t).is(100)
		s.do(t, request{method: "DELETE", path: "/api/tokens/" + id, token: s.admin}).is(200)
		u.write(t, c.body).reply(t).refuses(401, acl.InvalidToken, "revoked")
	})
}

func TestRoutesThatNeedTheStoreWaitForIt(t *testing.T) {
	t.Parallel()
	s := &server{Server: listen(t, api.New(api.DefaultLimits(), slog.New(slog.DiscardHandler)).Handler())}
	eachRoute(t, openStore(t, instance.Config{}), needsStore, func(t *testing.T, c routeCase) {
		s.do(t, c.good).refuses(503, "not_ready", "starting")
	})
	s.do(t, get("/readyz", "")).refuses(503, "not_ready", "starting")
	s.do(t, get("/healthz", "")).is(200)
}

func TestPublicListenerHasOnlyTheOpenRoutes(t *testing.T) {
	t.Parallel()
	s := start(t)
	public := listen(t, s.api.PublicHandler())
	eachRoute(t, s.store, anyRoute, func(t *testing.T, c routeCase) {
		res, err := public.Client().Do(c.good.build(t, public.URL))
		check(t, err)
		defer res.Body.Close()
		want := 200
		if guarded(c) {
			want = 404
		}
		equal(t, "the status", res.StatusCode, want)
	})
}
