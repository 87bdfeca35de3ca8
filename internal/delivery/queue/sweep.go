package queue

import (
	"context"
	"database/sql"
	"maps"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/host/wait"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

const (
	// chunk is how many deliveries one transaction rewrites, so that none holds a lock for long.
	chunk = 256
	// eventChunk is smaller, since events may be large.
	eventChunk = 64
	// longestWait bounds when an outbox row can rightly be due, unless --retry-schedule has longer waits.
	longestWait = 24 * time.Hour
)

// runSweeper sweeps at the start, once a minute, and after an endpoint is deleted.
// Every replica does, and it is harmless that they overlap.
func (q *Queue) runSweeper(ctx context.Context) {
	var last time.Time
	every := min(q.options.Retention/4, time.Minute)
	for wait.For(ctx, time.Second) {
		q.recent.dropBefore(q.store.AuditSeq())
		select {
		case <-q.sweepSoon:
		default:
			if q.now().Sub(last).Abs() < every {
				continue
			}
		}
		last = q.now()
		if err := q.sweep(ctx); err != nil && ctx.Err() == nil {
			q.store.Log().Warn("old deliveries could not be cleared away; it will be tried again", "error", err)
		}
	}
}

// sweep goes through each table once, in chunks that begin where the last one ended.
func (q *Queue) sweep(ctx context.Context) error {
	projects := map[string]bool{}
	for e := range q.Endpoints.All() {
		projects[e.Project] = true
	}
	for project := range projects {
		if err := q.sweepPending(ctx, project); err != nil {
			return err
		}
	}
	// Nothing is finished before it is created, so only the ids from before the cutoff need a look.
	cutoff := q.now().Add(-q.options.Retention)
	if err := q.sweepTypes(ctx, cutoff); err != nil {
		return err
	}
	err := q.deleteOld(ctx, "deliveries", "id", chunk, firstID(cutoff), `finished_at BETWEEN 1 AND $1`, cutoff.UnixMilli()-1)
	if err != nil {
		return err
	}
	// The row of an erased event stays, and keeps its id taken.
	err = q.deleteOld(ctx, "events", "ref", eventChunk, firstID(cutoff), `ref < $1 AND NOT erased AND (SELECT 1 FROM deliveries WHERE event_ref = ref LIMIT 1) IS NULL`, firstID(cutoff))
	if err != nil {
		return err
	}
	return q.deleteOld(ctx, "event_summaries", "ref", chunk, firstID(cutoff),
		`ref < $1 AND (SELECT 1 FROM events WHERE events.ref = event_summaries.ref AND NOT events.erased) IS NULL
		AND (NOT erased OR (SELECT 1 FROM deliveries WHERE event_ref = ref LIMIT 1) IS NULL)`, firstID(cutoff))
}

// deleteOld deletes the rows before an id that meet a condition on $1.
func (q *Queue) deleteOld(ctx context.Context, table, id string, limit int, before, condition string, arg any) error {
	var after string
	defer func() {
		if after != "" {
			q.wipes.soon()
		}
	}()
	for {
		ids, err := store.Get(ctx, q.store, func(tx *store.Tx) ([]string, error) {
			tx.ByIndex() // or PostgreSQL, which believes that few rows are old, sorts them all for each chunk
			return db.Strings(tx, `SELECT `+id+` FROM `+table+` WHERE `+condition+
				` AND `+id+` > $2 AND `+id+` < $3 ORDER BY `+id+` LIMIT $4`, arg, db.Stored(after), before, limit)
		})
		if len(ids) == 0 || err != nil {
			return err
		}
		err = q.store.Write(ctx, func(tx *store.Tx) error {
			tx.ByIndex()
			in, args := tx.In(ids, arg)
			_, err := tx.Exec(`DELETE FROM `+table+` WHERE `+condition+` AND `+id+` `+in, args...)
			return err
		})
		if err != nil {
			return err
		}
		after = ids[len(ids)-1]
	}
}

// hasOutboxRow is true of a delivery whose row in the outbox will bring it up by $1, or is rightly parked.
const hasOutboxRow = `(SELECT count(*) FROM outbox WHERE delivery_id = deliveries.id AND outbox.endpoint_id = deliveries.endpoint_id
	AND (due_at <= $1 OR (due_at = ` + parked + ` AND ` + firstAhead + ` IS NOT NULL))
	AND due_at = CAST(due_at AS BIGINT) AND leased IN (true, false))`

// sweepPending looks at every pending delivery of a project. It reads them unchecked and without a
// lock, only to find the few that need a transaction.
func (q *Queue) sweepPending(ctx context.Context, project string) error {
	for after, read := "", chunk; read == chunk; {
		now := q.now()
		horizon := now.Add(2 * max(longestWait, slices.Max(q.options.RetrySchedule))).UnixMilli()
		var suspects []*Delivery
		read = 0
		err := q.store.DB().Direct(ctx).Each(func(rows *sql.Rows) error {
			d, scheduled := new(Delivery), false
			err := rows.Scan(&d.ID, &d.EndpointID, &d.publisher, &d.releasedBy, &d.signAs, db.Time(&d.queuedAt), &scheduled)
			if status, _ := q.verdict(d, now); err != nil || status != Pending || !scheduled {
				suspects = append(suspects, d)
			}
			after, read = d.ID, read+1
			return nil
		}, `SELECT id, endpoint_id, queued_by, released_by, sign_as, queued_at, `+hasOutboxRow+` FROM deliveries
			WHERE project = $2 AND status = 'pending' AND id > $3 ORDER BY id LIMIT $4`, horizon, project, db.Stored(after), chunk)
		if err == nil && len(suspects) > 0 {
			err = q.store.Write(ctx, func(tx *store.Tx) error { return q.repair(tx, suspects, horizon) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// repair ends the deliveries that may wait no longer, and gives the others an outbox row if they lack one.
// One that is damaged gets none, and so must end.
func (q *Queue) repair(tx *store.Tx, suspects []*Delivery, horizon int64) error {
	tx.ByIndex()
	held, damaged, err := lockDeliveries(tx, suspects, tx.ForUpdate())
	if err != nil {
		return err
	}
	var u updates
	now, waiting := q.now(), map[string]*Delivery{}
	for _, d := range damaged {
		q.store.Log().Error("integrity failure", "delivery", d.ID, "error", "its row fails authentication, so it has failed")
		u.failDamaged(tx, d, now)
	}
	for _, d := range held {
		if status, reason := q.verdict(d, now); status != Pending {
			u.finish(d, now, status, reason)
		} else {
			waiting[d.ID] = d
		}
	}
	if len(waiting) > 0 {
		in, args := tx.In(slices.Collect(maps.Keys(waiting)), horizon)
		lost, err := db.Strings(tx, `SELECT id FROM deliveries WHERE `+hasOutboxRow+` = 0 AND id `+in, args...)
		if err != nil {
			return err
		}
		for _, id := range lost {
			u.schedule(waiting[id], q.dueTime(waiting[id]))
		}
	}
	return u.write(tx)
}

// verdict returns how a pending delivery must end and why, or Pending if it may go on waiting.
func (q *Queue) verdict(d *Delivery, now time.Time) (status Status, reason string) {
	e, _ := q.Endpoints.Get(d.EndpointID)
	switch {
	case q.isStopped(d):
		return Cancelled, stoppedReason
	case e != nil && e.Status == endpoint.Deleted:
		return Cancelled, "its endpoint was deleted"
	case now.Sub(d.queuedAt) > q.options.Retention:
		return Failed, "it waited longer than the retention"
	}
	return Pending, ""
}

// lockDeliveries locks the lanes of some deliveries, and reads those again. It returns those that are still pending, and
// those that fail authentication. It leaves out any whose lane it did not get.
func lockDeliveries(tx *store.Tx, unchecked []*Delivery, lock string) (held, damaged []*Delivery, err error) {
	var ids, endpointIDs []string
	for _, d := range unchecked {
		ids = append(ids, d.ID)
		endpointIDs = append(endpointIDs, d.EndpointID)
	}
	slices.Sort(endpointIDs)
	lanes, err := lockLanes(tx, slices.Compact(endpointIDs), lock)
	if err != nil {
		return nil, nil, err
	}
	rows, err := loadDeliveries(tx, ids)
	for _, row := range rows {
		switch d := &row.Value; {
		case lanes[d.EndpointID] == nil:
		case row.Err != nil:
			damaged = append(damaged, d)
		case d.Status == Pending:
			held = append(held, d)
		}
	}
	return held, damaged, err
}
