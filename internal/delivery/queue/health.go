package queue

import (
	"cmp"
	"database/sql"
	"maps"
	"slices"

	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/store"
)

// failedToCount is how many failed deliveries one answer counts, over all of its endpoints.
const failedToCount = 20_000

// AddHealth fills in the Health and the Hold of endpoints, with the same few queries however many they are.
// A tenant's pause is as the replica last read it, so callers catch up first.
func (q *Queue) AddHealth(tx *store.Tx, endpoints ...*endpoint.Endpoint) error {
	if len(endpoints) == 0 {
		return nil
	}
	byID := map[string]*endpoint.Endpoint{}
	for _, e := range endpoints {
		byID[e.ID] = e
	}
	lanes, err := selectLanes(tx, slices.Collect(maps.Keys(byID)), "")
	if err != nil {
		return err
	}
	suspension, err := store.ReadSuspension(tx)
	if err != nil {
		return err
	}
	for _, e := range endpoints {
		l := cmp.Or(lanes[e.ID], newLane(e.ID))
		e.Health = endpoint.Health{ConsecutiveFailures: l.failures, LastSuccessAt: l.lastSuccess, LastFailureAt: l.lastFailure}
		if l.held(q.now()) {
			e.Health.HeldUntil = l.heldUntil
		}
		e.Hold = q.holdOf(e, l, suspension)
		e.Held = e.Hold.Cause != ""
	}
	return addCounts(tx, byID)
}

func (q *Queue) holdOf(e *endpoint.Endpoint, l *lane, suspension store.Suspension) endpoint.Hold {
	switch {
	case suspension.Covers(e.CreatedSerial):
		return endpoint.Hold{Cause: endpoint.StoreSuspended}
	case q.Endpoints.HasPausedTenant(e):
		return endpoint.Hold{Cause: endpoint.TenantPaused, Reason: q.Endpoints.PauseOf(e.Project, e.TenantID).Reason}
	case !l.held(q.now()):
		return endpoint.Hold{}
	case l.throttledUntil.Before(l.heldUntil):
		return endpoint.Hold{Cause: endpoint.ReceiverDown, Until: l.heldUntil}
	}
	return endpoint.Hold{Cause: endpoint.AskedForRest, Until: l.heldUntil}
}

// firstFailed selects up to $1 of an endpoint's failed deliveries, since it last changed tenant.
const firstFailed = `FROM deliveries WHERE endpoint_id = endpoints.id AND status = 'failed'
	AND deliveries.id > endpoints.routed_after ORDER BY deliveries.id LIMIT $1`

// addCounts counts what waits in the outbox, whose rows are far narrower than those of the deliveries.
// Failed ones are counted in their index, and their rows are read only up to the first that a replay would send.
func addCounts(tx *store.Tx, byID map[string]*endpoint.Endpoint) error {
	most := int64(max(failedToCount/len(byID), 1))
	in, args := tx.In(slices.Collect(maps.Keys(byID)), most+1)
	return tx.Each(func(rows *sql.Rows) error {
		var id string
		var waiting, failed int64
		var replayable bool
		if err := rows.Scan(&id, &waiting, &failed, &replayable); err != nil {
			return err
		}
		health := &byID[id].Health
		health.Waiting, health.Failed, health.MoreFailed = waiting, min(failed, most), failed > most
		health.Replayable = replayable || health.MoreFailed
		return nil
	}, `SELECT id, (SELECT count(*) FROM outbox WHERE endpoint_id = endpoints.id),
		(SELECT count(*) FROM (SELECT 1 `+firstFailed+`) AS failed),
		EXISTS (SELECT 1 FROM (SELECT erased, coalesce(nullif(released_by, ''), queued_by) AS sender `+firstFailed+`) AS failed
			WHERE NOT erased AND sender NOT IN (SELECT id FROM stopped_tokens))
		FROM endpoints WHERE id `+in, args...)
}
