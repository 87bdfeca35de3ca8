package queue

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/store"
)

const duplicateReason = "an event with this id and content was accepted before"

// publishAgain answers for an event whose id is taken. If it only adds tenants, it is sent to those.
func (p *publication) publishAgain(tx *store.Tx, now time.Time) error {
	rows, err := events.Select(tx, `WHERE project = $1 AND id = $2`+tx.ForUpdate(), p.stored.Project, p.stored.ID)
	if err != nil {
		return err
	}
	if len(rows) == 0 {
		p.refusal = acl.Refuse(acl.Busy, "an earlier event with id %q was just passing its retention; send this one again", p.stored.ID)
		return nil
	}
	first := &rows[0].Value
	p.receipt = Receipt{ID: p.stored.ID, Duplicate: true, Reason: duplicateReason, SnapshotSignature: first.Signature()}
	switch {
	case rows[0].Err != nil:
		p.refusal = rows[0].Err
	case first.Erased:
		p.refusal = errErased
	case bytes.Equal(first.Digest, p.stored.Digest):
	case first.SameButForTenants(p.event.Stored(first.Project, first.Ref, timeOf(first.Ref))):
		return p.addTenants(tx, now, first)
	default:
		p.conflict("with other content")
	}
	return nil
}

func (p *publication) conflict(how string) {
	p.refusal = acl.Refuse(acl.EventConflict, "an event with id %q was accepted before, %s; give this one an id of its own", p.stored.ID, how)
}

// addTenants gives the first event the tenants that this one adds, and queues it for their endpoints.
func (p *publication) addTenants(tx *store.Tx, now time.Time, first *event.Stored) error {
	rows, err := summaries.Select(tx, `WHERE ref = $1`, first.Ref)
	if err != nil {
		return err
	}
	if len(rows) == 0 || rows[0].Err != nil {
		p.refusal = tx.Key.Tampered("the summary of event %s is altered or gone", first.Ref)
		return nil
	}
	s := &rows[0].Value
	cascaded, err := IsStopped(tx, s.Actor)
	if err != nil {
		return err
	}
	added := without(p.event.TenantIDs(), s.TenantIDs)
	switch original := s.firstTenants(); {
	case len(original) == 0 || len(without(original, p.event.TenantIDs())) > 0:
		p.conflict("with other content: tenants can be added to its tenantId, but none taken away")
	case len(added) == 0:
	case cascaded:
		p.conflict("from a token that was revoked with a cascade")
	case s.ref < p.retainedFrom:
		p.conflict("and is passing its retention")
	case len(s.TenantIDs)+len(added) > event.MaxTenants:
		p.conflict("and cannot have so many more tenants")
	default:
		return p.sendToAdded(tx, now, first, s, added)
	}
	return nil
}

func (p *publication) sendToAdded(tx *store.Tx, now time.Time, first *event.Stored, s *EventSummary, added []string) error {
	for _, tenant := range added {
		s.additions = append(s.additions, p.caller.ID+" "+tenant)
	}
	s.TenantIDs = slices.Sorted(slices.Values(slices.Concat(s.TenantIDs, added)))
	s.size = int64(first.Size())
	first.Tenants = s.TenantIDs
	var made []*Delivery
	for _, e := range p.audience {
		if slices.Contains(added, e.Tenant()) {
			made = append(made, s.deliveryTo(e, now, Pending))
		}
	}
	s.Deliveries += int64(len(made))
	p.receipt = Receipt{
		ID: s.ID, Deliveries: len(made), AddedTenantIDs: added, UnmatchedTenantIDs: unmatchedAmong(added, p.audience),
		SnapshotSignature: first.Signature(),
	}
	if len(made) == 0 {
		p.receipt.Reason = "no endpoint of the added tenants takes this event"
	}
	if err := events.Save(tx, first); err != nil {
		return err
	}
	if err := summaries.Save(tx, s); err != nil {
		return err
	}
	p.widened = s
	return enqueue(tx, now, made)
}

// additionBy returns how an actor's additions begin in their column.
func additionBy(actor string) string { return lineBreak + actor + " " }

// addedBy returns who added a tenant to the event, or "" if it was there from the start.
func (s *EventSummary) addedBy(tenant string) string {
	for _, addition := range s.additions {
		if actor, added, _ := strings.Cut(addition, " "); added == tenant {
			return actor
		}
	}
	return ""
}

func (s *EventSummary) firstTenants() []string {
	return slices.DeleteFunc(slices.Clone(s.TenantIDs), func(tenant string) bool { return s.addedBy(tenant) != "" })
}

// without returns the items that are not among some sorted others.
func without(items, others []string) []string {
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool {
		_, found := slices.BinarySearch(others, item)
		return found
	})
}

// unmatchedAmong returns the tenants that have no endpoint of their own in an audience.
func unmatchedAmong(tenants []string, audience []*endpoint.Endpoint) []string {
	if len(tenants) == 0 {
		return nil
	}
	reached := make([]string, len(audience))
	for i, e := range audience {
		reached[i] = e.Tenant()
	}
	slices.Sort(reached)
	return without(tenants, reached)
}
