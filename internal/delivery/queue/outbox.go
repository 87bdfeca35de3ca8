package queue

import (
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

// While a delivery is leased, the due_at of its outbox row is the end of the lease, which also tells
// one lease from the next. Anyone may have written these rows, so nothing that is read from them fails a transaction.

// longestLease bounds when a lease can rightly end, with room for a replica whose clock is ahead.
const longestLease = 2 * lease

// spareTime is when a replayed delivery is due: at once, but after all else that is due for its endpoint. Its due_at is 0.
var spareTime = time.UnixMilli(0)

const (
	insertOutbox  = `INSERT INTO outbox (delivery_id, endpoint_id, due_at, leased)`
	replaceOutbox = `ON CONFLICT (delivery_id) DO UPDATE SET endpoint_id = excluded.endpoint_id, due_at = excluded.due_at, leased = false`
)

func outboxRow(d *Delivery, due time.Time) []any {
	return []any{d.ID, d.EndpointID, due.UnixMilli(), false}
}

// enqueue saves pending deliveries and makes them due, but for those in flight.
func enqueue(tx *store.Tx, now time.Time, pending []*Delivery) error {
	if err := deliveries.SaveAll(tx, pending); err != nil {
		return err
	}
	return tx.QueueInsert(insertOutbox, replaceOutbox+` WHERE NOT outbox.leased`, outboxRows(pending, now))
}

// enqueueNew is enqueue for deliveries that have just been made.
func enqueueNew(tx *store.Tx, now time.Time, made []*Delivery) error {
	if err := deliveries.InsertNew(tx, made); err != nil {
		return err
	}
	return tx.QueueInsert(insertOutbox, "", outboxRows(made, now))
}

func outboxRows(pending []*Delivery, due time.Time) [][]any {
	rows := make([][]any, len(pending))
	for i, d := range pending {
		rows[i] = outboxRow(d, due)
	}
	return rows
}

// updates collects what a transaction does to deliveries, so that it is written in a few round trips.
type updates struct {
	changed   map[*Delivery]bool
	scheduled [][]any
	removed   []string             // from the outbox
	advanced  map[strand]time.Time // when each lost a delivery
}

func (u *updates) save(d *Delivery) {
	if u.changed == nil {
		u.changed = map[*Delivery]bool{}
	}
	u.changed[d] = true
}

// schedule makes a delivery due at a time, and ends any lease.
func (u *updates) schedule(d *Delivery, due time.Time) {
	u.scheduled = append(u.scheduled, outboxRow(d, due))
}

func (u *updates) finish(d *Delivery, now time.Time, status Status, reason string) {
	if d.Reason == sendingAgain && status != Delivered {
		status, reason = Delivered, "it was delivered before, but sending it again did not succeed"
	}
	d.Status, d.Reason, d.Blocked, d.FinishedAt = status, reason, "", now
	u.remove(d, now)
	d.position = position{}
	u.save(d)
}

// remove takes a delivery out of the outbox, and lets the next of its strand go.
func (u *updates) remove(d *Delivery, now time.Time) {
	u.removed = append(u.removed, d.ID)
	if d.orderKey == "" {
		return
	}
	if u.advanced == nil {
		u.advanced = map[strand]time.Time{}
	}
	u.advanced[d.strand()] = now
}

// failDamaged ends a pending delivery whose row fails authentication. The row keeps its MAC, so it is still
// never sent and still shows the damage, until retention takes it.
func (u *updates) failDamaged(tx *store.Tx, d *Delivery, now time.Time) {
	tx.Later(`UPDATE deliveries SET status = 'failed', finished_at = $2 WHERE id = $1 AND status = 'pending'`, db.Stored(d.ID), now.UnixMilli())
	u.remove(d, now)
}

func (u *updates) write(tx *store.Tx) error {
	if err := deliveries.SaveAll(tx, slices.Collect(maps.Keys(u.changed))); err != nil {
		return err
	}
	if err := wakeStrands(tx, u.advanced); err != nil {
		return err
	}
	if err := tx.QueueInsert(insertOutbox, replaceOutbox, u.scheduled); err != nil || len(u.removed) == 0 {
		return err
	}
	in, args := tx.In(u.removed)
	tx.Later(`DELETE FROM outbox WHERE delivery_id `+in, args...)
	return nil
}

func setDue(tx *store.Tx, ids []string, due time.Time, leased bool) {
	if len(ids) > 0 {
		in, args := tx.In(ids, due.UnixMilli(), leased)
		tx.Later(`UPDATE outbox SET due_at = $1, leased = $2 WHERE delivery_id `+in, args...)
	}
}

// dueTimes returns when each delivery is due or, with leased, when its lease ends. The others are left out.
func dueTimes(tx *store.Tx, leased bool, ids []string) (map[string]time.Time, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	times := make(map[string]time.Time, len(ids))
	in, args := tx.In(ids)
	return times, tx.Each(func(rows *sql.Rows) error {
		var id string
		var due time.Time
		var isLeased bool
		if rows.Scan(&id, db.Time(&due), &isLeased) == nil && isLeased == leased {
			times[id] = due
		}
		return nil
	}, `SELECT delivery_id, due_at, leased FROM outbox WHERE due_at <> `+parked+` AND delivery_id `+in, args...)
}

// endpointsDue returns the endpoints that have a due delivery and are not held. It steps through the index from one
// endpoint to the next, so a backlog costs the same however long it is.
func endpointsDue(tx db.Querier, now time.Time) ([]string, error) {
	return db.Strings(tx, `
		WITH RECURSIVE waiting (id) AS (
			SELECT min(endpoint_id) FROM outbox
			UNION ALL
			SELECT (SELECT min(endpoint_id) FROM outbox WHERE endpoint_id > id) FROM waiting WHERE id IS NOT NULL
		)
		SELECT id FROM waiting WHERE (SELECT min(due_at) FROM outbox WHERE endpoint_id = id) <= $1
		AND NOT EXISTS (SELECT 1 FROM lanes WHERE endpoint_id = id AND held_until > $1 AND held_until <= $2)`, now.UnixMilli(), now.Add(longestHold).UnixMilli())
}

// leasesByEndpoint counts the attempts that all replicas have in flight.
func leasesByEndpoint(tx *store.Tx, now time.Time) (map[string]int64, error) {
	counts := map[string]int64{}
	tx.Ask(func(row db.Scanner) error {
		var id string
		if row.Scan(&id) == nil {
			counts[id]++
		}
		return nil
	}, `SELECT endpoint_id FROM outbox WHERE leased AND due_at > $1 AND due_at <= $2`, now.UnixMilli(), now.Add(longestLease).UnixMilli())
	return counts, tx.Flush()
}

// dueRow is a row of the outbox whose time has come.
type dueRow struct {
	endpointID, deliveryID string
	inOrder                bool // it was found to be first in its strand
}

// firstDue returns the rows that have been due longest, up to a limit for each endpoint. There must be at least one.
func firstDue(tx *store.Tx, now time.Time, lanes []*lane, limits []int64) (due []dueRow, err error) {
	var parts []string
	args, left := []any{now.UnixMilli()}, map[string]int64{}
	for i, l := range lanes {
		args, left[l.endpointID] = append(args, l.endpointID, limits[i]), limits[i]
		for _, when := range []string{`due_at > 0 AND due_at <= $1`, `due_at <= 0`} { // see spareTime
			from := fmt.Sprintf(`outbox WHERE endpoint_id = $%d AND %s AND delivery_id = CAST(delivery_id AS TEXT) ORDER BY due_at`, len(args)-1, when)
			if l.probing(now) {
				from = probesAmong(from, l)
			}
			parts = append(parts, fmt.Sprintf(`SELECT * FROM (SELECT endpoint_id, delivery_id FROM %s LIMIT CAST($%d AS BIGINT)) AS due`, from, len(args)))
		}
	}
	err = tx.Each(func(rows *sql.Rows) error {
		var row dueRow
		if rows.Scan(&row.endpointID, &row.deliveryID) == nil && left[row.endpointID] > 0 {
			left[row.endpointID]--
			due = append(due, row)
		}
		return nil
	}, strings.Join(parts, ` UNION ALL `), args...)
	return due, err
}

// probeChoice is how many due rows a probe is chosen from. It is more than can fail before an endpoint is paused.
const probeChoice = 256

// probesAmong reorders a lane's due rows so that those which have failed least come first, and probes use up no
// delivery's retries. A receiver that seems down gets the newest: if it only refuses some events, that ends the hold.
func probesAmong(dueRows string, l *lane) string {
	order := "ASC"
	if l.down() {
		order = "DESC"
	}
	return fmt.Sprintf(`(SELECT * FROM %s %s LIMIT %d) AS near
		ORDER BY (SELECT failures FROM deliveries WHERE id = near.delivery_id), due_at %[2]s`, dueRows, order, probeChoice)
}
