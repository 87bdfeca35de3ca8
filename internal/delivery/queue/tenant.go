package queue

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/host/egress"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

type deliveryRow = seal.Row[Delivery]

// reachable returns the rows that the caller reaches, in order. It alone decides that.
//
// A tenant reaches a delivery if the endpoint is its own, the delivery came after the endpoint's last
// change of tenant or hub, and the event was for the tenant. The last catches an event that was
// routed just before such a change and stored just after it.
func reachable(tx *store.Tx, caller acl.Caller, rows []deliveryRow) ([]deliveryRow, error) {
	if !caller.IsTenant() || len(rows) == 0 {
		return rows, nil
	}
	own, err := endpoint.OfTenant(tx, caller.Project, caller.Tenant)
	if err != nil {
		return nil, err
	}
	rows = slices.DeleteFunc(slices.Clone(rows), func(r deliveryRow) bool {
		return r.Err != nil || !slices.ContainsFunc(own, func(e *endpoint.Endpoint) bool {
			return e.ID == r.Value.EndpointID && r.Value.ID > e.RoutedAfter
		})
	})
	wasFor, err := eventsFor(tx, caller.Tenant, seal.Good(rows))
	return slices.DeleteFunc(rows, func(r deliveryRow) bool { return !wasFor[r.Value.eventRef] }), err
}

// eventsFor says, by ref, whether each delivery's event was published for a tenant.
func eventsFor(tx *store.Tx, tenant string, of []*Delivery) (map[string]bool, error) {
	if len(of) == 0 {
		return nil, nil
	}
	refs := make([]string, len(of))
	for i, d := range of {
		refs[i] = d.eventRef
	}
	in, args := tx.In(refs)
	rows, err := summaries.Select(tx, `WHERE ref `+in, args...)
	if err != nil {
		return nil, err
	}
	wasFor := map[string]bool{}
	for _, s := range seal.Good(rows) {
		forEveryone := s.Actor == acl.System.ID && event.AboutAKey(s.Type) // a producer may use those types too
		wasFor[s.ref] = forEveryone || slices.Contains(s.TenantIDs, tenant)
	}
	for _, ref := range refs {
		if _, known := wasFor[ref]; known {
			continue
		}
		// Release 0.1 kept no summaries. Its events may be large, so they are read one at a time.
		stored, err := events.Select(tx, `WHERE ref = $1`, ref)
		if err != nil {
			return nil, err
		}
		for _, ev := range seal.Good(stored) {
			named, _, err := ev.Route()
			wasFor[ref] = err == nil && named == tenant
		}
	}
	return wasFor, nil
}

// newestFor is newest, of the rows that the caller reaches. It reads on past those that are out of
// reach, so that neither a short page nor a cursor gives them away.
func (q *Queue) newestFor(tx *store.Tx, caller acl.Caller, project string, f Filter, before string, limit int) (found []deliveryRow, err error) {
	switch {
	case caller.IsTenant():
	case f.Name != "" || f.TenantID != "":
		return f.newestAmong(tx, project, q.Endpoints.All(), before, limit)
	default:
		return f.newest(tx, project, firstID(f.Since), before, limit)
	}
	f.TenantID = cmp.Or(f.TenantID, caller.Tenant)
	own, err := endpoint.OfTenant(tx, project, caller.Tenant)
	if err != nil {
		return nil, err
	}
	for len(found) < limit {
		rows, err := f.newestAmong(tx, project, slices.Values(own), before, limit)
		if err != nil {
			return nil, err
		}
		reached, err := reachable(tx, caller, rows)
		found = append(found, reached...)
		if err != nil || len(rows) < limit {
			return found, err
		}
		before = rows[limit-1].Value.ID
	}
	return found, nil
}

// newestAmong merges the newest rows of those of some endpoints that the filter names. For a tenant,
// those are the rows since the endpoint's last change of tenant or hub.
func (f Filter) newestAmong(tx *store.Tx, project string, endpoints iter.Seq[*endpoint.Endpoint], before string, limit int) (merged []deliveryRow, err error) {
	is := func(wanted, value string) bool { return wanted == "" || wanted == value }
	from := firstID(f.Since)
	for e := range endpoints {
		if e.Project != project || !is(f.EndpointID, e.ID) || !is(f.Name, e.Name) || !is(f.TenantID, e.TenantID) {
			continue
		}
		one, start := f, from
		one.EndpointID = e.ID
		if f.TenantID != "" {
			start = max(from, e.RoutedAfter+"0") // the 0 makes it sort after that id and before the next
		}
		rows, err := one.newest(tx, project, start, before, limit)
		if err != nil {
			return nil, err
		}
		merged = append(merged, rows...)
		slices.SortFunc(merged, func(a, b deliveryRow) int { return strings.Compare(b.Value.ID, a.Value.ID) })
		if len(merged) >= limit { // nothing older can be on the page
			merged, from = merged[:limit], merged[limit-1].Value.ID
		}
	}
	return merged, nil
}

// sinceRouted returns a lane without what it learnt before the oldest delivery that the endpoint has
// had since its last change of tenant or hub. Release 0.1 kept a lane through such a change.
func (l *lane) sinceRouted(tx *store.Tx, e *endpoint.Endpoint) (*lane, error) {
	var parts []string
	for _, status := range Statuses() {
		parts = append(parts, fmt.Sprintf(`SELECT id FROM (SELECT id FROM deliveries
			WHERE endpoint_id = $1 AND status = '%s' AND id > $2 ORDER BY id LIMIT 1) AS oldest`, status))
	}
	ids, err := db.Strings(tx, strings.Join(parts, ` UNION ALL `), e.ID, e.RoutedAfter)
	if len(ids) == 0 {
		return newLane(e.ID), err
	}
	oldest, _ := ulid.Parse(slices.Min(ids))
	recent, since := *l, oldest.Timestamp()
	if l.lastSuccess.Before(since) {
		recent.lastSuccess = time.Time{}
	}
	if l.lastFailure.Before(since) {
		recent.lastFailure, recent.heldUntil = time.Time{}, time.Time{}
	}
	if l.failingSince.Before(since) {
		recent.failures = 0
	}
	return &recent, err
}

// showAttempts is readAttempts for a caller. A tenant's attempts do not say whether a name is unknown
// or internal, nor what the resolver said, which may hold its address.
func (d *Delivery) showAttempts(caller acl.Caller) error {
	err := d.readAttempts()
	for i, a := range d.Attempts {
		aboutName := strings.HasPrefix(a.Error, "the name does not resolve") || strings.HasSuffix(a.Error, egress.ErrNotPublic.Error())
		if aboutName && caller.IsTenant() {
			d.Attempts[i].Error = "not sent: the host has no public address"
		}
	}
	return err
}
