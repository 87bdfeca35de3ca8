package queue

import (
	"context"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store"
)

const cancelledReason = "it was cancelled by hand"

// Cancel ends a pending delivery. An attempt that is under way may still arrive, and is not followed by another.
func (q *Queue) Cancel(ctx context.Context, caller acl.Caller, project, id string) (Delivery, error) {
	d, err := q.Get(ctx, caller, project, id)
	if err != nil || d.Status == Cancelled {
		return d, err
	}
	lock := func(tx *store.Tx) error {
		_, err := selectWithLanes(tx, `id = $1`, id)
		return err
	}
	err = q.store.ChangeHolding(ctx, caller, lock, func(c *store.Change) (err error) {
		d, err = loadDelivery(c.Tx, caller, project, id, "")
		if err != nil || d.Status == Cancelled {
			return err
		}
		if d.Status != Pending {
			return acl.Refuse(acl.Conflict, "this delivery has ended as %s, so there is nothing to cancel", d.Status)
		}
		var u updates
		u.finish(&d, q.now(), Cancelled, cancelledReason)
		c.Record(project, "delivery.cancelled", id, store.Detail{"endpointId": d.EndpointID, "eventId": d.EventID})
		return u.write(c.Tx)
	})
	if err != nil {
		return Delivery{}, err
	}
	return d, d.showAttempts(q.store.Key(), caller)
}
