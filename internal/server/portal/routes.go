package portal

import (
	"net/http"
	"slices"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/ops"
)

// route is one page, or one form's target.
type route struct {
	method, path string
	op           *ops.Declaration // what it does or leads to, which decides who may use it
	show         func(*call) error
	act          func(*call) (outcome, error)
	form         string // the page that holds the form, to which a refusal leads back
}

type declared interface{ Declared() *ops.Declaration }

func get(path string, op declared, show func(*call) error) route {
	return route{method: http.MethodGet, path: path, op: op.Declared(), show: show}
}

func post(path string, op declared, act func(*call) (outcome, error), form string) route {
	return route{method: http.MethodPost, path: path, op: op.Declared(), act: act, form: form}
}

func (r route) startsSession() bool { return r.path == signInPage || r.path == linkPage }

// leadsToRevocation reports whether this is one of the pages that take an admin to a revocation. No limit holds those up.
func (r route) leadsToRevocation(caller acl.Caller) bool {
	switch r.path {
	case "/{$}", "/projects", inProject + "/keys", inProject + "/tokens", inToken, inProject + "/sessions":
		return caller.Has(acl.Admin)
	}
	return false
}

// formLimit keeps clients without a token from holding much memory.
func (r route) formLimit() int {
	if r.op == anyone {
		return maxOpenForm
	}
	return maxForm
}

// What stands for the operation of a route that has none.
var (
	anyone   = &ops.Declaration{Name: "anyone"}
	anyToken = &ops.Declaration{Name: "any token"}
)

const (
	signInPage = "/sign-in"
	linkPage   = "/enter"
	inProject  = "/projects/{project}"
	inEndpoint = inProject + "/endpoints/{id}"
	inDelivery = inProject + "/deliveries/{id}"
	inToken    = inProject + "/tokens/{id}"
)

// pageAt returns the route that shows a page.
func pageAt(path string) route {
	return routes[slices.IndexFunc(routes, func(r route) bool { return r.path == path && r.show != nil })]
}

var routes = []route{
	get(signInPage, anyone, showSignIn),
	post(signInPage, anyone, signIn, signInPage),
	post("/sign-out", anyone, signOut, "/projects"),
	get(linkPage, anyone, followLink),

	get("/{$}", anyToken, goHome),
	get("/projects", anyToken, showProjects),

	get(inProject+"/keys", anyToken, showKeys), // they are public
	get(inProject+"/keys/rotate", ops.RotateKeys, showRotate),
	post(inProject+"/keys/rotate", ops.RotateKeys, rotateKey, inProject+"/keys/rotate"),
	get(inProject+"/keys/{id}/revoke", ops.RevokeKey, showRevoke),
	post(inProject+"/keys/{id}/revoke", ops.RevokeKey, revokeKey, inProject+"/keys/{id}/revoke"),

	get(inProject+"/signatures", ops.ListSignatures, showSignatures),
	get(inProject+"/signatures/check", ops.FindSignature, showSignature),
	get(inProject+"/signatures/receipt", ops.FindSignature, sendReceipt),
	get(inProject+"/signatures/withdraw", ops.Withdraw, showWithdraw),
	post(inProject+"/signatures/withdraw", ops.Withdraw, withdraw, inProject+"/signatures/withdraw"),

	get(inProject+"/events", ops.ListEvents, showEvents),
	get(inProject+eventPage, ops.GetEvent, showEvent),
	get(inProject+"/events/content", ops.GetDeliveryBody, sendContent),
	post(inProject+"/events/send", ops.SendEvent, sendEvent, inProject+eventPage),
	post(inProject+"/events/erase", ops.EraseEvent, eraseEvent, inProject+eventPage),

	get(inProject+"/endpoints", ops.ListEndpoints, showEndpoints),
	get(inProject+"/endpoints/new", ops.CreateEndpoint, showNewEndpoint),
	post(inProject+"/endpoints/new", ops.CreateEndpoint, createEndpoint, inProject+"/endpoints/new"),
	get(inProject+"/endpoints/event-types", ops.ListEventTypes, showEventTypes),
	get(inProject+pausedPage, ops.ListPausedTenants, showPausedTenants),
	post(inProject+pausedPage, ops.PauseTenant, pauseTenant, inProject+pausedPage),
	post(inProject+pausedPage+"/resume", ops.ResumeTenant, resumeTenant, inProject+pausedPage),
	get(inEndpoint, ops.GetEndpoint, showEndpoint),
	get(inEndpoint+"/edit", ops.UpdateEndpoint, showEditEndpoint),
	post(inEndpoint+"/edit", ops.UpdateEndpoint, updateEndpoint, inEndpoint+"/edit"),
	post(inEndpoint+"/test", ops.TestEndpoint, testEndpoint, inEndpoint),
	post(inEndpoint+"/pause", ops.PauseEndpoint, pauseEndpoint, inEndpoint),
	post(inEndpoint+"/resume", ops.ResumeEndpoint, resumeEndpoint, inEndpoint),
	get(inEndpoint+"/replay", ops.ReplayEndpoint, showReplay),
	post(inEndpoint+"/replay", ops.ReplayEndpoint, replayEndpoint, inEndpoint+"/replay"),
	post(inEndpoint+"/secret", ops.RotateEndpointSecret, changeSecret, inEndpoint),
	post(inEndpoint+"/delete", ops.DeleteEndpoint, deleteEndpoint, inEndpoint),

	get(inProject+"/deliveries", ops.ListDeliveries, showDeliveries),
	get(inDelivery, ops.GetDelivery, showDelivery),
	get(inDelivery+"/body", ops.GetDeliveryBody, sendBody),
	post(inDelivery+"/retry", ops.RetryDelivery, retryDelivery, inDelivery),
	post(inDelivery+"/cancel", ops.CancelDelivery, cancelDelivery, inDelivery),

	get(inProject+"/tokens", ops.SearchTokens, showTokens),
	get(inProject+"/tokens/new", ops.CreateToken, showNewToken),
	post(inProject+"/tokens/new", ops.CreateToken, createToken, inProject+"/tokens/new"),
	get(inToken, ops.TraceToken, showToken),
	post(inToken+"/revoke", ops.RevokeToken, revokeToken, inProject+"/tokens"),
	get(inToken+"/withdraw", ops.Withdraw, showWithdraw),
	post(inToken+"/withdraw", ops.Withdraw, withdraw, inToken+"/withdraw"),

	get(inProject+"/sessions", ops.ListSessions, showSessions),
	post(inProject+"/sessions/{id}/end", ops.EndSession, endSession, inProject+"/sessions"),

	get(inProject+"/audit", ops.ListAudit, showAudit),
}
