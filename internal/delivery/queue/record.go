package queue

import (
	"bytes"
	"maps"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// outcome is a leased delivery, and what became of it.
type outcome struct {
	delivery       *Delivery // as it was when leased
	mac            []byte    // of its row then
	place          place
	lease          time.Time
	inOrder        bool      // as in dueRow
	failuresBefore int64     // of its lane, when it was leased
	firstRefused   time.Time // when an attempt at it first had a reply that was no success

	attempt    *Attempt      // nil if none was made
	excused    bool          // its failure counts toward no pause
	retryAfter time.Duration // that the reply asked for
	cancel     string        // why it must never be sent
	giveUp     bool          // its event is damaged, and others may wait for it
	wait       time.Duration // before the next try, if there was no attempt
	blocked    block         // why its snapshot may not be signed
	auditSeq   int64         // the last audit record from before that was asked
}

func (o *outcome) delivered() bool { return o.attempt != nil && o.attempt.OK() }

// record writes attempts and ends their leases. It may be given the same outcomes again, after a
// commit that reported failure.
func (q *Queue) record(tx *store.Tx, lanes map[string]*lane, outcomes []*outcome) error {
	if len(outcomes) == 0 {
		return nil
	}
	var undelivered []string
	for _, o := range outcomes {
		if !o.delivered() {
			undelivered = append(undelivered, o.delivery.ID)
		}
	}
	rows, err := reloadLeased(tx, outcomes)
	if err != nil {
		return err
	}
	leases, err := dueTimes(tx, true, undelivered)
	if err != nil {
		return err
	}
	var u updates
	now, changedLanes := q.now(), map[*lane]bool{}
	for _, o := range outcomes {
		row := rows[o.delivery.ID]
		if row == nil || row.Err != nil {
			continue // the next claim deals with it, when the lease has ended
		}
		d := &row.Value
		if o.attempt != nil {
			added, err := d.add(tx.Key, o.attempt)
			if err != nil {
				return err
			}
			if !added {
				continue
			}
			l := lanes[d.EndpointID]
			o.firstRefused = d.firstRefused()
			l.noteAttempt(o, now, q.options.RetrySchedule[0])
			changedLanes[l] = true
			d.Blocked = ""
			u.save(d)
		}
		// A lease that ran out may have passed to another replica, whose outcome then decides.
		q.settle(&u, d, o, leases[d.ID].Equal(o.lease), now)
	}
	if err := saveLanes(tx, slices.Collect(maps.Keys(changedLanes))...); err != nil {
		return err
	}
	return u.write(tx)
}

// reloadLeased returns the outcomes' deliveries as they are, by id. Few change during an attempt, so their MACs are read first.
func reloadLeased(tx *store.Tx, outcomes []*outcome) (map[string]*seal.Row[Delivery], error) {
	ids, macs := make([]string, len(outcomes)), make(map[string][]byte, len(outcomes))
	for i, o := range outcomes {
		ids[i] = o.delivery.ID
	}
	in, args := tx.In(ids)
	tx.Ask(func(row db.Scanner) error {
		var id string
		var mac []byte
		if row.Scan(&id, &mac) == nil {
			macs[id] = mac
		}
		return nil
	}, `SELECT id, mac FROM deliveries WHERE id `+in, args...)
	if err := tx.Flush(); err != nil {
		return nil, err
	}
	rows := make(map[string]*seal.Row[Delivery], len(outcomes))
	for _, o := range outcomes {
		if !bytes.Equal(macs[o.delivery.ID], o.mac) {
			return loadDeliveries(tx, ids)
		}
		rows[o.delivery.ID] = &seal.Row[Delivery]{Value: *o.delivery}
	}
	return rows, nil
}

// settle finishes a delivery, or says when it is due again.
func (q *Queue) settle(u *updates, d *Delivery, o *outcome, holdsLease bool, now time.Time) {
	switch {
	case o.delivered():
		u.finish(d, now, Delivered, "") // even if it was cancelled meanwhile: it did arrive
	case d.Status != Pending:
	case o.cancel != "":
		u.finish(d, now, Cancelled, o.cancel)
	case !holdsLease:
	case o.giveUp:
		u.finish(d, now, Failed, "its event is damaged")
	case o.blocked != "":
		q.settleBlocked(u, d, o, now)
	case o.attempt == nil:
		u.schedule(d, now.Add(o.wait))
	default:
		d.failures++
		if e, _ := q.Endpoints.Get(d.EndpointID); d.once || d.failures > e.RetryLimit {
			u.finish(d, now, Failed, "no retries are left")
		} else {
			u.schedule(d, now.Add(q.retryWait(d)))
		}
	}
}

// dueTime works out when a pending delivery is due from its own row, for when its outbox row is lost.
func (q *Queue) dueTime(d *Delivery) time.Time {
	if d.failures == 0 || d.readAttempts() != nil {
		return q.now()
	}
	last := d.Attempts[len(d.Attempts)-1]
	return last.At.Add(time.Duration(last.DurationMS)*time.Millisecond + q.retryWait(d))
}
