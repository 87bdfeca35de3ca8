// Package api is the HTTP interface that openapi.yaml describes, and the only package that imports Echo.
//
// A request is matched to a line of the route table, its token is checked, and only then is its
// body read. Handlers translate; the rules, the final permission check and the audit records
// belong to the packages below. Every error leaves through call.fail.
//
// Memory is bounded in three steps. A tiny body costs nothing. A small body or a long reply draws on a pool,
// and a large body reserves a part of the budget. One token can hold half of each, and so can all
// callers with no token together.
package api

import (
	"errors"
	"log/slog"
	"net/http"
	"sync/atomic"

	"github.com/labstack/echo/v4"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/delivery/webhook"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/ledger/witness"
	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
	"github.com/voidkeys/voidkeys/internal/signer"
	"github.com/voidkeys/voidkeys/internal/signer/live"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

// Backend is an opened store, as the handlers need it.
type Backend struct {
	View     *live.View
	Signer   *signer.Signer
	Projects *project.Projects
	Tokens   *token.Tokens
	Store    *store.Store
	Ledger   *ledger.Recorder
	Webhooks *webhook.Webhooks

	Mirror    *mirror.Keeper // nil if there is none
	Witnesses []*witness.Witness
	// PortalLink returns the address at which a tenant uses a link's code.
	PortalLink func(r *http.Request, code secret.Value) string
}

// API serves the routes.
type API struct {
	limits   Limits
	log      *slog.Logger
	budget   *budget // for large bodies
	bodies   *pool   // for small ones
	replies  *pool   // for batches and lists
	busy     atomic.Int64
	backend  atomic.Pointer[Backend]
	draining atomic.Bool

	main, public *echo.Echo
}

// New returns an API under valid limits. Until Attach, every route that needs the store answers
// 503, so the listeners can open while a cold start waits for KMS or the database.
func New(limits Limits, log *slog.Logger) *API {
	a := &API{limits: limits, log: log, budget: newBudget(limits.MemoryBudget), bodies: newPool(), replies: newPool()}
	a.main = a.newRouter("no route has this path; most begin with /api/projects/{project}, GET /openapi.yaml lists them, " +
		"and the portal is at /portal")
	a.public = a.newRouter("no open route has this path; routes that need a token are on the main listener, not this one")
	for _, r := range routes {
		a.add(a.main, r)
		if r.scope == open {
			a.add(a.public, r)
		}
	}
	return a
}

// Attach starts serving from the store.
func (a *API) Attach(b Backend) { a.backend.Store(&b) }

// Drain turns /readyz to 503, so that load balancers move away. All other routes go on.
func (a *API) Drain() { a.draining.Store(true) }

// Busy returns how many requests have been refused for want of room.
func (a *API) Busy() int64 { return a.busy.Load() }

// Handler serves every route.
func (a *API) Handler() http.Handler { return a.main }

// PublicHandler serves only the routes that need no token.
func (a *API) PublicHandler() http.Handler { return a.public }

func (a *API) newRouter(notFound string) *echo.Echo {
	e := echo.New()
	// Routes report their own errors, so only the router's two arrive here.
	e.HTTPErrorHandler = func(err error, ec echo.Context) {
		c := &call{Context: ec, api: a}
		if errors.Is(err, echo.ErrMethodNotAllowed) {
			c.fail(acl.Refuse(acl.MethodNotAllowed, "this path does not take %.20s; use one of %s", c.Request().Method, c.header().Get("Allow")))
			return
		}
		c.fail(acl.Refuse(acl.NotFound, "%s", notFound))
	}
	return e
}

func (a *API) add(e *echo.Echo, r route) {
	e.Add(r.method, r.path, a.serve(r))
	if r.method == http.MethodGet {
		e.HEAD(r.path, a.serve(r)) // net/http drops the body
	}
	if r.scope == open {
		e.OPTIONS(r.path, a.serve(route{scope: open, handle: preflight(r.method)}))
	}
}
