package queue

import (
	"cmp"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

// lane is how an endpoint has been doing. Its row is also the lock on the endpoint's deliveries.
type lane struct {
	endpointID string
	width      int64 // attempts at once, over all replicas
	slow       bool

	failures                               int64 // in a row
	downFailures                           int64 // the last of those, that had no reply or a 5xx
	failingSince, lastSuccess, lastFailure time.Time
	heldUntil                              time.Time // no attempt begins before
	throttledUntil                         time.Time // the end of the last rest that the receiver asked for

	spacing  int64 // µs between attempts, as it was at throttledUntil
	nextTurn int64 // in Unix µs
	strain   int64 // from replies of 503
}

func newLane(endpointID string) *lane { return &lane{endpointID: endpointID, width: minWidth} }

const (
	laneColumns = `endpoint_id, concurrency, slow, failures, failing_since, last_success, last_failure, down_failures, held_until, throttled_until,
		spacing, next_turn, strain`
	insertLane = `INSERT INTO lanes (` + laneColumns + `) `
)

func (l *lane) fields() []any {
	return []any{
		&l.endpointID, &l.width, &l.slow, &l.failures, db.Time(&l.failingSince), db.Time(&l.lastSuccess), db.Time(&l.lastFailure),
		&l.downFailures, db.Time(&l.heldUntil), db.Time(&l.throttledUntil), &l.spacing, &l.nextTurn, &l.strain,
	}
}

// selectLanes returns a new lane in place of a row that cannot be read. Lanes are not authenticated.
func selectLanes(tx *store.Tx, endpointIDs []string, lock string) (map[string]*lane, error) {
	lanes := map[string]*lane{}
	in, args := tx.In(endpointIDs)
	tx.Ask(func(row db.Scanner) error {
		l := new(lane)
		if row.Scan(l.fields()...) != nil || l.width < minWidth || l.width > maxWidth {
			l = newLane(l.endpointID)
		}
		lanes[l.endpointID] = l
		return nil
	}, `SELECT `+laneColumns+` FROM lanes WHERE endpoint_id `+in+` ORDER BY endpoint_id`+lock, args...)
	return lanes, tx.Flush()
}

// holdLanes waits for the locks on some endpoints' deliveries.
func holdLanes(tx *store.Tx, endpointIDs ...string) error {
	for some := range slices.Chunk(endpointIDs, chunk) {
		if _, err := selectLanes(tx, some, tx.ForUpdate()); err != nil {
			return err
		}
	}
	return nil
}

// lockLanes returns the lanes that it got with tx.ForUpdate or tx.SkipLocked. One that has no row is
// made, for the next caller to get.
func lockLanes(tx *store.Tx, endpointIDs []string, lock string) (map[string]*lane, error) {
	lanes, err := selectLanes(tx, endpointIDs, lock)
	if err != nil {
		return nil, err
	}
	var absent [][]any
	for _, id := range endpointIDs {
		if lanes[id] == nil {
			absent = append(absent, []any{id, minWidth})
		}
	}
	return lanes, tx.Queue(insertLane+`SELECT CAST($1 AS TEXT), CAST($2 AS BIGINT), false, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0
		WHERE NOT EXISTS (SELECT 1 FROM lanes WHERE endpoint_id = $1) ON CONFLICT DO NOTHING`, absent)
}

func saveLanes(tx *store.Tx, lanes ...*lane) error {
	rows := make([][]any, len(lanes))
	for i, l := range lanes {
		rows[i] = l.fields()
	}
	return tx.Queue(insertLane+`VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13) ON CONFLICT (endpoint_id) DO UPDATE SET
		concurrency = $2, slow = $3, failures = $4, failing_since = $5, last_success = $6, last_failure = $7,
		down_failures = $8, held_until = $9, throttled_until = $10, spacing = $11, next_turn = $12, strain = $13`, rows)
}

func loadLane(tx *store.Tx, endpointID string) (*lane, error) {
	lanes, err := selectLanes(tx, []string{endpointID}, "")
	return cmp.Or(lanes[endpointID], newLane(endpointID)), err
}

// AddLane gives an endpoint a new lane, in place of any that it has.
func AddLane(tx *store.Tx, endpointID string) error { return saveLanes(tx, newLane(endpointID)) }

// ForgetLanesSince drops what is known of the health of endpoints that changed after a serial, in a store whose
// endpoints have been brought up to date. It may be of another address, or another tenant.
func ForgetLanesSince(tx *store.Tx, serial int64) error {
	_, err := tx.Exec(`DELETE FROM lanes WHERE endpoint_id IN (SELECT id FROM endpoints WHERE changed_serial > $1)`, serial)
	return err
}

// Reopen ends an endpoint's streak of failures, and cuts short every wait for a retry. It is for Edit.
func Reopen(c *store.Change, endpointID string) error {
	l, err := loadLane(c.Tx, endpointID)
	if err != nil {
		return err
	}
	l.failures, l.downFailures = 0, 0
	if _, err := c.Exec(`UPDATE outbox SET due_at = $2 WHERE endpoint_id = $1 AND due_at > $2 AND due_at < `+parked+` AND NOT leased`, endpointID, c.At.UnixMilli()); err != nil {
		return err
	}
	return saveLanes(c.Tx, l)
}
