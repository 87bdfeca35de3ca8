package queue

import (
	"bytes"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

// storeEvents stores the events whose ids are free, with their deliveries, and returns their entries for the ledger.
func storeEvents(tx *store.Tx, now time.Time, batch []*publication) (entries []ledger.Request, err error) {
	if len(batch) == 0 {
		return nil, nil
	}
	rows, refs := make([]*event.Stored, len(batch)), make([]string, len(batch))
	for i, p := range batch {
		rows[i], refs[i] = p.stored, p.stored.Ref
	}
	if err := events.InsertAll(tx, rows); err != nil {
		return nil, err
	}
	in, args := tx.In(refs)
	inserted, err := db.Strings(tx, `SELECT ref FROM events WHERE ref `+in, args...)
	if err != nil {
		return nil, err
	}
	sequence, err := nextSequence(tx, now)
	if err != nil {
		return nil, err
	}
	var made []*Delivery
	var accepted []*EventSummary
	for _, p := range batch {
		if !slices.Contains(inserted, p.stored.Ref) {
			if err := p.compareWithFirst(tx); err != nil {
				return nil, err
			}
			continue
		}
		p.receipt = Receipt{ID: p.stored.ID, Deliveries: len(p.audience), Reason: p.unmatched, SnapshotSignature: p.stored.Signature()}
		entries = append(entries, p.entries...)
		at := position{p.hashedOrderKey(tx.Key), sequence}
		accepted = append(accepted, &EventSummary{
			ID: p.stored.ID, Type: p.event.Type, TenantIDs: p.event.TenantIDs(), HubID: p.event.HubID, Actor: p.caller.ID,
			Deliveries: int64(len(p.audience)), Reason: p.unmatched, ref: p.stored.Ref, project: p.stored.Project, position: at,
		})
		for _, e := range p.audience {
			made = append(made, &Delivery{
				ID: newDeliveryID(now, e), EndpointID: e.ID, TenantID: e.Tenant(), EventID: p.stored.ID, EventType: p.event.Type, Status: Pending, CreatedAt: now,
				project: e.Project, eventRef: p.stored.Ref, size: int64(p.stored.Size()), queuedAt: now, publisher: p.caller.ID,
			})
			if e.Ordered {
				made[len(made)-1].position = at
			}
		}
	}
	if err := summaries.InsertAll(tx, accepted); err != nil {
		return nil, err
	}
	return entries, enqueue(tx, now, made)
}

// compareWithFirst answers for an event whose id is taken.
func (p *publication) compareWithFirst(tx *store.Tx) error {
	rows, err := events.Select(tx, `WHERE project = $1 AND id = $2`, p.stored.Project, p.stored.ID)
	if err != nil {
		return err
	}
	if len(rows) == 0 {
		p.refusal = acl.Refuse(acl.Busy, "an earlier event with id %q was just passing its retention; send this one again", p.stored.ID)
		return nil
	}
	first := &rows[0].Value
	p.receipt = Receipt{ID: p.stored.ID, Duplicate: true, Reason: "an event with this id and content was accepted before", SnapshotSignature: first.Signature()}
	switch {
	case rows[0].Err != nil:
		p.refusal = rows[0].Err
	case first.Erased:
		p.refusal = errErased
	case !bytes.Equal(first.Digest, p.stored.Digest):
		p.refusal = acl.Refuse(acl.EventConflict, "an event with id %q was accepted before, with other content; give this one an id of its own", p.stored.ID)
	}
	return nil
}
