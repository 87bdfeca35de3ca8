package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/host/source"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/signer"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// What one transaction stores. An event that is more than this by itself has a transaction to itself.
const (
	maxBatchRows  = 1000 // events and deliveries
	maxBatchBytes = 4 << 20
	timePerRow    = time.Millisecond // on top of db.Timeout

	rowSize = 500 // about what an event or a delivery adds to the store, beside its content
)

// Receipt says that an event is stored.
type Receipt struct {
	ID         string `json:"id"`
	Deliveries int    `json:"deliveries"`
	Duplicate  bool   `json:"duplicate,omitzero"`
	Reason     string `json:"reason,omitzero"` // why there are no deliveries

	AddedTenantIDs     []string `json:"addedTenantIds,omitempty"`     // to an event that was accepted before
	UnmatchedTenantIDs []string `json:"unmatchedTenantIds,omitempty"` // those of its list, or of the added, that got no delivery

	SnapshotSignature wire.Signature `json:"snapshotSignature,omitzero"`
}

// publication is an event on its way into the store.
type publication struct {
	event        *event.Event
	stored       *event.Stored
	caller       acl.Caller
	entries      []ledger.Request // for its snapshot's signature
	audience     []*endpoint.Endpoint
	unmatched    string // why it has no audience
	rows         int    // that it is expected to write
	retainedFrom string // see Queue.retainedFrom

	receipt Receipt
	widened *EventSummary // of the earlier event to which it added tenants
	refusal error         // of this event alone
	done    chan error
}

var (
	errNotStored   = acl.Refuse(acl.StoreUnavailable, "the database did not get to this event in time, so it was not stored; try again")
	errUnconfirmed = acl.Refuse(acl.StoreUnavailable, "the database did not confirm this event in time, and may store it all the same; send it again with the same id")
)

// Publish stores an event, with a delivery for each endpoint that wants it, and signs its snapshot. After an error
// with the code StoreUnavailable it may be stored all the same; sending it again with the same id is safe.
func (q *Queue) Publish(ctx context.Context, caller acl.Caller, project string, ev *event.Event) (receipt Receipt, err error) {
	now := q.now()
	stored := ev.Stored(project, newID(now), now)
	if q.options.Tracer != nil {
		stored.Traceparent = source.IDsOf(ctx).Traceparent
	}
	audience, _ := q.Endpoints.Audience(project, ev)
	rows := 1 + len(audience)
	if err := q.store.TakeRoom(caller, int64(stored.Size()+rows*rowSize)); err != nil {
		return Receipt{}, err
	}
	if !ev.HasSnapshot() {
		return q.submit(ctx, &publication{event: ev, stored: stored, caller: caller, rows: rows})
	}
	_, err = q.signer.Sign(ctx, caller, project, []wire.Snapshot{ev.Snapshot()}, func(ctx context.Context, made signer.Made) (err error) {
		signed := *stored
		signed.KeyID, signed.Sig = made.Signatures[0].KeyID, made.Signatures[0].Sig
		receipt, err = q.submit(ctx, &publication{event: ev, stored: &signed, caller: caller, rows: rows, entries: made.Entries})
		return err
	})
	return receipt, err
}

// submit hands an event to the publisher, and waits for its commit.
func (q *Queue) submit(ctx context.Context, p *publication) (Receipt, error) {
	p.done = make(chan error, 1)
	ctx, cancel := context.WithTimeout(ctx, db.Timeout)
	defer cancel()
	// A project has at most one transaction's worth of events in line, so it cannot keep another waiting.
	found, _ := q.shares.LoadOrStore(p.stored.Project, semaphore.NewWeighted(maxBatchRows))
	share, weight := found.(*semaphore.Weighted), int64(min(p.rows, maxBatchRows))
	if share.Acquire(ctx, weight) != nil {
		return Receipt{}, errNotStored
	}
	defer share.Release(weight)
	select {
	case q.publications <- p:
	case <-ctx.Done():
		return Receipt{}, errNotStored
	}
	select {
	case err := <-p.done:
		if err != nil {
			return Receipt{}, err
		}
		return p.receipt, nil
	case <-ctx.Done():
		return Receipt{}, errUnconfirmed
	}
}

// PublishTo stores an event that has no snapshot for one endpoint, whatever types it asked for, as part of a change.
func PublishTo(c *store.Change, e *endpoint.Endpoint, ev *event.Event) (Receipt, error) {
	p := &publication{event: ev, stored: ev.Stored(e.Project, newID(c.At), c.At), caller: c.Caller, audience: []*endpoint.Endpoint{e}}
	_, err := storeEvents(c.Tx, c.At, []*publication{p})
	return p.receipt, err
}

// runPublisher never waits to fill a batch: events gather by themselves while the last one commits,
// and on SQLite while others write.
func (q *Queue) runPublisher(ctx context.Context) {
	var next *publication
	var wasWide bool
	for {
		if next == nil {
			select {
			case next = <-q.publications:
			case <-ctx.Done():
				return
			}
		}
		q.store.DB().AwaitWriters(ctx)
		var batch []*publication
		batch, next = q.gather(next)
		wide := batch[0].rows > maxBatchRows
		if wide && !wasWide {
			q.yield(ctx)
		}
		wasWide = wide
		err := q.publishBatch(ctx, batch)
		for _, p := range batch {
			p.done <- cmp.Or(p.refusal, err)
		}
	}
}

// gather returns a batch of the events that are waiting, and the first that did not fit, if any.
func (q *Queue) gather(first *publication) (batch []*publication, next *publication) {
	batch = append(batch, first)
	rows, size := first.rows, first.stored.Size()
	for {
		select {
		case next = <-q.publications:
		default:
			return batch, nil
		}
		rows += next.rows
		size += next.stored.Size()
		if rows > maxBatchRows || size > maxBatchBytes {
			return batch, next
		}
		batch = append(batch, next)
	}
}

func (q *Queue) publishBatch(ctx context.Context, batch []*publication) error {
	// An endpoint counts from the moment that it was made, on whichever replica.
	if err := q.store.CatchUp(ctx); err != nil {
		return err
	}
	auditSeq := q.store.AuditSeq()
	timeout, retainedFrom := db.Timeout, q.retainedFrom()
	for _, p := range batch {
		p.refusal = q.view.Recheck(ctx, p.caller)
		p.retainedFrom = retainedFrom
		p.route(q.Endpoints)
		timeout += time.Duration(len(p.audience)) * timePerRow
	}
	// Replicas that are sent the same ids insert them in the same order, and so cannot deadlock.
	slices.SortStableFunc(batch, func(a, b *publication) int {
		return cmp.Or(cmp.Compare(a.stored.Project, b.stored.Project), cmp.Compare(a.stored.ID, b.stored.ID))
	})
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	write := func() error {
		batch = slices.DeleteFunc(slices.Clone(batch), func(p *publication) bool { return p.refusal != nil })
		return q.ledger.Write(ctx, func(tx *store.Tx) ([]ledger.Request, error) { return storeEvents(tx, q.now(), batch) })
	}
	err := write()
	// What the ledger refuses does not concern the events that need no entry.
	if errors.Is(err, ledger.ErrStale) || acl.CodeOf(err) == acl.IntegrityFailure {
		for _, p := range batch {
			p.refusal = nil
			if len(p.entries) > 0 {
				p.refusal = err
			}
		}
		err = write()
	}
	if err != nil {
		return err
	}
	for _, p := range batch {
		q.recent.add(p, auditSeq)
		q.Wake(p.audience...)
	}
	return nil
}

// route chooses the event's audience.
func (p *publication) route(endpoints *endpoint.Directory) {
	var sameRoute int
	p.audience, sameRoute = endpoints.Audience(p.stored.Project, p.event)
	if len(p.audience) > 0 {
		return
	}
	tenant := describeID("tenantId", p.event.TenantID)
	if len(p.event.Tenants) > 0 {
		tenant = "any tenantId of this list"
	}
	p.unmatched = fmt.Sprintf(`no endpoint of project %q is set up for %s and %s, and none with tenantId "*" takes the event`,
		p.stored.Project, tenant, describeID("hubId", p.event.HubID))
	if sameRoute > 0 {
		p.unmatched = fmt.Sprintf("no endpoint for this tenant and hub has eventTypes that match %q", p.event.Type)
	}
}

func describeID(name, id string) string {
	if id == "" {
		return "no " + name
	}
	return fmt.Sprintf("%s %q", name, id)
}
