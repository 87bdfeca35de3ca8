// Package api is the HTTP interface that openapi.yaml describes, and the only package that imports Echo.
//
// A request is matched to a line of the route table, its token is checked, and only then is its
// body read. Most lines come from the table of package ops, and share one handler. Every error leaves
// through call.fail.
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
	"time"

	"github.com/labstack/echo/v4"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/host/logsink"
	"github.com/voidkeys/voidkeys/internal/ops"
)

// Backend is an opened store, on a server.
type Backend = ops.Backend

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
	a := &API{limits: limits, log: logsink.Bounded(log, time.Now), budget: newBudget(limits.MemoryBudget), bodies: newPool(), replies: newPool()}
	a.main = a.newRouter("no route has this path; most begin with /api/projects/{project}, GET /openapi.yaml lists them, " +
		"and the portal is at /portal")
	a.public = a.newRouter("no open route has this path; routes that need a token are on the main listener, not this one")
	for _, r := range routes() {
		a.add(a.main, r)
		if r.Scope == ops.Open {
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
		c := a.begin(ec)
		if errors.Is(err, echo.ErrMethodNotAllowed) {
			c.fail(acl.Refuse(acl.MethodNotAllowed, "this path does not take %.20s; use one of %s", c.Request.Method, c.header().Get("Allow")))
			return
		}
		c.fail(acl.Refuse(acl.NotFound, "%s", notFound))
	}
	return e
}

func (a *API) add(e *echo.Echo, r route) {
	e.Add(r.Method, r.path, a.serve(r))
	if r.Method == http.MethodGet {
		e.HEAD(r.path, a.serve(r)) // net/http drops the body
	}
	if r.Scope == ops.Open {
		e.OPTIONS(r.path, a.serve(route{Declaration: &ops.Declaration{Scope: ops.Open}, path: r.path, handle: preflight(r.Method)}))
	}
}
