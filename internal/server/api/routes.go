package api

import (
	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/project"
)

// route is one line of the API.
type route struct {
	method, path string
	scope        acl.Scope
	// project says in which project the caller needs the scope. It is nil for a route that works
	// without the store, or that checks its caller itself.
	project func(*call) string
	handle  func(*call) error
}

func (r *route) revokes() bool {
	return r.path == keyRevocation || r.path == tokenRevocation && r.method == "DELETE"
}

// open is the scope of a route that needs no token. Such a route is also on the public listener,
// and readable from any origin.
const open acl.Scope = ""

// byJWT is the scope of the route whose caller proves itself in the body. What it gives is of use
// only on the main listener, so unlike an open route it is served nowhere else.
const byJWT acl.Scope = "jwt"

const (
	inProject  = "/api/projects/:project"
	inEndpoint = inProject + "/endpoints/:id"

	keyRevocation   = inProject + "/keys/:keyId/revoke"
	tokenRevocation = "/api/tokens/:id"
)

// routes must match openapi.yaml, which a test checks. Each GET also answers HEAD.
var routes = []route{
	{"GET", "/healthz", open, nil, getHealth},
	{"GET", "/readyz", open, nil, getReady},
	{"GET", "/openapi.yaml", open, nil, getSpec},

	{"GET", "/api/keys", open, defaultProject, getKeys},
	{"GET", "/.well-known/jwks.json", open, defaultProject, getJWKS},
	{"GET", inProject + "/keys", open, namedProject, getKeys},
	{"GET", inProject + "/jwks.json", open, namedProject, getJWKS},

	{"POST", "/api/sign", acl.Sign, defaultProject, signSnapshot},
	{"POST", inProject + "/sign", acl.Sign, namedProject, signSnapshot},
	{"POST", inProject + "/sign/batch", acl.Sign, namedProject, signBatch},
	{"POST", inProject + "/sign/webhook", acl.Publish, namedProject, signWebhook},

	{"GET", inProject + "/keys/report", acl.Read, namedProject, getKeyReport},
	{"POST", "/api/rotate-due", acl.Rotate, ownProject, rotateAllDue},
	{"POST", inProject + "/keys/rotate", acl.Rotate, namedProject, rotateKeys},
	{"POST", keyRevocation, acl.Admin, namedProject, revokeKey},

	{"GET", "/api/receipts/:sig", open, defaultProject, getReceipt},
	{"GET", inProject + "/receipts/:sig", open, namedProject, getReceipt},
	{"POST", inProject + "/receipts/lookup", open, namedProject, lookUpReceipts},
	{"POST", inProject + "/receipts", acl.Sign, namedProject, recordSignature},
	{"GET", inProject + "/signatures", acl.Read, namedProject, listSignatures},
	{"GET", "/api/signatures", acl.Read, ownProject, listSignatures},
	{"GET", "/api/ledger", open, allProjects, getLedger},
	{"GET", "/api/ledger/checkpoint", open, allProjects, getCheckpoint},
	{"GET", "/api/ledger/tile/:level/*", open, allProjects, getTile},
	{"GET", "/api/ledger/tile/entries/*", acl.Read, allProjects, getEntries},

	{"GET", "/api/projects", acl.Admin, ownProject, listProjects},
	{"POST", "/api/projects", acl.Admin, allProjects, createProject},
	{"GET", inProject, acl.Admin, namedProject, getProject},
	{"PATCH", inProject, acl.Admin, namedProject, updateProject},

	{"GET", "/api/tokens", acl.Admin, ownProject, listTokens},
	{"POST", "/api/tokens", acl.Admin, ownProject, createToken},
	{"DELETE", tokenRevocation, acl.Admin, ownProject, revokeToken},
	{"POST", "/api/oauth/token", byJWT, nil, exchangeToken},
	{"POST", inProject + "/portal-links", acl.Admin, namedProject, createPortalLink},

	{"POST", inProject + "/events", acl.Publish, namedProject, publishEvent},
	{"GET", inProject + "/events", acl.Read, namedProject, listEvents},

	{"GET", inProject + "/endpoints", acl.SeeEndpoints, namedProject, listEndpoints},
	{"POST", inProject + "/endpoints", acl.Endpoints, namedProject, createEndpoint},
	{"GET", inEndpoint, acl.SeeEndpoints, namedProject, getEndpoint},
	{"PATCH", inEndpoint, acl.Endpoints, namedProject, updateEndpoint},
	{"DELETE", inEndpoint, acl.Endpoints, namedProject, deleteEndpoint},
	{"POST", inEndpoint + "/pause", acl.Endpoints, namedProject, pauseEndpoint},
	{"POST", inEndpoint + "/resume", acl.Endpoints, namedProject, resumeEndpoint},
	{"POST", inEndpoint + "/test", acl.Endpoints, namedProject, testEndpoint},
	{"POST", inEndpoint + "/replay", acl.Endpoints, namedProject, replayEndpoint},
	{"POST", inEndpoint + "/secret", acl.Endpoints, namedProject, rotateSecret},

	{"GET", inProject + "/deliveries", acl.SeeEndpoints, namedProject, listDeliveries},
	{"GET", inProject + "/deliveries/:id", acl.SeeEndpoints, namedProject, getDelivery},
	{"GET", inProject + "/deliveries/:id/body", acl.Endpoints, namedProject, getDeliveryBody},
	{"POST", inProject + "/deliveries/:id/retry", acl.Endpoints, namedProject, retryDelivery},

	{"GET", inProject + "/audit", acl.Read, namedProject, listAudit},
	{"GET", "/api/audit", acl.Read, ownProject, listAudit},
}

func namedProject(c *call) string { return c.Param("project") }
func defaultProject(*call) string { return project.Default }
func ownProject(c *call) string   { return c.caller.Project }
func allProjects(*call) string    { return acl.AllProjects }
