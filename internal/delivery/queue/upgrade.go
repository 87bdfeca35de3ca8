package queue

import (
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// Upgrade mends what formats 1 and 2 left in a store or a backup. It does no harm to run it again.
func Upgrade(c *store.Change) error {
	if err := forgetEarlierTenants(c.Tx); err != nil {
		return err
	}
	if err := addSummaries(c.Tx); err != nil {
		return err
	}
	if err := addTenants(c); err != nil {
		return err
	}
	if err := noteAllTypes(c.Tx); err != nil {
		return err
	}
	return returnToPublishers(c.Tx)
}

// eachPage hands fn the authentic rows of a table, a page at a time. The clause takes the last key, and the size of a page.
func eachPage[T any](tx *store.Tx, table *seal.Table[T], key func(*T) string, size int, clause string, fn func([]*T) error) error {
	for after := ""; ; {
		rows, err := table.Select(tx, clause, db.Stored(after), size)
		if err != nil {
			return err
		}
		if err := fn(seal.Good(rows)); err != nil || len(rows) < size {
			return err
		}
		after = key(&rows[size-1].Value)
	}
}

func deliveryID(d *Delivery) string { return d.ID }

// returnToPublishers mends the deliveries that name whoever sent them again, in place of their event's publisher.
func returnToPublishers(tx *store.Tx) error {
	const misnamed = `WHERE id > $1 AND queued_by <> (SELECT actor FROM event_summaries WHERE ref = event_ref AND additions = '') ORDER BY id LIMIT $2`
	return eachPage(tx, deliveries, deliveryID, chunk, misnamed, func(resent []*Delivery) error {
		byRef, err := summariesOf(tx, resent)
		if err != nil {
			return err
		}
		for _, d := range resent {
			if s := byRef[d.eventRef]; s != nil {
				d.publisher = s.Actor
			}
		}
		return deliveries.SaveAll(tx, resent)
	})
}

// noteAllTypes is noteTypes for the events of an earlier format.
func noteAllTypes(tx *store.Tx) error {
	ref := func(s *EventSummary) string { return s.ref }
	return eachPage(tx, summaries, ref, 16*chunk, `WHERE ref > $1 ORDER BY ref LIMIT $2`, func(page []*EventSummary) error {
		return noteTypes(tx, page)
	})
}

func addSummaries(tx *store.Tx) error {
	for after := ""; ; {
		refs, err := db.Strings(tx, `SELECT ref FROM events WHERE ref > $1
			AND NOT EXISTS (SELECT 1 FROM event_summaries WHERE event_summaries.ref = events.ref) ORDER BY ref LIMIT $2`, db.Stored(after), chunk)
		if len(refs) == 0 || err != nil {
			return err
		}
		if err := summarise(tx, refs); err != nil || len(refs) < chunk {
			return err
		}
		after = refs[len(refs)-1]
	}
}

// summarise writes the summaries of events that have deliveries. Of the others, format 1 kept only a digest.
// The publisher is whoever queued a delivery as it was made. If all have been sent again, the nearest that is known is who did that.
func summarise(tx *store.Tx, refs []string) error {
	in, args := tx.In(refs)
	byRef := map[string]*EventSummary{}
	err := deliveries.EachGood(tx, func(d *Delivery) {
		s := byRef[d.eventRef]
		if s == nil {
			s = &EventSummary{ID: d.EventID, Type: d.EventType, Actor: d.publisher, ref: d.eventRef, project: d.project, size: d.size}
			byRef[d.eventRef] = s
		}
		s.Deliveries++
		if d.queuedAt.Equal(d.CreatedAt) {
			s.Actor = d.publisher
		}
	}, `WHERE event_ref `+in, args...)
	if err != nil {
		return err
	}
	var made []*EventSummary
	err = events.EachGood(tx, func(ev *event.Stored) {
		s := byRef[ev.Ref]
		tenant, hub, err := ev.Route()
		if s == nil || err != nil {
			return
		}
		s.TenantIDs, s.HubID = ev.Tenants, hub
		if tenant != "" {
			s.TenantIDs = []string{tenant}
		}
		made = append(made, s)
	}, `WHERE ref `+in, args...)
	if err != nil {
		return err
	}
	return summaries.InsertAll(tx, made)
}

// forgetEarlierTenants clears what the lane of a tenant's endpoint learnt before the first delivery to that tenant,
// since the tenant is shown it. Format 1 kept a lane when its endpoint changed hands.
func forgetEarlierTenants(tx *store.Tx) error {
	for learntAt, reset := range map[string]string{
		"last_success":  "last_success = 0",
		"last_failure":  "last_failure = 0",
		"failing_since": "failures = 0, down_failures = 0",
	} {
		_, err := tx.Exec(`UPDATE lanes SET ` + reset + ` WHERE EXISTS (
			SELECT 1 FROM endpoints WHERE id = lanes.endpoint_id AND tenant_id NOT IN ('', '*') AND NOT EXISTS (
				SELECT 1 FROM deliveries WHERE deliveries.endpoint_id = endpoints.id
				AND deliveries.id > routed_after AND deliveries.created_at <= lanes.` + learntAt + `))`)
		if err != nil {
			return err
		}
	}
	return nil
}
