// Package portal serves the pages under /portal: HTML that is rendered here and works without scripts.
//
// Handlers translate. They run the operations of package ops, as the session's caller, so the
// rules, the final permission check and the audit records belong to the packages below.
//
// A page only shows. A form is an action, which returns an outcome and never a page: submit.go runs it
// once however often it is sent, and redirects to the page that shows the outcome, once. draft.go gives back
// what was typed into a form that is refused.
//
// A session's secret is in a cookie that is sealed under the store key, so it works on every replica. The session
// and its token are checked again at each request. tabs.go keeps apart the sessions of one browser.
package portal

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/voidkeys/voidkeys/internal/auth/sso"
	"github.com/voidkeys/voidkeys/internal/host/logsink"
	"github.com/voidkeys/voidkeys/internal/ops"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// Path is where the portal is served.
const Path = "/portal"

const contentPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; " +
	"form-action 'self'; frame-ancestors 'none'; base-uri 'none'"

// Backend is an opened store, as the pages need it.
type Backend struct {
	ops.Backend
	SSO *sso.Provider // nil without single sign-on
	// Draw charges one of a caller's requests to the memory that the API's replies share, or refuses it.
	Draw func(ctx context.Context, caller string) (release func(), err error)
	// Reserve is Draw for a large body.
	Reserve func(ctx context.Context, caller string, size int64) (release func(), err error)
}

type opened struct {
	Backend
	cookies seal.Box
}

// MaxName is the length of the longest name that fits a page's header.
const MaxName = 60

// Site says how the service is known outside. Either part may be empty.
type Site struct {
	Name   string // in place of "voidkeys"
	Origin string // at which tenants and their receivers reach it
}

// Portal is the handler of Path and everything below it.
type Portal struct {
	log     *slog.Logger
	site    Site
	handler http.Handler
	store   *atomic.Pointer[opened]
	public  string // the origin of a portal that is for tenants alone, or empty

	replayStep time.Duration // in place of the constant, in tests
	countWait  time.Duration // likewise
	salvaging  chan struct{} // has a place for each form that salvageForm may hold
}

// New returns a portal whose pages answer 503 until Attach.
func New(log *slog.Logger, site Site) *Portal {
	return (&Portal{log: logsink.Bounded(log, time.Now), site: site, store: new(atomic.Pointer[opened])}).routed()
}

// ForTenants returns a portal on the same store that lets in nobody but tenants, who reach it at an origin.
func (p *Portal) ForTenants(origin string) *Portal {
	return (&Portal{log: p.log, site: p.site, store: p.store, public: origin}).routed()
}

func (p *Portal) routed() *Portal {
	p.salvaging = make(chan struct{}, maxSalvaged)
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+Path+"/assets/{name}", serveAsset)
	for _, r := range routes {
		mux.Handle(r.method+" "+Path+r.path, p.serve(r))
		if !r.startsSession() {
			mux.Handle(r.method+" "+Path+markedPages+"{mark}"+r.path, p.serve(r))
		}
	}
	p.routeSSO(mux)
	mux.Handle(Path+"/", p.refuse(errNoPage))

	origins := http.NewCrossOriginProtection()
	origins.SetDenyHandler(p.refuse(errCrossOrigin))
	p.handler = origins.Handler(mux)
	return p
}

// Attach starts serving from the store.
func (p *Portal) Attach(b Backend) {
	p.store.Store(&opened{Backend: b, cookies: b.Store.Key().Box("portal sessions")})
}

// Beside returns a handler that leaves every path but the portal's to rest, as it came.
func (p *Portal) Beside(rest http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == Path || strings.HasPrefix(r.URL.Path, Path+"/") {
			p.ServeHTTP(w, r)
		} else {
			rest.ServeHTTP(w, r)
		}
	})
}

func (p *Portal) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Content-Security-Policy", contentPolicy)
	h.Set("Cache-Control", "no-store")
	h.Set("X-Content-Type-Options", "nosniff")
	// Under no-referrer a form's Origin is "null", and on plain http that header is all there is to check.
	h.Set("Referrer-Policy", "same-origin")
	p.handler.ServeHTTP(w, r)
}
