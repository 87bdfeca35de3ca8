package queue

import (
	"context"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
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
		err = r.store.Write(ctx, func(tx *store.Tx) (err error) {
			if err := holdLanes(tx, r.endpointID); err != nil {
				return err
			}
			released, err = tx.Exec(`UPDATE outbox SET due_at = $3 WHERE delivery_id IN (
				SELECT delivery_id FROM outbox WHERE endpoint_id = $1 AND due_at = $2 AND NOT leased LIMIT $4)`,
				r.endpointID, r.gatheredUntil().UnixMilli(), spareTime.UnixMilli(), parkAhead)
			return err
		})
	}
	if err != nil {
		return err
	}
	return r.hurryAwaited(ctx)
}

// hurryAwaited is hurryStrands for the live events that were parked while the pages were gathered.
func (r *replayer) hurryAwaited(ctx context.Context) error {
	awaited, err := db.Strings(r.store.DB().Direct(ctx), `SELECT DISTINCT `+firstAhead+` FROM deliveries
		WHERE endpoint_id = $1 AND status = 'pending' AND id >= $2 AND event_ref || '' >= $2`, r.endpointID, firstID(r.began))
	if err != nil {
		return err
	}
	for some := range slices.Chunk(awaited, chunk) {
		err := r.store.Write(ctx, func(tx *store.Tx) error {
			if err := holdLanes(tx, r.endpointID); err != nil {
				return err
			}
			in, args := tx.In(some, r.now().UnixMilli())
			_, err := tx.Exec(`UPDATE outbox SET due_at = $1 WHERE due_at = 0 AND delivery_id `+in, args...)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
