package queue

import (
	"database/sql"
	"slices"
	"strconv"
	"time"

	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

// An ordered endpoint's pending deliveries form a strand for each order key, and only the first of a strand is sent.
// Whoever queues a delivery makes it due as usual. The dispatcher parks one that is not first: its outbox row is then
// never due, and so costs nothing. Whoever ends a delivery wakes the first of its strand. Both hold the lane, so no waking
// is lost. The order is read from the deliveries' own rows, so an outbox that is rebuilt or altered cannot change it.

// strand names the deliveries that go one at a time.
type strand struct{ endpointID, orderKey string }

func (d *Delivery) strand() strand { return strand{d.EndpointID, d.orderKey} }

const (
	// parked is the due_at of a delivery that waits for another: the end of the year 9999.
	parked = `253402300799000`
	// parkAhead is how many due rows are looked at once one has had to be parked, so that a long strand is soon out of the way.
	parkAhead = 1000

	// firstAhead is the id of the first in the strand of a row of deliveries, or null if that is the row itself.
	firstAhead = `(SELECT ahead.id FROM deliveries AS ahead WHERE ahead.status = 'pending' AND ahead.endpoint_id = deliveries.endpoint_id
		AND ahead.order_key = deliveries.order_key AND deliveries.order_key <> ''
		AND (ahead.sequence, ahead.event_ref) < (deliveries.sequence, deliveries.event_ref)
		ORDER BY ahead.sequence, ahead.event_ref LIMIT 1)`
)

func (q *Queue) isOrdered(endpointID string) bool {
	e, _ := q.Endpoints.Get(endpointID)
	return e != nil && e.Ordered
}

// keepOrder returns the due rows that may be sent as far as the order goes, and puts the others off.
// An endpoint that lost rows in this way is to be asked again, since it may have more that are due.
func (q *Queue) keepOrder(tx *store.Tx, now time.Time, due []dueRow) (ready []dueRow, askAgain []string, err error) {
	ordered := map[string][]string{}
	for _, row := range due {
		if q.isOrdered(row.endpointID) {
			ordered[row.endpointID] = append(ordered[row.endpointID], row.deliveryID)
		}
	}
	first := map[string][]string{}
	for endpointID, ids := range ordered {
		first[endpointID], err = firstInStrands(tx, now, endpointID, ids)
		if err != nil {
			return nil, nil, err
		}
		if len(first[endpointID]) < len(ids) {
			askAgain = append(askAgain, endpointID)
		}
	}
	for _, row := range due {
		row.inOrder = slices.Contains(first[row.endpointID], row.deliveryID)
		if row.inOrder || ordered[row.endpointID] == nil {
			ready = append(ready, row)
		}
	}
	return ready, askAgain, nil
}

// firstInStrands is keepOrder for some due deliveries of one ordered endpoint.
func firstInStrands(tx *store.Tx, now time.Time, endpointID string, ids []string) (first []string, err error) {
	if found, err := positionBacklog(tx, endpointID); found || err != nil {
		return nil, err // any of the backlog may come first
	}
	standings, err := readStandings(tx, ids)
	if err != nil {
		return nil, err
	}
	busy, err := keysInFlight(tx, now, endpointID)
	if err != nil {
		return nil, err
	}
	// This replica may not have heard yet that the order was turned off. What it parked after Unpark would stay parked.
	stillOrdered, err := db.Value[int](tx, `SELECT count(*) FROM endpoints WHERE id = $1 AND ordered`, endpointID)
	if err != nil {
		return nil, err
	}
	var behind, early []string
	for _, id := range ids {
		switch t := standings[id]; {
		case t.waitsFor != "" && stillOrdered > 0:
			behind = append(behind, id)
		case t.waitsFor != "":
			early = append(early, id)
		case t.orderKey != "" && slices.Contains(busy, t.orderKey):
			early = append(early, id) // it was queued again while a later one was being sent
		default:
			first = append(first, id)
		}
	}
	setDue(tx, early, now.Add(pollEvery), false)
	return first, park(tx, now, endpointID, behind)
}

// standing is where a delivery stands in its strand.
type standing struct{ orderKey, waitsFor string }

// readStandings returns the standings of those deliveries that are pending, by id.
func readStandings(tx *store.Tx, ids []string) (map[string]standing, error) {
	standings := map[string]standing{}
	in, args := tx.In(ids)
	return standings, tx.Each(func(rows *sql.Rows) error {
		var id string
		var status Status
		var t standing
		if rows.Scan(&id, &status, &t.orderKey, &t.waitsFor) == nil && status == Pending {
			standings[id] = t
		}
		return nil
	}, `SELECT id, status, order_key, coalesce(`+firstAhead+`, '') FROM deliveries WHERE id `+in, args...)
}

// keysInFlight returns the order keys of an endpoint's leased deliveries.
func keysInFlight(tx *store.Tx, now time.Time, endpointID string) ([]string, error) {
	return db.Strings(tx, `SELECT (SELECT order_key FROM deliveries WHERE id = delivery_id AND deliveries.endpoint_id = $3)
		FROM outbox WHERE leased AND due_at > $1 AND due_at <= $2`, now.UnixMilli(), now.Add(longestLease).UnixMilli(), endpointID)
}

// park parks some deliveries, and those of the endpoint's next due ones that are not first either.
func park(tx *store.Tx, now time.Time, endpointID string, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	if err := hurryStrands(tx, now, endpointID); err != nil {
		return err
	}
	const update = `UPDATE outbox SET due_at = ` + parked + `, leased = false WHERE delivery_id `
	in, args := tx.In(ids)
	if _, err := tx.Exec(update+in, args...); err != nil {
		return err
	}
	_, err := tx.Exec(update+`IN (SELECT delivery_id
		FROM (SELECT delivery_id FROM outbox WHERE endpoint_id = $1 AND due_at <= $2 ORDER BY due_at LIMIT $3) AS due
		WHERE (SELECT `+firstAhead+` FROM deliveries WHERE deliveries.id = due.delivery_id) IS NOT NULL)`, endpointID, now.UnixMilli(), parkAhead)
	return err
}

// hurryStrands brings forward the replayed deliveries that live ones wait for, so that those do not wait for the whole replay.
func hurryStrands(tx *store.Tx, now time.Time, endpointID string) error {
	_, err := tx.Exec(`UPDATE outbox SET due_at = $2 WHERE due_at = 0 AND delivery_id IN (
		SELECT (SELECT `+firstAhead+` FROM deliveries WHERE deliveries.id = live.delivery_id)
		FROM (SELECT delivery_id FROM outbox WHERE endpoint_id = $1 AND due_at > 0 AND due_at <= $2 ORDER BY due_at LIMIT $3) AS live)`,
		endpointID, now.UnixMilli(), parkAhead)
	return err
}

// wakeStrands makes the first delivery of each strand due at its time, if it is parked.
func wakeStrands(tx *store.Tx, at map[strand]time.Time) error {
	var rows [][]any
	for s, due := range at {
		rows = append(rows, []any{s.endpointID, s.orderKey, strconv.FormatInt(due.UnixMilli(), 10)})
	}
	return tx.QueueInsert(`WITH woken (endpoint_id, order_key, due) AS (`, `)
		UPDATE outbox SET due_at = (SELECT min(CAST(due AS BIGINT)) FROM woken) WHERE due_at = `+parked+` AND delivery_id IN (
			SELECT (SELECT id FROM deliveries WHERE status = 'pending' AND endpoint_id = woken.endpoint_id AND order_key = woken.order_key
				ORDER BY sequence, event_ref LIMIT 1) FROM woken)`, rows)
}

// Unpark makes due all that waits for its turn at an endpoint which is ceasing to be ordered. It is for Edit.
func Unpark(c *store.Change, endpointID string) error {
	_, err := c.Exec(`UPDATE outbox SET due_at = $2 WHERE endpoint_id = $1 AND due_at = `+parked, endpointID, c.At.UnixMilli())
	return err
}

// showWaits fills in WaitsFor.
func (q *Queue) showWaits(tx *store.Tx, all []*Delivery) error {
	var ids []string
	for _, d := range all {
		if d.orderKey != "" && q.isOrdered(d.EndpointID) {
			ids = append(ids, d.ID)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	standings, err := readStandings(tx, ids)
	for _, d := range all {
		d.WaitsFor = standings[d.ID].waitsFor
	}
	return err
}
