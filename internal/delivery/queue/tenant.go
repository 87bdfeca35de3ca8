package queue

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/host/egress"
	"github.com/voidkeys/voidkeys/internal/store"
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
	byRef, err := summariesOf(tx, seal.Good(rows))
	return slices.DeleteFunc(rows, func(r deliveryRow) bool {
		s := byRef[r.Value.eventRef]
		return s == nil || !s.isFor(caller.Tenant)
	}), err
}

// isFor reports whether the event was published for a tenant.
func (s *EventSummary) isFor(tenant string) bool {
	forEveryone := s.Actor == acl.System.ID && event.AboutAKey(s.Type) // a producer may use those types too
	return forEveryone || slices.Contains(s.TenantIDs, tenant)
}

// matches reports whether a retained event may be given to an endpoint that has had no delivery of it.
// Announcements and test events were for those who got them, and for nobody else.
func (s *EventSummary) matches(e *endpoint.Endpoint) bool {
	published := s.Actor != acl.System.ID && s.Type != event.TestType
	return published && s.project == e.Project && e.Takes(s.Type, s.TenantIDs, s.HubID)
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

// showAttempts is readWithReplies for a caller. A tenant's attempts do not say whether a name is unknown
// or internal, nor what the resolver said, which may hold its address.
func (d *Delivery) showAttempts(key *seal.Key, caller acl.Caller) error {
	err := d.readWithReplies(key)
	for i, a := range d.Attempts {
		aboutName := strings.HasPrefix(a.Error, "the name does not resolve") || strings.HasSuffix(a.Error, egress.ErrNotPublic.Error())
		if aboutName && caller.IsTenant() {
			d.Attempts[i].Error = "not sent: the host has no public address"
		}
	}
	return err
}
