package queue

import (
	"context"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store"
)

const (
	cancelledByTenant   = "it was cancelled by hand"
	cancelledByOperator = "it was cancelled by an operator"
)

var errOperatorCancelled = acl.Refuse(acl.MissingScope, "an operator cancelled this delivery, so only an operator can send it again; ask one")

// withheldFrom reports whether the caller is a tenant, and the delivery one that an operator has cancelled.
func (d *Delivery) withheldFrom(caller acl.Caller) bool {
	return caller.IsTenant() && d.Status == Cancelled && d.Reason == cancelledByOperator
}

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
		reason := cancelledByOperator
		if caller.IsTenant() {
			reason = cancelledByTenant
		}
		var u updates
		u.finish(&d, q.now(), Cancelled, reason)
		c.Record(project, "delivery.cancelled", id, store.Detail{"endpointId": d.EndpointID, "eventId": d.EventID})
		return u.write(c.Tx)
	})
	if err != nil {
		return Delivery{}, err
	}
	return d, d.showAttempts(q.store.Key(), caller)
}
