package queue

import (
	"time"

	"github.com/voidkeys/voidkeys/internal/store"
)

const (
	// lease is how long a delivery belongs to one replica. After a crash it is due again this much later.
	lease = 18 * time.Second
	// leastBatch is how many deliveries an endpoint gets at a time while others wait too. Its rows lie
	// together in the indexes, so a batch writes fewer pages than one delivery for each endpoint would.
	leastBatch = 16
	// damagedWait is how long a delivery waits when a row that it needs fails authentication, since that may be mended.
	// One for an ordered endpoint fails instead, if the row is its own or its event's: it would hold up its strand.
	damagedWait = 30 * time.Second
)

// claim is what one transaction got to send.
type claim struct {
	leased   []*outcome
	refused  map[string]int64 // the endpoints that got nothing for want of room, with the size of their next delivery if it is known
	askAgain []string         // ordered endpoints that got less than they might have
}

// claim leases the due deliveries of endpoints whose lanes are held, as far as there is room.
func (d *dispatcher) claim(tx *store.Tx, lanes map[string]*lane, picked []*candidate) (claim, error) {
	now := d.now()
	due, err := d.dueRows(tx, now, lanes, picked)
	if len(due) == 0 || err != nil {
		return claim{}, err
	}
	due, askAgain, err := d.keepOrder(tx, now, due)
	if len(due) == 0 || err != nil {
		return claim{askAgain: askAgain}, err
	}
	got, room := claim{refused: map[string]int64{}, askAgain: askAgain}, d.room.clone()
	due, unserved := due[:min(len(due), maxDeliveries)], due[min(len(due), maxDeliveries):]
	ids := make([]string, len(due))
	for i, row := range due {
		ids[i] = row.deliveryID
	}
	rows, err := loadDeliveries(tx, ids)
	if err != nil {
		return claim{}, err
	}
	var repairs updates
	var leased, damaged []string
	for _, due := range due {
		row, l := rows[due.deliveryID], lanes[due.endpointID]
		_, full := got.refused[due.endpointID]
		switch {
		case row != nil && row.Err != nil:
			d.store.Log().Error("integrity failure", "delivery", due.deliveryID, "error", row.Err)
			if due.inOrder {
				repairs.failDamaged(tx, &row.Value, now)
			} else {
				damaged = append(damaged, due.deliveryID)
			}
		case row == nil || row.Value.Status != Pending:
			repairs.removed = append(repairs.removed, due.deliveryID)
		case row.Value.EndpointID != due.endpointID:
			repairs.schedule(&row.Value, d.dueTime(&row.Value))
		case full || d.inFlight[due.deliveryID]:
		default:
			p := placeFor(d.line[due.endpointID].Endpoint, l, row.Value.size)
			if !room.admits(p, l.width) {
				got.refused[due.endpointID] = row.Value.size
				continue
			}
			room.take(p)
			leased = append(leased, due.deliveryID)
			got.leased = append(got.leased, &outcome{delivery: &row.Value, mac: row.MAC, place: p, inOrder: due.inOrder, lease: now.Add(lease), failuresBefore: l.failures})
		}
	}
	for _, row := range unserved {
		got.refused[row.endpointID] = 0
	}
	for _, o := range got.leased {
		delete(got.refused, o.delivery.EndpointID)
	}
	if err := repairs.write(tx); err != nil {
		return claim{}, err
	}
	setDue(tx, damaged, now.Add(damagedWait), false)
	setDue(tx, leased, now.Add(lease), true)
	return got, takeTurns(tx, now, lanes, got.leased)
}

// dueRows reads as many due rows for each endpoint as its lane has width to spare. One that has
// failed too often gets none, and is handed over to be paused.
func (d *dispatcher) dueRows(tx *store.Tx, now time.Time, lanes map[string]*lane, picked []*candidate) ([]dueRow, error) {
	if len(picked) == 0 {
		return nil, nil
	}
	leases, err := leasesByEndpoint(tx, now)
	if err != nil {
		return nil, err
	}
	var open []*lane
	var limits []int64
	for _, c := range picked {
		l := lanes[c.ID]
		spare := min(l.allowed(now)-leases[c.ID], l.turns(now))
		if l.mustPause(d.options.PauseGrace) {
			trySend(d.toPause, c.Endpoint)
		} else if spare > 0 {
			open = append(open, l)
			limits = append(limits, min(spare, max(leastBatch, int64(maxDeliveries/len(picked)))))
		}
	}
	if len(open) == 0 {
		return nil, nil
	}
	return firstDue(tx, now, open, limits)
}
