package queue

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// loadedEvent is an event that is ready to be sent. It is not changed in place.
type loadedEvent struct {
	*event.Stored
	tenantID, hubID string
	err             error
}

// tenantFor returns the endpoint's own tenant if that is on the event's list.
func (ev *loadedEvent) tenantFor(e *endpoint.Endpoint) string {
	if _, listed := slices.BinarySearch(ev.Tenants, e.TenantID); listed {
		return e.TenantID
	}
	return ""
}

// mayGoTo is the last check that no tenant gets another's event. It catches one that was routed just before its
// endpoint changed hands. The hub only chooses endpoints, so a change to it strands nothing.
func (ev *loadedEvent) mayGoTo(e *endpoint.Endpoint, d *Delivery) bool {
	switch {
	case d.TenantID != "" && !e.ServesTenant(d.TenantID):
		return false
	case len(ev.Tenants) > 0:
		return e.TenantID != "" && e.ServesTenant(ev.tenantFor(e))
	case event.AboutAKey(d.EventType) && ev.tenantID == "" && ev.hubID == "":
		return true
	}
	return e.ServesTenant(ev.tenantID)
}

// loadEvents returns the deliveries' events by ref, and catches up with the store. So an erasure, a pause,
// a new secret or a stopped token counts from its commit, on whichever replica.
func (q *Queue) loadEvents(ctx context.Context, leased []*outcome) (map[string]*loadedEvent, error) {
	before := q.store.AuditSeq()
	loaded, err := q.readEvents(ctx, leased)
	if err == nil {
		err = q.store.CatchUp(ctx)
	}
	if err != nil || q.store.AuditSeq() == before {
		return loaded, err
	}
	return q.readEvents(ctx, leased)
}

func (q *Queue) readEvents(ctx context.Context, leased []*outcome) (map[string]*loadedEvent, error) {
	q.recent.dropBefore(q.store.AuditSeq())
	loaded := map[string]*loadedEvent{}
	var missing []string
	for _, o := range leased {
		ref := o.delivery.eventRef
		loaded[ref] = cmp.Or(loaded[ref], q.recent.get(ref))
		// The copy in memory may be from before the delivery's tenant was added.
		if ev := loaded[ref]; ev == nil || (o.delivery.TenantID != "" && o.delivery.TenantID != ev.tenantID) {
			missing = append(missing, ref)
		}
	}
	if len(missing) == 0 {
		return loaded, nil
	}
	rows, err := store.Get(ctx, q.store, func(tx *store.Tx) ([]seal.Row[event.Stored], error) {
		in, args := tx.In(slices.Compact(slices.Sorted(slices.Values(missing))))
		return events.Select(tx, `WHERE ref `+in, args...)
	})
	for _, row := range rows {
		ev := &loadedEvent{Stored: &row.Value, err: row.Err}
		if ev.err == nil && !ev.Erased {
			ev.tenantID, ev.hubID, ev.err = ev.Route()
		}
		loaded[ev.Ref] = ev
	}
	return loaded, err
}

// recentBytes is the size of each generation of recentEvents.
const recentBytes = 1 << 20

// recentEvents holds the small events that this replica has just stored. Most are sent at once, and
// so need not be read back and decrypted. Any change to the store may be an erasure, and so empties it.
type recentEvents struct {
	mu           sync.Mutex
	newer, older map[string]*loadedEvent
	size         int   // of newer
	auditSeq     int64 // the last record from before the events were stored
}

func (r *recentEvents) dropBefore(auditSeq int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.auditSeq != auditSeq {
		r.newer, r.older, r.auditSeq = nil, nil, auditSeq
	}
}

// add takes an event that was stored after an audit record.
func (r *recentEvents) add(p *publication, auditSeq int64) {
	if p.receipt.Deliveries == 0 || p.stored.Size() > smallBody || len(p.stored.Tenants) > 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if auditSeq != r.auditSeq {
		return
	}
	if r.newer == nil || r.size > recentBytes {
		r.newer, r.older, r.size = map[string]*loadedEvent{}, r.newer, 0
	}
	r.newer[p.stored.Ref] = &loadedEvent{Stored: p.stored, tenantID: p.event.TenantID, hubID: p.event.HubID}
	r.size += p.stored.Size()
}

func (r *recentEvents) get(ref string) *loadedEvent {
	r.mu.Lock()
	defer r.mu.Unlock()
	return cmp.Or(r.newer[ref], r.older[ref])
}
