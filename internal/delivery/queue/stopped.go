package queue

import (
	"database/sql"

	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

const stoppedReason = "the token that queued it was revoked"

// stoppedToken is a token that was revoked with cascade. Nothing that it queued is sent.
type stoppedToken struct {
	id      string
	changed int64
}

var stoppedTokens = seal.NewTable("stopped_tokens", 1, func(s *stoppedToken) []seal.Column {
	return []seal.Column{seal.Col("id", &s.id), seal.Col("changed_serial", &s.changed)}
})

var stoppedSource = store.Source[stoppedToken]{
	Kind: "stopped token", IDColumn: "id", ID: func(t *stoppedToken) string { return t.id }, Select: stoppedTokens.Select, Patrol: 25,
	Follows: func(_, _ *stoppedToken) error { return nil }, // every version says the same
}

// Backlog is how many deliveries wait in a project.
type Backlog struct {
	Project    string
	Deliveries int
}

// QueuedBy counts the pending deliveries that a token queued.
func QueuedBy(tx *store.Tx, tokenID string) (found []Backlog, err error) {
	err = tx.Each(func(rows *sql.Rows) error {
		var b Backlog
		err := rows.Scan(&b.Project, &b.Deliveries)
		found = append(found, b)
		return err
	}, `SELECT project, count(*) FROM deliveries WHERE queued_by = $1 AND status = 'pending' GROUP BY project ORDER BY project`, tokenID)
	return found, err
}

// IsStopped reports whether Stop was called for a token.
func IsStopped(tx *store.Tx, tokenID string) (bool, error) {
	rows, err := stoppedTokens.Select(tx, `WHERE id = $1`, tokenID)
	return len(rows) > 0, err
}

// Stop keeps all that a token queued from being sent, with one row: any number of deliveries, and
// those that a replica accepts before it hears of the revocation. The first few are marked cancelled
// at once, if that needs no waiting for a lane. The rest are marked when they come due, or by the next sweep.
func Stop(c *store.Change, tokenID string) error {
	if err := stoppedTokens.Save(c.Tx, &stoppedToken{tokenID, c.Serial}); err != nil {
		return err
	}
	rows, err := deliveries.Select(c.Tx, `WHERE queued_by = $1 AND status = 'pending' LIMIT $2`, tokenID, chunk)
	first := seal.Good(rows)
	if len(first) == 0 || err != nil {
		return err
	}
	held, err := lockDeliveries(c.Tx, first, c.SkipLocked())
	if err != nil {
		return err
	}
	var u updates
	for _, d := range held {
		u.finish(d, c.At, Cancelled, stoppedReason)
	}
	return u.write(c.Tx)
}
