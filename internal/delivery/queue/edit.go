package queue

import (
	"context"
	"errors"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/store"
)

// Edit runs fn on an endpoint as one change that holds its lane, and returns the endpoint as it then stands.
// It ends any hold, since whoever changes or tests an endpoint, or retries a delivery, expects an attempt.
func (q *Queue) Edit(ctx context.Context, caller acl.Caller, project, id string, fn func(*store.Change, *endpoint.Endpoint) error) (e endpoint.Endpoint, err error) {
	lock := func(tx *store.Tx) error { return holdLanes(tx, id) }
	err = q.store.ChangeHolding(ctx, caller, lock, func(c *store.Change) error {
		c.At = c.At.Truncate(time.Millisecond)
		e, err = q.Endpoints.LoadForChange(c, project, id)
		if err != nil {
			return err
		}
		if err := fn(c, &e); err != nil {
			return err
		}
		_, err := c.Exec(`UPDATE lanes SET held_until = 0, throttled_until = 0 WHERE endpoint_id = $1`, id)
		return err
	})
	if err == nil {
		q.Wake(&e)
	}
	return e, err
}

var errNoPauseNeeded = errors.New("the endpoint is paused already, or has been resumed")

// runPauses pauses failing endpoints one at a time, so that a revocation never queues behind many.
// If that fails, the dispatcher asks again when a delivery is next due, and sends nothing meanwhile.
func (q *Queue) runPauses(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case e := <-q.toPause:
			err := q.pauseIfFailing(ctx, e)
			if err != nil && !errors.Is(err, errNoPauseNeeded) && ctx.Err() == nil {
				q.store.Log().Error("a failing endpoint could not be paused yet", "project", e.Project, "endpoint", e.ID, "error", err)
			}
		}
	}
}

func (q *Queue) pauseIfFailing(ctx context.Context, e *endpoint.Endpoint) error {
	_, err := q.Edit(ctx, acl.System, e.Project, e.ID, func(c *store.Change, e *endpoint.Endpoint) error {
		l, err := loadLane(c.Tx, e.ID)
		if err != nil {
			return err
		}
		if e.Status != endpoint.Active || !l.mustPause(q.options.PauseGrace) {
			return errNoPauseNeeded
		}
		return e.Pause(c, endpoint.PausedByFailures(l.failures))
	})
	return err
}
