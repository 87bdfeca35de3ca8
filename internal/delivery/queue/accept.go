package queue

import (
	"slices"
	"time"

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
	inserted, err := insertEvents(tx, batch)
	if err != nil {
		return nil, err
	}
	sequence, err := nextSequence(tx, now)
	if err != nil {
		return nil, err
	}
	var made []*Delivery
	var accepted []*EventSummary
	var taken []*publication
	for _, p := range batch {
		if !slices.Contains(inserted, p.stored.Ref) {
			taken = append(taken, p)
			continue
		}
		p.receipt = Receipt{
			ID: p.stored.ID, Deliveries: len(p.audience), Reason: p.unmatched, UnmatchedTenantIDs: unmatchedAmong(p.event.Tenants, p.audience),
			SnapshotSignature: p.stored.Signature(),
		}
		entries = append(entries, p.entries...)
		s := &EventSummary{
			ID: p.stored.ID, Type: p.event.Type, TenantIDs: p.event.TenantIDs(), HubID: p.event.HubID, Actor: p.caller.ID,
			Deliveries: int64(len(p.audience)), Reason: p.unmatched, ref: p.stored.Ref, project: p.stored.Project,
			size: int64(p.stored.Size()), position: position{p.hashedOrderKey(tx.Key), sequence},
		}
		accepted = append(accepted, s)
		for _, e := range p.audience {
			made = append(made, s.deliveryTo(e, now, Pending))
		}
	}
	if err := summaries.InsertNew(tx, accepted); err != nil {
		return nil, err
	}
	// These come after the summaries, since the first event with an id may be in the same batch.
	for _, p := range taken {
		if err := p.publishAgain(tx, now); err != nil {
			return nil, err
		}
		if p.widened != nil {
			accepted = append(accepted, p.widened)
		}
	}
	if err := noteTypes(tx, accepted); err != nil {
		return nil, err
	}
	return entries, enqueueNew(tx, now, made)
}

// insertEvents returns the refs of those events whose ids were free.
func insertEvents(tx *store.Tx, batch []*publication) ([]string, error) {
	rows, refs := make([]*event.Stored, len(batch)), make([]string, len(batch))
	for i, p := range batch {
		rows[i], refs[i] = p.stored, p.stored.Ref
	}
	var inserted int64
	if err := tx.Counted(&inserted, func() error { return events.InsertAll(tx, rows) }); err != nil {
		return nil, err
	}
	if err := tx.Flush(); err != nil || inserted == int64(len(rows)) {
		return refs, err
	}
	in, args := tx.In(refs)
	return db.Strings(tx, `SELECT ref FROM events WHERE ref `+in, args...)
}
