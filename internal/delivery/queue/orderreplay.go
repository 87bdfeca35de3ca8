package queue

import (
	"context"
	"time"

	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/store"
)

// A replay goes through its pages by id, and ids follow the replicas' clocks, so a later page may hold an earlier version.
// An ordered endpoint's pages are therefore gathered, and none is sent until the last has been queued.

// longestGathering is when gathered pages are sent all the same, if their replay was given up.
const longestGathering = 10 * time.Minute

// gatheredUntil is when the gathered pages are due, which also tells them from all else that waits.
func (r *replayer) gatheredUntil() time.Time { return r.began.Add(longestGathering) }

// dueTimeOf returns when the deliveries of a page are due.
func (r *replayer) dueTimeOf(page *selection, e *endpoint.Endpoint) time.Time {
	if e.Ordered && page.next != "" {
		return r.gatheredUntil()
	}
	return spareTime
}

// releaseGathered makes the gathered pages due, a few rows at a time.
func (r *replayer) releaseGathered(ctx context.Context) (err error) {
	if r.DryRun || !r.isOrdered(r.endpointID) {
		return nil
	}
	for released := int64(parkAhead); released == parkAhead && err == nil; {
		err = r.store.Write(ctx, func(tx *store.Tx) error {
			_, err := selectLanes(tx, []string{r.endpointID}, tx.ForUpdate())
			if err != nil {
				return err
			}
			released, err = tx.Exec(`UPDATE outbox SET due_at = $3 WHERE delivery_id IN (
				SELECT delivery_id FROM outbox WHERE endpoint_id = $1 AND due_at = $2 AND NOT leased LIMIT $4)`,
				r.endpointID, r.gatheredUntil().UnixMilli(), spareTime.UnixMilli(), parkAhead)
			return err
		})
	}
	return err
}
