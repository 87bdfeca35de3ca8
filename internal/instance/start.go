package instance

import (
	"context"
	"net/netip"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/identity"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/delivery/webhook"
	"github.com/voidkeys/voidkeys/internal/host/tracing"
	"github.com/voidkeys/voidkeys/internal/host/wait"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/ledger/witness"
	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
	"github.com/voidkeys/voidkeys/internal/recovery/rollback"
	"github.com/voidkeys/voidkeys/internal/server/api"
	"github.com/voidkeys/voidkeys/internal/server/metrics"
	"github.com/voidkeys/voidkeys/internal/server/portal"
	"github.com/voidkeys/voidkeys/internal/signer"
	"github.com/voidkeys/voidkeys/internal/signer/live"
)

const (
	dueEvery   = time.Second
	retryEvery = 2 * time.Second
	// checksPerLead keeps the due check prompt for a drill's policy, and rare for a real one.
	checksPerLead = 100
)

// RunOptions sets how a replica treats its keys.
type RunOptions struct {
	AutoRotate      bool          // run the due check in this process
	KMSRecheck      time.Duration // how often KMS is asked whether signing may go on
	MaxStale        time.Duration // how long signing goes on without KMS or the database
	Delivery        queue.Options
	MaxStoreSize    int64         // the bytes at which the store counts as full; 0 for no limit but its disk
	Mirror          *mirror.Place // nil for none
	Witnesses       []witness.Spec
	WitnessInterval time.Duration  // the least time between requests to one
	OIDCNetworks    []netip.Prefix // where issuers may be, although it is not public
	Tracer          tracing.Tracer // nil if tracing is off
}

// DefaultRunOptions returns the defaults of the flags.
func DefaultRunOptions() RunOptions {
	return RunOptions{AutoRotate: true, KMSRecheck: 5 * time.Minute, MaxStale: time.Hour, Delivery: queue.DefaultOptions(), WitnessInterval: witness.DefaultInterval}
}

// Start loads the store into memory and starts the work that a replica does in the background, which
// goes on until stop is called. An Instance is started at most once, before any other use.
func (in *Instance) Start(ctx context.Context, opts RunOptions) (backend api.Backend, stop func(), err error) {
	if err := opts.Delivery.Validate(); err != nil {
		return api.Backend{}, nil, err
	}
	unusable, err := in.checkMirror(ctx, opts.Mirror)
	if err != nil {
		return api.Backend{}, nil, err
	}
	guard, err := rollback.CheckForStart(ctx, in.Store, in.Ledger)
	if err != nil {
		return api.Backend{}, nil, err
	}
	guard.Protect(in.Projects, in.Tokens)
	view := live.New(in.Store, in.Projects, in.Tokens, in.Sessions, opts.MaxStale)
	comparison, err := guard.Compare(ctx, view, opts.Mirror, unusable)
	if err != nil {
		return api.Backend{}, nil, err
	}
	verifier := identity.NewVerifier(opts.OIDCNetworks, in.Store.Now, in.Store.Log())
	view.VerifyWith(verifier)
	var observe signer.Observer
	if in.metrics != nil {
		observe = in.metrics.ObserveSigning
	}
	recorder := ledger.NewRecorder(in.Ledger)
	sign := signer.New(signer.Config{
		Store: in.Store, View: view, Ledger: recorder, Wrappers: in.Wrappers, Recheck: opts.KMSRecheck, MaxStale: opts.MaxStale, Observe: observe,
	})
	opts.Delivery.Tracer = opts.Tracer
	deliveries := queue.New(in.Store, view, sign, in.Ledger, opts.Delivery)
	in.upgraded = false // the queue encrypts older events in the background
	stopFollowing, err := in.Store.Follow(ctx)
	if err != nil {
		return api.Backend{}, nil, err
	}
	stopWatching := in.Store.WatchRoom(ctx, opts.MaxStoreSize)
	stopRecording := recorder.Start()
	keeper, stopMirroring := in.startMirror(opts.Mirror, view, comparison)

	witnesses := in.witnesses(opts, view)
	jobs := []job{
		sign.Run, deliveries.Run, guard.Watch, comparison.Run,
		func(ctx context.Context) { warnOfEndingKeys(ctx, view, in.Store.Log(), warnEvery) },
	}
	if opts.AutoRotate {
		jobs = append(jobs, func(ctx context.Context) { in.rotateWhenDue(ctx, view) })
	}
	for _, w := range witnesses {
		jobs = append(jobs, onceTrusted(comparison, w.Run))
	}
	// Requests that are draining still need a current view, so ctx does not end this work.
	stopJobs := wait.Start(ctx, jobs...)
	if in.metrics != nil {
		in.metrics.Attach(metrics.Replica{
			View: view, Signer: sign, Ledger: recorder, Mirror: keeper, Witnesses: witnesses, Queue: deliveries, Store: in.Store, MaxStale: opts.MaxStale,
		})
	}
	backend = api.Backend{
		View: view, Signer: sign, Projects: in.Projects, Tokens: in.Tokens, Sessions: in.Sessions, Store: in.Store,
		Ledger: recorder, Webhooks: webhook.New(in.Store, view, deliveries), Mirror: keeper, Witnesses: witnesses,
		PortalLink: portal.LinksAt(""),
	}
	return backend, func() {
		stopJobs()
		stopRecording()
		stopMirroring()
		stopWatching()
		stopFollowing()
	}, nil
}

// rotateWhenDue runs the due check on the rings in memory, and goes to the database only for one that is due.
func (in *Instance) rotateWhenDue(ctx context.Context, view *live.View) {
	var pass live.Pass
	for delay := time.Duration(0); wait.For(ctx, delay); {
		delay = dueEvery
		if in.Store.Barred() != nil || !view.PassDue(pass) {
			continue
		}
		pass = view.BeginPass()
		now := view.Now()
		for p := range view.Projects() {
			pass.RepeatBy(now.Add(time.Duration(p.Ring.Policy.PublishLead) / checksPerLead))
			if p.Fault != nil || len(p.Ring.RotateIfDue(view.Now()).Changes) == 0 {
				continue
			}
			pass.RepeatBy(now)
			_, err := in.Projects.Rotate(ctx, acl.System, p.Name(), project.IfDue)
			if err == nil || ctx.Err() != nil {
				continue
			}
			in.Store.Log().Error("a rotation is due and failed; it will be tried again", "project", p.Name(), "error", err)
			delay = retryEvery
			if project.IsOutage(err) {
				break
			}
		}
	}
}

// startMirror returns a nil keeper if there is no mirror to keep. The keeper starts once the store is trusted.
func (in *Instance) startMirror(place *mirror.Place, view *live.View, comparison *rollback.Comparison) (keeper *mirror.Keeper, stop func()) {
	if place == nil {
		return nil, func() {}
	}
	keeper = mirror.NewKeeper(*place, in.Store, in.Ledger, view)
	return keeper, wait.Start(context.Background(), onceTrusted(comparison, func(ctx context.Context) {
		defer keeper.Start()()
		<-ctx.Done()
	}))
}

// job is work that goes on until its context ends.
type job = func(context.Context)

// onceTrusted holds a job back until the store is known not to be behind its mirror.
func onceTrusted(comparison *rollback.Comparison, run job) job {
	return func(ctx context.Context) {
		if comparison.AwaitTrust(ctx) {
			run(ctx)
		}
	}
}
