package api_test

import (
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys"
	"github.com/voidkeys/voidkeys/internal/acl"
)

type madeToken struct{ ID, Token string }

func TestBadValuesAreNamed(t *testing.T) {
	t.Parallel()
	s := start(t)
	const void, badJSON = "/api/projects/void", "invalid_json"
	for _, c := range []struct {
		call, body string
		status     int
		code       acl.Code
		cause      string
	}{
		{"POST /api/tokens", `{"name":"a","name":"b"}`, 400, badJSON, `"name" appears twice`},
		{"POST /api/tokens", `{"Name":"a"}`, 400, badJSON, `"Name" is unknown`},
		{"POST /api/tokens", `{"name":1}`, 400, badJSON, `"name" must be a string`},
		{"POST /api/tokens", `{"scopes":"sign"}`, 400, badJSON, `"scopes" must be an array`},
		{"POST /api/tokens", `{"expiresAt":"tomorrow"}`, 400, badJSON, "RFC 3339"},
		{"POST /api/tokens", `{"name":"a","scopes":["sign"],"expiresAt":"0001-01-01T00:00:00Z"}`, 400, acl.InvalidRequest, "in the past"},
		{"POST /api/projects/void/portal-links", `{"tenantId":"acme"}`, 400, acl.InvalidRequest, "scopes is missing"},
		{"POST /api/projects/void/portal-links", `{"tenantId":"*","scopes":["read"]}`, 400, acl.InvalidRequest, "one tenant"},
		{"POST /api/projects/void/portal-links", `{"tenantId":"acme","scopes":["admin"]}`, 400, acl.InvalidRequest, "cannot have the scope"},
		{"POST /api/tokens", `{"name":"a","scopes":["root"]}`, 400, acl.InvalidRequest, `"root" is not a scope`},
		{"POST /api/tokens", `{"name":"a","scopes":["sign"],"project":"nope"}`, 404, acl.ProjectNotFound, `"nope"`},
		{"POST /api/projects", `{"name":"void"}`, 409, acl.ProjectExists, "exists"},
		{"POST /api/projects", `{"name":"A b"}`, 400, acl.InvalidRequest, "lower-case"},
		{"POST /api/projects", `{"name":"a","policy":{"keyLifetime":"1d"}}`, 400, acl.InvalidPolicy, "1d"},
		{"POST /api/projects", `{"name":"a","policy":{"keyLifetime":"soon"}}`, 400, badJSON, `"policy/keyLifetime" is not valid`},
		{"POST /api/projects", `{"name":"a","policy":{"keyLifetime":90}}`, 400, badJSON, `"policy/keyLifetime" must be a string`},
		{"PATCH " + void, `{"name":"new"}`, 400, acl.InvalidRequest, "renamed"},
		{"POST " + void + "/keys/rotate", `{"now":"yes"}`, 400, badJSON, "true or false"},
		{"POST " + void + "/keys/void-1999-01/revoke", `{}`, 400, acl.InvalidRequest, "reason"},
		{"POST " + void + "/keys/void-1999-01/revoke", `{"reason":"x"}`, 404, acl.KeyNotFound, "void-1999-01"},
		{"GET " + void + "/audit?actr=cli", "", 400, acl.InvalidRequest, `"actr" is unknown`},
		{"GET " + void + "/audit?since=today", "", 400, acl.InvalidRequest, "RFC 3339"},
		{"GET " + void + "/audit?actor=%00", "", 400, acl.InvalidRequest, "NUL"},
		{"GET /api/tokens?limit=0", "", 400, acl.InvalidRequest, "limit"},
		{"GET /api/tokens?limit=1001", "", 400, acl.InvalidRequest, "1000"},
		{"GET /api/tokens?limit=1&limit=2", "", 400, acl.InvalidRequest, "repeated"},
		{"GET /api/tokens?limit=%zz", "", 400, acl.InvalidRequest, "malformed"},
		{"GET /api/projects?cursor=x", "", 400, acl.InvalidRequest, "cursor"},
		{"DELETE /api/tokens/tok_1?cascade=yes", "", 400, acl.InvalidRequest, "true or false"},
		{"DELETE " + void + "/endpoints/e1?dryRun=true", "", 400, acl.InvalidRequest, "takes none"},
		{"DELETE /api/tokens/a/b", "", 404, "not_found", "path"},
		{"GET /api/projects/a%20b/keys", "", 404, "not_found", "path"},
		{"GET /api/key", "", 404, "not_found", "/openapi.yaml"},
		{"GET /api/sign", "", 405, "method_not_allowed", "POST"},
	} {
		t.Run(c.call+c.body, func(t *testing.T) {
			method, path, _ := strings.Cut(c.call, " ")
			s.do(t, request{method: method, path: path, token: s.admin, contentType: typeJSON, body: c.body}).refuses(c.status, c.code, c.cause)
		})
	}
}

func TestTokenIsShownOnceAndItsRevocationCanCascade(t *testing.T) {
	t.Parallel()
	s := start(t)
	create := func(maker string) madeToken {
		return decode[madeToken](t, s.do(t, post("/api/tokens", maker, typeJSON, `{"name":"a","scopes":["admin"]}`)).is(201).body)
	}
	parent := create(s.admin)
	child := create(parent.Token)
	sign := post("/api/sign", child.Token, typeBytes, "x")

	revoke := request{method: "DELETE", path: "/api/tokens/" + parent.ID, token: s.admin}
	if body := s.do(t, revoke).is(200).body; !strings.Contains(body, child.ID) {
		t.Errorf("the revocation does not list what the token made: %s", body)
	}
	s.do(t, sign).is(200)
	revoke.path += "?cascade=true"
	s.do(t, revoke).is(200)
	s.do(t, sign).refuses(401, acl.InvalidToken, "revoked")

	shown := s.do(t, get("/api/tokens", s.admin)).is(200).body + s.do(t, get("/api/projects/void/audit", s.admin)).is(200).body + s.log.String()
	for _, secret := range []string{s.admin, parent.Token, child.Token} {
		equal(t, "whether a list or the log holds a secret", strings.Contains(shown, secret), false)
	}
}

func TestListsArePagedNewestFirstAndFiltered(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.newProject(t, "second")
	s.newProject(t, "third")
	type page struct {
		Items []struct{ Name, Action string }
		Next  *string
	}
	list := func(path string) page { return decode[page](t, s.do(t, get(path, s.admin)).is(200).body) }
	var names []string
	for next := new(""); next != nil && len(names) < 10; {
		got := list("/api/projects?limit=2&cursor=" + *next)
		for _, item := range got.Items {
			names = append(names, item.Name)
		}
		next = got.Next
	}
	equal(t, "the projects", strings.Join(names, " "), "third second void")
	for query, want := range map[string]int{"actor=cli": 1, "actor=system": 0, "since=2001-01-01T00:00:00%2B02:00": 1, "since=2999-01-01T00:00:00Z": 0} {
		equal(t, "the number of records with "+query, len(list("/api/projects/third/audit?action=project.created&"+query).Items), want)
	}
}

func TestDrainingFailsOnlyReadiness(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.api.Drain()
	s.do(t, get("/readyz", "")).refuses(503, "not_ready", "shutting down")
	s.do(t, get("/healthz", "")).is(200)
	s.do(t, post("/api/sign", s.admin, typeBytes, "x")).is(200)
	equal(t, "whether the spec is served whole", s.do(t, get("/openapi.yaml", "")).is(200).body == string(voidkeys.OpenAPI), true)
}
