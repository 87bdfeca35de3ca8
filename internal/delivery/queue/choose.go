package queue

import (
	"fmt"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// unsent is the status of a delivery that has been drawn up, and is not stored yet.
const unsent Status = ""

// selection is what a replay takes from one page.
type selection struct {
	chosen  []*Delivery // oldest first
	leftOut LeftOut
	next    string // where the next page begins, or "" after the last
}

func (s *selection) missed() (count int) {
	for _, d := range s.chosen {
		if d.Status == unsent {
			count++
		}
	}
	return count
}

// choose reads one page, which costs the same however little of it is wanted.
func (r *replayer) choose(tx *store.Tx, e *endpoint.Endpoint, lock string) (*selection, error) {
	tx.ByIndex() // or PostgreSQL may read all deliveries for each page
	page, before := new(selection), firstID(r.began.Add(time.Millisecond))
	if r.includes(MissedKind) {
		return page, r.chooseByEvent(tx, page, e, before, lock)
	}
	return page, r.chooseByDelivery(tx, page, e, before, lock)
}

func (r *replayer) chooseByDelivery(tx *store.Tx, page *selection, e *endpoint.Endpoint, before, lock string) error {
	var parts []string
	among := func(condition string) {
		parts = append(parts, fmt.Sprintf(`SELECT id FROM (SELECT id FROM deliveries
			WHERE endpoint_id = $1 AND %s AND id > $2 AND id < $3 ORDER BY id LIMIT $4) AS oldest`, condition))
	}
	if r.includes(FailedKind) {
		among(`status = 'failed'`)
		parts = append(parts, `SELECT id FROM deliveries WHERE project = $5 AND endpoint_id = $1 AND blocked <> '' AND id > $2 AND id < $3`)
	}
	if r.includes(DeliveredKind) {
		among(`status = 'delivered'`)
	}
	rows, err := deliveries.Select(tx, `WHERE id IN (`+strings.Join(parts, ` UNION ALL `)+`) AND project || '' = $5 ORDER BY id LIMIT $4`+lock,
		e.ID, r.after, before, replayPage, r.project)
	if err != nil {
		return err
	}
	if len(rows) == replayPage {
		page.next = rows[replayPage-1].Value.ID
	}
	rows = reachable(r.caller, rows)
	good := seal.Good(rows)
	page.leftOut.Damaged = len(rows) - len(good)
	for _, d := range good {
		r.considerDelivery(page, e, d)
	}
	return nil
}

// chooseByEvent goes in the order of acceptance, so that missed events keep their places among the others.
func (r *replayer) chooseByEvent(tx *store.Tx, page *selection, e *endpoint.Endpoint, before, lock string) error {
	rows, err := summaries.Select(tx, `WHERE project = $1 AND ref > $2 AND ref < $3 ORDER BY ref LIMIT $4`, r.project, r.after, before, replayPage)
	if err != nil {
		return err
	}
	if len(rows) == replayPage {
		page.next = rows[replayPage-1].Value.ref
	}
	var visible []*EventSummary
	for _, s := range seal.Good(rows) {
		if !r.caller.IsTenant() || s.isFor(r.caller.Tenant) {
			visible = append(visible, s)
		}
	}
	if !r.caller.IsTenant() {
		page.leftOut.Damaged = len(rows) - len(visible)
	}
	existing, err := deliveriesTo(tx, e, visible, lock)
	if err != nil {
		return err
	}
	if err := addSizes(tx, visible); err != nil {
		return err
	}
	for _, s := range visible {
		if d := existing[s.ref]; d != nil {
			r.considerDelivery(page, e, d)
		} else {
			r.considerEvent(page, e, s)
		}
	}
	return nil
}

func (r *replayer) considerDelivery(page *selection, e *endpoint.Endpoint, d *Delivery) {
	wanted := (d.Status == Delivered && r.includes(DeliveredKind)) || ((d.Status == Failed || d.Blocked != "") && r.includes(FailedKind))
	switch {
	case !wanted || (d.Status != Pending && d.queuedAt.After(r.began)):
	case d.ID <= e.RoutedAfter:
		page.leftOut.EarlierTenant++
	case d.Erased:
		page.leftOut.Erased++
	case d.Status == Delivered && isOwn(d.publisher, d.EventType):
		page.leftOut.Own++
	default:
		page.chosen = append(page.chosen, d)
	}
}

func (r *replayer) considerEvent(page *selection, e *endpoint.Endpoint, s *EventSummary) {
	switch {
	case isOwn(s.Actor, s.Type):
		page.leftOut.Own++
	case !e.ServesAny(s.TenantIDs):
		page.leftOut.OtherTenant++
	case !s.matches(e):
		page.leftOut.Unwanted++
	case s.Erased:
		page.leftOut.Erased++
	case !r.retains(s):
		page.leftOut.NotRetained++
	default:
		page.chosen = append(page.chosen, s.deliveryTo(e, r.now(), unsent))
	}
}

// isOwn reports whether an event is a test or an announcement. Those are about one moment, and no part of anyone's data.
func isOwn(publisher, eventType string) bool {
	return publisher == acl.System.ID || eventType == event.TestType
}

// retainedFrom is the first ref that may get a new delivery. It keeps clear of the sweeper, which takes no lane.
func (q *Queue) retainedFrom() string {
	margin := min(q.options.Retention/10, time.Minute)
	return firstID(q.now().Add(margin - q.options.Retention))
}

// retains reports whether an event's content is there, and will stay for a new delivery. The summary must have its size.
func (q *Queue) retains(s *EventSummary) bool { return s.size > 0 && s.ref >= q.retainedFrom() }

// deliveriesTo returns, by ref, the delivery that each of some events has to an endpoint. One that was for an earlier
// tenant does not count while the endpoint is another tenant's, for whom the event may be too.
// Nor does one that is damaged, or the event could never be sent there.
func deliveriesTo(tx *store.Tx, e *endpoint.Endpoint, of []*EventSummary, lock string) (map[string]*Delivery, error) {
	if len(of) == 0 {
		return nil, nil
	}
	// The || keeps the database from going through all of the endpoint's deliveries.
	in, args := tx.In(refsOf(of), e.ID)
	rows, err := deliveries.Select(tx, `WHERE endpoint_id || '' = $1 AND event_ref `+in+` ORDER BY id`+lock, args...)
	byRef := map[string]*Delivery{}
	for _, d := range seal.Good(rows) {
		if e.Tenant() == "" || d.TenantID == e.Tenant() {
			byRef[d.eventRef] = d
		}
	}
	return byRef, err
}
