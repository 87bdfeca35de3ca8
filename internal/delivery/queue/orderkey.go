package queue

import (
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// position is where an event stands in the order. Events of one sequence were accepted together, and go by ref.
type position struct {
	orderKey string // a keyed hash, since the key is content
	sequence int64
}

// maxSequence is the largest whole number that every JSON parser reads exactly.
const maxSequence int64 = 1<<53 - 1

// nextSequence returns a number above that of every event that has been committed, whatever this replica's clock says.
// It follows the clock where it can, so that it keeps rising after a restore and tells a tenant nothing of others' events.
func nextSequence(tx *store.Tx, now time.Time) (int64, error) {
	last, err := db.Value[int64](tx, `SELECT CAST(sequence AS BIGINT) FROM event_summaries
		WHERE sequence < $1 ORDER BY event_summaries.sequence DESC LIMIT 1`, maxSequence)
	return max(last+1, now.UnixMicro()), err
}

func hashOrderKey(key *seal.Key, project, orderKey string) string {
	return key.Fingerprint("order", project, orderKey)
}

// hashedOrderKey keeps tests and voidkeys' own events, such as the news of a revocation, from waiting behind a producer's.
func (p *publication) hashedOrderKey(key *seal.Key) string {
	switch {
	case p.event.Type == event.TestType:
		return key.Fingerprint("order of a test", p.stored.Project, p.stored.Ref)
	case p.caller.ID == acl.System.ID:
		return key.Fingerprint("order of own events", p.stored.Project, "")
	}
	return hashOrderKey(key, p.stored.Project, p.event.OrderKey())
}

// givePositions gives deliveries the positions of their events. It saves nothing.
func givePositions(tx *store.Tx, all []*Delivery) error {
	byRef, err := summariesOf(tx, all)
	if err != nil {
		return err
	}
	for _, d := range all {
		if s := byRef[d.eventRef]; s != nil && s.orderKey != "" {
			d.position = s.position
		} else if d.position, err = positionByContent(tx, d); err != nil {
			return err
		}
	}
	return nil
}

// positionByContent is for an event of format 1 or 2, which was stored without a position, or one that was erased.
func positionByContent(tx *store.Tx, d *Delivery) (position, error) {
	var orderKey string
	err := events.EachGood(tx, func(ev *event.Stored) { orderKey = ev.OrderKey() }, `WHERE ref = $1`, d.eventRef)
	return position{hashOrderKey(tx.Key, d.project, orderKey), timeOf(d.eventRef).UnixMicro()}, err
}

// positionBacklog gives positions to some of an ordered endpoint's pending deliveries that lack one, and reports whether
// it found any. They were queued before the endpoint was ordered, or have been queued again.
func positionBacklog(tx *store.Tx, endpointID string) (found bool, err error) {
	rows, err := deliveries.Select(tx, `WHERE endpoint_id = $1 AND status = 'pending' AND order_key = ''
		ORDER BY sequence, event_ref LIMIT $2`, endpointID, chunk)
	backlog := seal.Good(rows)
	if len(backlog) == 0 || err != nil {
		return false, err
	}
	if err := givePositions(tx, backlog); err != nil {
		return false, err
	}
	return true, deliveries.SaveAll(tx, backlog)
}
