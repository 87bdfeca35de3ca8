package queue

import (
	"context"
	"time"
)

// longestYield bounds what a dispatcher that is stuck can cost the publisher.
const longestYield = time.Second

// yield waits until the dispatcher has had one round with all that is stored so far. The publisher does so before an event
// for thousands of endpoints, whose transaction would keep the deliveries of the events before it from SQLite's one lock.
func (q *Queue) yield(ctx context.Context) {
	if !q.options.Deliver {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, longestYield)
	defer cancel()
	select {
	case q.yields <- cancel: // after any earlier one that ran out of time
		q.Wake()
		<-ctx.Done()
	case <-ctx.Done():
	}
}

// beginRound returns what to call at the end of the dispatcher's round.
func (d *dispatcher) beginRound() (end context.CancelFunc) {
	select {
	case end = <-d.yields:
		return end
	default:
		return func() {}
	}
}
