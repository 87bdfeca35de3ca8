package portal

import (
	"net/http"
	"strings"

	"github.com/voidkeys/voidkeys/internal/acl"
)

// route is one page, or one form's target.
type route struct {
	method, path string
	scope        acl.Scope // needed in the path's project
	show         func(*call) error
	act          func(*call) (outcome, error)
	form         string // the page that holds the form, to which a refusal leads back
}

func get(path string, scope acl.Scope, show func(*call) error) route {
	return route{method: http.MethodGet, path: path, scope: scope, show: show}
}

func post(path string, scope acl.Scope, act func(*call) (outcome, error), form string) route {
	return route{method: http.MethodPost, path: path, scope: scope, act: act, form: form}
}

func (r route) revokes() bool { return strings.HasSuffix(r.path, "/revoke") }

func (r route) startsSession() bool { return r.path == signInPage || r.path == linkPage }

// limits reports whether the caller's rate limit and share of memory apply. They never hold up a
// revocation, nor the pages that lead an admin to one.
func (r route) limits(caller acl.Caller) bool {
	switch r.path {
	case "/{$}", "/projects", inProject + "/keys", inProject + "/tokens", inToken:
		return caller.May(acl.Admin, caller.Project) != nil
	}
	return r.scope != anyone && !r.revokes()
}

// formLimit keeps clients without a token from holding much memory.
func (r route) formLimit() int64 {
	if r.scope == anyone {
		return maxOpenForm
	}
	return maxForm
}

// What a route may need in place of a scope.
const (
	anyone   acl.Scope = "anyone"
	anyToken acl.Scope = "any token"
)

const (
	signInPage = "/sign-in"
	linkPage   = "/enter"
	inProject  = "/projects/{project}"
	inEndpoint = inProject + "/endpoints/{id}"
	inDelivery = inProject + "/deliveries/{id}"
	inToken    = inProject + "/tokens/{id}"
)

var routes = []route{
	get(signInPage, anyone, showSignIn),
	post(signInPage, anyone, signIn, signInPage),
	post("/sign-out", anyone, signOut, "/projects"),
	get(linkPage, anyone, followLink),

	get("/{$}", anyToken, goHome),
	get("/projects", anyToken, showProjects),

	get(inProject+"/keys", anyToken, showKeys), // they are public
	get(inProject+"/keys/rotate", acl.Rotate, showRotate),
	post(inProject+"/keys/rotate", acl.Rotate, rotateKey, inProject+"/keys/rotate"),
	get(inProject+"/keys/{id}/revoke", acl.Admin, showRevoke),
	post(inProject+"/keys/{id}/revoke", acl.Admin, revokeKey, inProject+"/keys/{id}/revoke"),

	get(inProject+"/signatures", acl.Read, showSignatures),
	get(inProject+"/signatures/check", acl.Read, showSignature),
	get(inProject+"/signatures/receipt", acl.Read, sendReceipt),

	get(inProject+"/events", acl.Read, showEvents),

	get(inProject+"/endpoints", acl.SeeEndpoints, showEndpoints),
	get(inProject+"/endpoints/new", acl.Endpoints, showNewEndpoint),
	post(inProject+"/endpoints/new", acl.Endpoints, createEndpoint, inProject+"/endpoints/new"),
	get(inEndpoint, acl.SeeEndpoints, showEndpoint),
	get(inEndpoint+"/edit", acl.Endpoints, showEditEndpoint),
	post(inEndpoint+"/edit", acl.Endpoints, updateEndpoint, inEndpoint+"/edit"),
	post(inEndpoint+"/test", acl.Endpoints, testEndpoint, inEndpoint),
	post(inEndpoint+"/pause", acl.Endpoints, pauseEndpoint, inEndpoint),
	post(inEndpoint+"/resume", acl.Endpoints, resumeEndpoint, inEndpoint),
	post(inEndpoint+"/replay", acl.Endpoints, replayEndpoint, inEndpoint),
	post(inEndpoint+"/secret", acl.Endpoints, changeSecret, inEndpoint),
	post(inEndpoint+"/delete", acl.Endpoints, deleteEndpoint, inEndpoint),

	get(inProject+"/deliveries", acl.SeeEndpoints, showDeliveries),
	get(inDelivery, acl.SeeEndpoints, showDelivery),
	get(inDelivery+"/body", acl.Endpoints, sendBody),
	post(inDelivery+"/retry", acl.Endpoints, retryDelivery, inDelivery),

	get(inProject+"/tokens", acl.Admin, showTokens),
	get(inProject+"/tokens/new", acl.Admin, showNewToken),
	post(inProject+"/tokens/new", acl.Admin, createToken, inProject+"/tokens/new"),
	get(inToken, acl.Admin, showToken),
	post(inToken+"/revoke", acl.Admin, revokeToken, inProject+"/tokens"),

	get(inProject+"/audit", acl.Read, showAudit),
}
