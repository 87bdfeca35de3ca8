// Package queue stores events and sends their deliveries, at least once.
//
// A delivery's row is the truth: it is authenticated, and says whether and where to send. Two other
// tables say only when. The outbox has a row for each pending delivery, with the time at which it is
// due, and each endpoint has a lane, which says how many attempts it may have at once.
// That number is the lane's width. A lane is held, which postpones its deliveries, while its receiver is down
// or has asked for a rest, and it spaces the attempts at one that limits its rate.
// A replica's room is how many more attempts, and bytes, it may have in flight.
//
// Every replica runs these loops, none of which waits for another:
//
//   - The publisher stores events, with their snapshots' entries in the ledger. Concurrent events share a commit.
//   - The dispatcher locks the lanes of some endpoints, skipping those that another replica holds. It
//     records their finished attempts, leases their due deliveries, commits, and sends those.
//   - The sweeper applies the retention, cancels what may no longer be sent, and rebuilds outbox rows.
//   - The encrypter encrypts what an older format left in plain, and then ends.
//   - The wiper removes what is left of deleted rows from SQLite's files.
//   - The announcer makes events of the audit records that receivers may want to hear of. It also wakes
//     blocked deliveries, which are those whose snapshots may not be signed again, when a change may have freed them.
//
// An ordered endpoint gets only the first pending delivery of each order key; see order.go.
//
// Whoever changes a delivery holds its endpoint's lane, and no lock spans the store. A crash loses
// only leases, and when one runs out its delivery is due again.
package queue

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/host/connlimit"
	"github.com/voidkeys/voidkeys/internal/host/egress"
	"github.com/voidkeys/voidkeys/internal/host/tracing"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/signer"
	"github.com/voidkeys/voidkeys/internal/signer/live"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// Options sets how a replica delivers. All replicas of a store should have the same, but for Deliver.
type Options struct {
	Deliver       bool            // false leaves sending to other replicas
	RetrySchedule []time.Duration // the wait before each retry; the last one repeats
	PauseGrace    time.Duration   // how long a streak of failures must last before it pauses
	Retention     time.Duration
	DevNetworks   []netip.Prefix // what development endpoints may reach besides public addresses
	Lookup        egress.Lookup  // nil for the system's resolver
	Tracer        tracing.Tracer // nil for no spans
}

// DefaultOptions returns the defaults of the flags.
func DefaultOptions() Options {
	return Options{
		Deliver: true,
		RetrySchedule: []time.Duration{
			30 * time.Second, 2 * time.Minute, 10 * time.Minute, 30 * time.Minute,
			2 * time.Hour, 6 * time.Hour, 12 * time.Hour, 24 * time.Hour,
		},
		Retention: 30 * 24 * time.Hour,
	}
}

// Validate refuses options under which nothing could be retried or kept.
func (o Options) Validate() error {
	switch {
	case len(o.RetrySchedule) == 0 || slices.Min(o.RetrySchedule) <= 0:
		return errors.New("--retry-schedule needs one or more waits, each longer than 0s, as in 30s,2m,10m")
	case o.Retention <= 0:
		return errors.New("--retention must be longer than 0s")
	}
	return nil
}

// Queue is the events and deliveries of one store, as one replica works on them.
type Queue struct {
	Endpoints *endpoint.Directory

	options  Options
	capacity int64 // attempts at once
	store    *store.Store
	view     *live.View
	signer   *signer.Signer
	ledger   *ledger.Ledger
	stopped  *store.Cache[stoppedToken]

	secrets             seal.Box
	public, development *egress.Client

	publications chan *publication
	shares       sync.Map // project → *semaphore.Weighted
	signingAgain *semaphore.Weighted
	recent       recentEvents
	woken        wakeList
	yields       chan context.CancelFunc // from a publisher that waits for the dispatcher
	toPause      chan *endpoint.Endpoint
	sweepSoon    chan struct{}
	wipes        wipeRequests
	attempts     sync.Map // project → *attemptCounts
}

// New returns the queue of a store that has yet to follow its database. The options must be valid.
func New(s *store.Store, view *live.View, sign *signer.Signer, l *ledger.Ledger, options Options) *Queue {
	// Half of the open files that deliveries may have are for attempts, and the rest for idle connections.
	files := connlimit.ForDeliveries()
	capacity, idle := min(files/2, maxInFlight), min(files/4, maxIdle)
	q := &Queue{
		capacity: int64(capacity),
		options:  options, store: s, view: view, signer: sign, ledger: l, secrets: endpoint.Secrets(s.Key()),
		public:       egress.NewClient(egress.Guard{Lookup: options.Lookup}, idle),
		development:  egress.NewClient(egress.Guard{Lookup: options.Lookup, PlainHTTP: true, Networks: options.DevNetworks}, idle),
		publications: make(chan *publication),
		signingAgain: semaphore.NewWeighted(1),
		woken:        wakeList{signal: make(chan struct{}, 1)},
		yields:       make(chan context.CancelFunc, 1),
		toPause:      make(chan *endpoint.Endpoint, maxInFlight),
		sweepSoon:    make(chan struct{}, 1),
		wipes:        wipeRequests{signal: make(chan struct{}, 1)},
	}
	q.Endpoints = endpoint.NewDirectory(s, func() { trySend(q.sweepSoon, struct{}{}) })
	q.stopped = store.NewCache(s, stoppedSource)
	return q
}

// Run works until ctx ends, and the attempts that are then in flight have been recorded.
func (q *Queue) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { q.runPublisher(ctx) })
	loops.Go(func() { q.runSweeper(ctx) })
	loops.Go(func() { q.runEncrypter(ctx) })
	loops.Go(func() { q.runWiper(ctx) })
	loops.Go(func() { q.runAnnouncer(ctx) })
	if q.options.Deliver {
		loops.Go(func() { q.runDispatcher(ctx) })
		loops.Go(func() { q.runPauses(ctx) })
	}
	loops.Wait()
	q.public.Close()
	q.development.Close()
}

// Client returns the client for an endpoint's environment.
func (q *Queue) Client(e *endpoint.Endpoint) *egress.Client {
	if e.Environment == endpoint.Development {
		return q.development
	}
	return q.public
}

func (q *Queue) now() time.Time { return q.store.Now().UTC().Truncate(time.Millisecond) }

// trySend sends a value if the channel has room, and never waits.
func trySend[T any](c chan T, value T) {
	select {
	case c <- value:
	default:
	}
}

// Damage returns errors for the first rows of each webhook table that fail authentication.
func Damage(tx *store.Tx) (found []error, err error) {
	for _, check := range []func(*store.Tx) ([]error, error){endpoint.Table.Damage, endpoint.TenantPauses.Damage, stoppedTokens.Damage, eventRows.Damage, summaries.Damage, deliveries.Damage} {
		more, err := check(tx)
		if err != nil {
			return found, err
		}
		found = append(found, more...)
	}
	return found, nil
}
