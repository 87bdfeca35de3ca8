package queue

import (
	"context"
	"strconv"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// ActionErased is the audit record of an erasure. A mirror has no events, and knows of erasures by these records alone.
const ActionErased = "event.erased"

// Erasure is what erasing an event did.
type Erasure struct {
	ID        string `json:"id"`
	Cancelled int    `json:"cancelled"` // deliveries that were waiting
	Delivered int    `json:"delivered"` // deliveries that had arrived, whose receivers may hold a copy
	Warning   string `json:"warning,omitzero"`
}

var errSentMeanwhile = acl.Refuse(acl.Conflict, "the event was queued for another endpoint just now, so nothing was erased; try again")

// Erase cancels an event's waiting deliveries, and removes its content and the replies to it. Its id stays taken for good.
// It does no harm to erase an event again.
func (q *Queue) Erase(ctx context.Context, caller acl.Caller, project, id string) (Erasure, error) {
	e := &eraser{project: project, Erasure: Erasure{ID: id}}
	// The work comes before the store's write lock, so that no revocation waits for it.
	err := q.store.ChangeHolding(ctx, caller, func(tx *store.Tx) (err error) {
		e.ref, err = db.Value[string](tx, `SELECT ref FROM events WHERE project = $1 AND id = $2`+tx.ForUpdate(), project, id)
		if err == nil && e.ref == "" {
			err = errNoEvent(project)
		}
		if err != nil {
			return err
		}
		return e.erase(tx, q.now())
	}, func(c *store.Change) error {
		missed, err := db.Value[int](c.Tx, `SELECT count(*) FROM deliveries WHERE event_ref = $1 AND NOT erased`, e.ref)
		if missed > 0 {
			return errSentMeanwhile
		}
		c.Record(project, ActionErased, id, store.Detail{"ref": e.ref, "cancelled": strconv.Itoa(e.Cancelled)})
		return err
	})
	if err != nil {
		return Erasure{}, err
	}
	q.recent.dropBefore(q.store.AuditSeq())
	if !q.wipes.now(ctx) {
		e.Warning = "SQLite's files may hold encrypted remains of the event a little longer, since the store is large or busy; " +
			`the server goes on removing them, and logs "` + wipedMessage + `"`
	}
	return e.Erasure, nil
}

// EraseAgain repeats the erasure in an audit record, in a store that may have lost it. If the store has lost the event too, it takes the id.
func EraseAgain(c *store.Change, r store.Record) error {
	e := &eraser{project: r.Project, ref: r.Detail["ref"], Erasure: Erasure{ID: r.Subject}}
	holder, err := db.Value[string](c.Tx, `SELECT ref FROM events WHERE project = $1 AND id = $2`+c.ForUpdate(), e.project, e.ID)
	if err != nil {
		return err
	}
	if holder != "" { // which differs if the event was published again after an earlier loss
		e.ref = holder
	}
	return e.erase(c.Tx, c.At.Truncate(time.Millisecond))
}

// EraseAsAudited repeats every erasure in the audit log of a store that was restored or rebuilt, and counts them.
func EraseAsAudited(c *store.Change) (count int, err error) {
	refs := map[string]bool{}
	err = store.EachRecordOf(c.Tx, ActionErased, func(r store.Record) error {
		refs[r.Detail["ref"]] = true
		return EraseAgain(c, r)
	})
	return len(refs), err
}

// eraser erases one event. It reads nothing of the event's row, so it works on a damaged one too.
type eraser struct {
	Erasure
	project, ref string
}

func (e *eraser) erase(tx *store.Tx, now time.Time) error {
	if err := events.Save(tx, &event.Stored{Ref: e.ref, Project: e.project, ID: e.ID, Erased: true}); err != nil {
		return err
	}
	rows, err := summaries.Select(tx, `WHERE ref = $1`, e.ref)
	if err != nil {
		return err
	}
	if good := seal.Good(rows); len(good) > 0 {
		good[0].Erased, good[0].orderKey = true, ""
		err = summaries.Save(tx, good[0])
	} else { // a damaged one would keep its order key
		_, err = tx.Exec(`DELETE FROM event_summaries WHERE ref = $1`, db.Stored(e.ref))
	}
	if err != nil {
		return err
	}
	return e.eraseDeliveries(tx, now)
}

func (e *eraser) eraseDeliveries(tx *store.Tx, now time.Time) error {
	rows, err := selectWithLanes(tx, `event_ref = $1`, e.ref)
	if err != nil {
		return err
	}
	var u updates
	for i := range rows {
		d := &rows[i].Value
		if rows[i].Err != nil || d.readAttempts() != nil {
			// Saving it would make it authentic, and leaving it would keep its replies.
			if _, err := tx.Exec(`DELETE FROM deliveries WHERE id = $1`, db.Stored(d.ID)); err != nil {
				return err
			}
			u.remove(d, now)
			continue
		}
		d.Erased = true
		if err := d.writeAttempts(tx.Key); err != nil {
			return err
		}
		if d.Status == Pending {
			u.finish(d, now, Cancelled, erasedReason)
			e.Cancelled++
		}
		if d.Status == Delivered {
			e.Delivered++
		}
		u.save(d)
	}
	return u.write(tx)
}

// selectWithLanes locks the deliveries that meet a condition, after their lanes, and returns them.
func selectWithLanes(tx *store.Tx, condition string, args ...any) ([]seal.Row[Delivery], error) {
	endpointIDs, err := db.Strings(tx, `SELECT DISTINCT endpoint_id FROM deliveries WHERE `+condition+` ORDER BY endpoint_id`, args...)
	if len(endpointIDs) == 0 || err != nil {
		return nil, err
	}
	if err := holdLanes(tx, endpointIDs...); err != nil {
		return nil, err
	}
	return deliveries.Select(tx, `WHERE `+condition+` ORDER BY id`+tx.ForUpdate(), args...)
}
