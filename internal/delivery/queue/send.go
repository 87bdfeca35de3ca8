package queue

import (
	"context"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/host/egress"
)

const (
	// leastLease is what must be left of a lease to begin an attempt, so that it is recorded before
	// the delivery can go to another replica.
	leastLease = egress.Timeout + time.Second
	// ownFaultWait is the wait after we could not make an attempt.
	ownFaultWait = 5 * time.Second
)

// sendAll makes the attempts side by side, and hands each outcome back.
func (q *Queue) sendAll(ctx context.Context, leased []*outcome, done chan<- *outcome) {
	loaded, err := q.loadEvents(ctx, leased)
	for _, o := range leased {
		ev := loaded[o.delivery.eventRef] // each keeps only its own in memory
		go func() {
			if err == nil {
				q.try(ctx, o, ev)
			} else {
				o.wait = pollEvery
			}
			done <- o
		}()
	}
}

// try makes an attempt, unless an authenticated row says that the delivery must not be sent now.
func (q *Queue) try(ctx context.Context, o *outcome, ev *loadedEvent) {
	d, now := o.delivery, q.now()
	e, open := q.Endpoints.Get(d.EndpointID)
	var err error
	switch status, reason := q.verdict(d, now); {
	case status == Cancelled:
		o.cancel = reason
	case !open || o.lease.Sub(now) < leastLease:
	case e.Ordered && !o.inOrder: // it was leased before this replica heard of that
	case ev == nil:
		err = q.store.Key().Tampered("the event of delivery %s is gone", d.ID)
		o.giveUp = e.Ordered
	case ev.err != nil:
		err = ev.err
		o.giveUp = e.Ordered
	case ev.Erased:
		o.cancel = erasedReason
	case !ev.mayGoTo(e, d):
		o.cancel = "its endpoint now has another tenantId"
	case q.options.Tracer != nil:
		err = q.sendInSpan(ctx, o, e, d, ev)
	default:
		err = q.send(ctx, o, e, d, ev)
	}
	if err != nil {
		o.wait = ownFaultWait
		if acl.CodeOf(err) == acl.IntegrityFailure {
			o.wait = damagedWait
		}
		q.store.Log().Error("a delivery cannot be sent yet", "project", d.project, "delivery", d.ID, "error", err)
	}
}
