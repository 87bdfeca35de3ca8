package queue

import (
	"cmp"
	"database/sql"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

const stoppedReason = "the token that it was sent for was revoked with a cascade"

// stoppedToken is a token that was revoked with cascade. Nothing that it published is sent, unless an admin releases it.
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

// isStopped reports whether a cascade has reached a delivery's publisher, or an admin on whose word it is sent.
// A row that is altered counts too, since a forged one only stops.
func (q *Queue) isStopped(d *Delivery) bool {
	stopped := func(id string) bool { return id != "" && q.stopped.Get(id) != nil }
	return stopped(cmp.Or(d.releasedBy, d.publisher)) || stopped(d.signAs)
}

// publishedBy selects the pending deliveries that a cascade on $1 cancels.
const publishedBy = `WHERE queued_by = $1 AND status = 'pending' AND released_by = ''`

// Backlog is how many deliveries wait in a project.
type Backlog struct {
	Project    string
	Deliveries int
}

// BacklogsOf counts the pending deliveries of the events that a token published.
func BacklogsOf(tx *store.Tx, tokenID string) (found []Backlog, err error) {
	err = tx.Each(func(rows *sql.Rows) error {
		var b Backlog
		err := rows.Scan(&b.Project, &b.Deliveries)
		found = append(found, b)
		return err
	}, `SELECT project, count(*) FROM deliveries `+publishedBy+` GROUP BY project ORDER BY project`, tokenID)
	return found, err
}

// IsStopped reports whether Stop was called for a token.
func IsStopped(tx *store.Tx, tokenID string) (bool, error) {
	rows, err := stoppedTokens.Select(tx, `WHERE id = $1`, tokenID)
	return len(rows) > 0, err
}

// RefuseStopped refuses a person who has signed in again after a cascade, since that stops an actor's deliveries for good.
func RefuseStopped(tx *store.Tx, caller acl.Caller) error {
	if !caller.IsPerson() {
		return nil
	}
	stopped, err := IsStopped(tx, caller.ID)
	if stopped {
		return acl.Refuse(acl.MissingScope, "a cascade has stopped all deliveries in your name, so this one would never be sent; use a token for it")
	}
	return err
}

// Stop keeps all that a token published from being sent, with one row: any number of deliveries, and
// those that a replica accepts before it hears of the revocation. The first few are marked cancelled
// at once, if that needs no waiting for a lane. The rest are marked when they come due, or by the next sweep.
func Stop(c *store.Change, tokenID string) error {
	if err := stoppedTokens.Save(c.Tx, &stoppedToken{tokenID, c.Serial}); err != nil {
		return err
	}
	rows, err := deliveries.Select(c.Tx, publishedBy+` LIMIT $2`, tokenID, chunk)
	first := seal.Good(rows)
	if len(first) == 0 || err != nil {
		return err
	}
	held, _, err := lockDeliveries(c.Tx, first, c.SkipLocked())
	if err != nil {
		return err
	}
	var u updates
	for _, d := range held {
		u.finish(d, c.At, Cancelled, stoppedReason)
	}
	return u.write(c.Tx)
}
