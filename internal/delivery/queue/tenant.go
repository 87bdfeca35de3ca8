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

// reachable returns the rows that the caller reaches, in order. It alone decides that. A tenant reaches
// the deliveries that were made for its endpoints, whatever has become of those since.
func reachable(caller acl.Caller, rows []deliveryRow) []deliveryRow {
	if !caller.IsTenant() {
		return rows
	}
	return slices.DeleteFunc(slices.Clone(rows), func(r deliveryRow) bool {
		return r.Err != nil || r.Value.project != caller.Project || r.Value.TenantID != caller.Tenant
	})
}

// isFor reports whether the event was published for a tenant.
func (s *EventSummary) isFor(tenant string) bool {
	forEveryone := s.Actor == acl.System.ID && event.AboutAKey(s.Type) // a producer may use those types too
	return forEveryone || slices.Contains(s.TenantIDs, tenant)
}

// matches reports whether a retained event may be given to an endpoint that has had no delivery of it.
// Announcements and test events were for those who got them, and for nobody else.
func (s *EventSummary) matches(e *endpoint.Endpoint) bool {
	return !isOwn(s.Actor, s.Type) && s.project == e.Project && e.Takes(s.Type, s.TenantIDs, s.HubID)
}

// newestFor is newest, of the rows that the caller reaches. It reads on past those that are out of
// reach, so that neither a short page nor a cursor gives them away.
func (q *Queue) newestFor(tx *store.Tx, caller acl.Caller, project string, f Filter, before string, limit int) (found []deliveryRow, err error) {
	f.TenantID = cmp.Or(f.TenantID, caller.Tenant)
	if !caller.ReachesTenant(f.TenantID) {
		return nil, nil
	}
	for len(found) < limit {
		var rows []deliveryRow
		if f.Name != "" || f.TenantID == endpoint.Any {
			rows, err = f.newestAmong(tx, caller, project, q.Endpoints.All(), before, limit)
		} else {
			rows, err = f.newest(tx, project, firstID(f.Since), before, limit)
		}
		found = append(found, reachable(caller, rows)...)
		if err != nil || len(rows) < limit {
			return found, err
		}
		before = rows[limit-1].Value.ID
	}
	return found, nil
}

// newestAmong merges the newest rows of the endpoints that the filter describes, by name or as being for every tenant.
func (f Filter) newestAmong(tx *store.Tx, caller acl.Caller, project string, endpoints iter.Seq[*endpoint.Endpoint], before string, limit int) (merged []deliveryRow, err error) {
	is := func(wanted, value string) bool { return wanted == "" || wanted == value }
	from := firstID(f.Since)
	for e := range endpoints {
		if e.Project != project || !caller.ReachesTenant(e.TenantID) || !is(f.EndpointID, e.ID) || !is(f.Name, e.Name) {
			continue
		}
		one := f
		one.EndpointID = e.ID
		if f.TenantID == endpoint.Any {
			if e.TenantID != endpoint.Any {
				continue
			}
			one.TenantID = ""
		}
		rows, err := one.newest(tx, project, from, before, limit)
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
	if caller.IsTenant() {
		d.Attempts = slices.DeleteFunc(d.Attempts, func(a Attempt) bool { return a.forOperator })
	}
	for i, a := range d.Attempts {
		if !caller.Can(acl.Endpoints, d.project) {
			d.Attempts[i].Headers = nil // a signature confirms a guess at the body, which this caller may not read
		}
		aboutName := strings.HasPrefix(a.Error, "the name does not resolve") || strings.HasSuffix(a.Error, egress.ErrNotPublic.Error())
		if aboutName && caller.IsTenant() {
			d.Attempts[i].Error = "not sent: the host has no public address"
		}
	}
	return err
}
