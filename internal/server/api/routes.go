package api

import (
	"regexp"
	"strings"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ops"
)

// route is one line of the API.
type route struct {
	*ops.Declaration
	path string // as Echo writes it
	// project says which project the call is for. It is nil for a route that works without the store,
	// or that checks its caller itself.
	project func(*call) string
	handle  func(*call) error
}

// byJWT is the scope of the route whose caller proves itself in the body. What it gives is of use only on the
// main listener, whereas an open route is also on the public listener, and readable from any origin.
const byJWT acl.Scope = "jwt"

const inProject = "/api/projects/:project"

// plainRoutes need no token, and exist only over HTTP.
var plainRoutes = []route{
	plain("GET", "/healthz", ops.Open, nil, getHealth),
	plain("GET", "/readyz", ops.Open, nil, getReady),
	plain("GET", "/openapi.yaml", ops.Open, nil, getSpec),
	plain("GET", "/verify", ops.Open, defaultProject, getVerifyPage),
	plain("GET", "/.well-known/jwks.json", ops.Open, defaultProject, getJWKS),
	plain("GET", inProject+"/jwks.json", ops.Open, namedProject, getJWKS),
	plain("GET", "/api/receipts/:sig", ops.Open, defaultProject, getReceipt),
	plain("GET", inProject+"/receipts/:sig", ops.Open, namedProject, getReceipt),
	plain("POST", inProject+"/receipts/lookup", ops.Open, namedProject, lookUpReceipts),
	plain("GET", "/api/ledger/tile/:level/*", ops.Open, ownProject, getTile),
	plain("POST", "/api/oauth/token", byJWT, nil, exchangeToken),
}

func plain(method, path string, scope acl.Scope, project func(*call) string, handle func(*call) error) route {
	return route{&ops.Declaration{Method: method, Scope: scope}, path, project, handle}
}

// ownHandlers serve the operations that the common handler does not suit.
var ownHandlers = map[ops.Operation]func(*call) error{
	ops.GetKeys:         getKeys,
	ops.GetEntries:      withReader(ops.GetEntries, readTile),
	ops.SignSnapshot:    withReader(ops.SignSnapshot, readSigning),
	ops.SignSeal:        withReader(ops.SignSeal, readSigning),
	ops.SignBatch:       withReader(ops.SignBatch, readBatch),
	ops.SignWebhook:     withReader(ops.SignWebhook, readWebhook),
	ops.RecordSignature: withReader(ops.RecordSignature, readOlderSignature),
	ops.PublishEvent:    withReader(ops.PublishEvent, readEvent),
}

var toEcho = strings.NewReplacer("{tile}", "*", "{", ":", "}", "")

var echoParam = regexp.MustCompile(`:(\w+)`)

// pattern returns the route's path with its parameters in braces.
func (r route) pattern() string {
	return strings.Replace(echoParam.ReplaceAllString(r.path, "{$1}"), "*", "{tile}", 1)
}

// routes must match openapi.yaml, which a test checks. Each GET also answers HEAD.
func routes() (all []route) {
	for _, op := range ops.All() {
		d := op.Declared()
		handle, found := ownHandlers[op]
		if !found {
			handle = handlerOf(op)
		}
		add := func(path string, project func(*call) string) {
			if path != "" {
				all = append(all, route{d, toEcho.Replace(path), project, handle})
			}
		}
		if d.NamesProject() {
			add(d.Path, namedProject)
		} else {
			add(d.Path, func(c *call) string { return c.Caller.Home(d.Scope) })
		}
		add(d.DefaultPath, defaultProject)
		add(d.OwnPath, func(c *call) string { return c.Caller.Whole(d.Scope) })
	}
	return append(all, plainRoutes...)
}

func namedProject(c *call) string { return c.Param("project") }
func defaultProject(*call) string { return project.Default }
func ownProject(c *call) string   { return c.Caller.Project }
