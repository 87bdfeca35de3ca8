package instance

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/sso"
	"github.com/voidkeys/voidkeys/internal/host/source"
	"github.com/voidkeys/voidkeys/internal/host/wait"
	"github.com/voidkeys/voidkeys/internal/server/api"
	"github.com/voidkeys/voidkeys/internal/server/metrics"
	"github.com/voidkeys/voidkeys/internal/server/portal"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/wrap"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

// startGrace is how long connections queue for a start that is going well, before they get 503.
const startGrace = 2 * time.Second

// ServeOptions configures a server.
type ServeOptions struct {
	RunOptions
	Listen        string
	PublicListen  string // optional: the open routes alone
	PublicPortal  string // optional: the origin at which tenants reach PublicListen, which then serves their portal
	PortalName    string // optional: what the pages call the service
	MetricsListen string // optional: /metrics for Prometheus
	TLSCert       string // with TLSKey, turns on TLS for every listener
	TLSKey        string
	Proxies       source.Proxies // whose word on a request's source is taken
	Limits        api.Limits
	SSO           *sso.Config // nil without single sign-on
	// DrainDelay is how long /readyz fails before the listeners close, for load balancers that poll it.
	DrainDelay time.Duration
	// AdminToken is the first token, if this start creates the store. Empty has one made and saved.
	AdminToken secret.Value
	// Ready, if set, is called once the server signs.
	Ready func(Ready)
}

// Ready describes a server that has started.
type Ready struct {
	URL       string // of the main listener
	Created   bool   // this start created the store
	TokenFile string // the saved admin token, if there is one
}

// Serve runs a server until ctx ends, then drains it. While KMS or the database is away at the
// start, it answers 503 and waits; a mistake in the configuration ends it.
func Serve(ctx context.Context, c Config, opts ServeOptions) error {
	if err := opts.Limits.Validate(); err != nil {
		return err
	}
	handlers, pages := api.New(opts.Limits, c.Log), portal.New(c.Log, portal.Site{Name: opts.PortalName, Origin: opts.PublicPortal})
	if opts.MetricsListen != "" {
		c.metrics = metrics.New()
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	// The ports come first: a server that cannot have them should not have made a store.
	servers, err := listen(ctx, opts, handlers, pages, c.metrics, c.Log)
	if err != nil {
		return err
	}
	accept := sync.OnceFunc(func() { servers.accept(fail) })
	grace := time.AfterFunc(startGrace, accept)

	r, err := c.awaitStart(ctx, opts, accept)
	grace.Stop()
	if err != nil {
		servers.close()
		return ignoreShutdown(ctx, err)
	}
	defer r.stop()
	r.backend.PortalLink = portal.LinksAt(opts.PublicPortal)
	handlers.Attach(r.backend)
	forPortal := ForPortal(r.backend, handlers)
	forPortal.SSO = c.provider(opts.SSO, r.Store)
	pages.Attach(forPortal)
	accept()
	c.announce(r, servers.url(), opts)

	<-ctx.Done()
	c.Log.Info("draining")
	handlers.Drain()
	time.Sleep(opts.DrainDelay)
	servers.drain()
	return ignoreShutdown(ctx, context.Cause(ctx))
}

// ignoreShutdown drops an error that only says that the server was asked to stop.
func ignoreShutdown(ctx context.Context, err error) error {
	if failure, ok := errors.AsType[listenerError](context.Cause(ctx)); ok {
		return failure
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// replica is a started Instance.
type replica struct {
	*Instance
	backend api.Backend
	stop    func()
	created bool
}

func (c Config) awaitStart(ctx context.Context, opts ServeOptions, waiting func()) (replica, error) {
	logged := ""
	for {
		r, err := c.start(ctx, opts)
		if err == nil || !isTemporary(err) || ctx.Err() != nil {
			return r, err
		}
		waiting()
		if code := string(acl.CodeOf(err)); code != logged {
			c.Log.Error("cannot open the store yet; answering 503 until it can be", "error", err)
			logged = code
		}
		if !wait.For(ctx, time.Second) {
			return replica{}, ctx.Err()
		}
	}
}

// isTemporary reports whether the cause lies outside this process, and may pass without a restart.
func isTemporary(err error) bool {
	code := acl.CodeOf(err)
	return code == acl.StoreUnavailable || code == acl.StorageLow || code == acl.KMSUnavailable || code == acl.KMSRefused || code == acl.IntegrityFailure
}

func (c Config) start(ctx context.Context, opts ServeOptions) (r replica, err error) {
	r.Instance, err = Open(ctx, c)
	if errors.Is(err, db.ErrEmpty) && c.allDefault() {
		var made InitResult
		made, err = Init(ctx, c, InitOptions{AdminToken: opts.AdminToken, saveToken: true})
		if err != nil {
			return r, err
		}
		r.created = made.Created
		r.Instance, err = Open(ctx, c)
	}
	if err != nil {
		return r, err
	}
	backend, stop, err := r.Start(ctx, opts.RunOptions)
	if err != nil {
		return r, errors.Join(err, r.Close())
	}
	r.backend = backend
	r.stop = func() {
		stop()
		_ = r.Close()
	}
	return r, nil
}

func (c Config) announce(r replica, url string, opts ServeOptions) {
	if wrap.IsFile(r.WrappedBy) {
		c.Log.Warn("the keys are wrapped by a key file, not KMS: whoever reads that file and the database can sign; use --kms-key in production")
	}
	ready := Ready{URL: url, Created: r.created}
	if c.DatabaseURL == "" && exists(c.path(tokenFile)) {
		ready.TokenFile = c.path(tokenFile)
	}
	c.Log.Info("ready", "store", c.Place(), "wrappedBy", r.WrappedBy, "created", r.created)
	if opts.Ready != nil {
		opts.Ready(ready)
	}
}

// provider returns nil without single sign-on. Its metric is served either way.
func (c Config) provider(config *sso.Config, s *store.Store) *sso.Provider {
	observe := func(sso.Outcome) {}
	if c.metrics != nil {
		observe = c.metrics.CountSignIns()
	}
	if config == nil {
		return nil
	}
	return sso.New(*config, s, observe)
}

// ForPortal returns what the portal needs. Its pages draw on the same memory as the API's replies.
func ForPortal(b api.Backend, handlers *api.API) portal.Backend {
	return portal.Backend{Backend: b, Draw: handlers.DrawForPage, Reserve: handlers.ReserveForPage}
}
