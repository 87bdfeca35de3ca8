package queue

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// EventSummary says who published an event and what came of that. It has none of the content.
type EventSummary struct {
	ID         string    `json:"id"`
	Type       string    `json:"type"`
	TenantIDs  []string  `json:"tenantIds"`
	HubID      string    `json:"hubId,omitzero"`
	Actor      string    `json:"actor,omitzero"`
	CreatedAt  time.Time `json:"createdAt"` // not a column: ref holds it
	Deliveries int64     `json:"deliveries"`
	Reason     string    `json:"reason,omitzero"` // why there are none
	Erased     bool      `json:"erased,omitzero"`

	// UnmatchedTenantIDs is those of a list of tenants that have no delivery. It is not a column.
	UnmatchedTenantIDs []string `json:"unmatchedTenantIds,omitempty"`

	ref, project string
	size         int64    // of a body; 0 in a row of an earlier format, until addSizes
	additions    []string // each an actor, a space, and a tenant that it added by publishing the event again
	position     `json:"-"`
}

var summaries = seal.NewTable("event_summaries", 1, func(s *EventSummary) []seal.Column {
	return []seal.Column{
		seal.Col("ref", &s.ref), seal.Col("project", &s.project), seal.Col("id", &s.ID), seal.Col("type", &s.Type),
		seal.Col("tenants", db.Lines(&s.TenantIDs)), seal.Col("hub_id", &s.HubID), seal.Col("actor", &s.Actor),
		seal.Col("deliveries", &s.Deliveries), seal.Col("reason", &s.Reason), seal.Added("erased", &s.Erased),
		seal.Added("order_key", &s.orderKey), seal.Added("sequence", &s.sequence),
		seal.Added("size", &s.size), seal.Added("additions", db.Lines(&s.additions)),
	}
})

// Announced reports whether voidkeys made the event itself, to announce something. A producer may use the same types.
func (s EventSummary) Announced() bool { return s.Actor == acl.System.ID }

// publisherFor returns whose the event's deliveries to a tenant are. Were they the first publisher's, no cascade would
// stop a thief who had added a tenant.
func (s *EventSummary) publisherFor(tenant string) string { return cmp.Or(s.addedBy(tenant), s.Actor) }

// deliveryTo draws up a delivery of the event.
func (s *EventSummary) deliveryTo(e *endpoint.Endpoint, now time.Time, status Status) *Delivery {
	d := &Delivery{
		ID: newDeliveryID(now, e), EndpointID: e.ID, TenantID: e.Tenant(), EventID: s.ID, EventType: s.Type, Status: status, CreatedAt: now,
		project: e.Project, eventRef: s.ref, size: s.size, queuedAt: now, publisher: s.publisherFor(e.Tenant()),
	}
	if e.Ordered {
		d.position = s.position
	}
	return d
}

// EventFilter narrows a list of events. Zero fields match everything.
type EventFilter struct {
	ID        string    `query:"id"`
	Type      string    `query:"type"`
	TenantID  string    `query:"tenantId"`
	Actor     string    `query:"actor"` // who published it, or added tenants to it
	Since     time.Time `query:"since"`
	Unmatched bool      // only those that no endpoint wanted
}

// Events lists a project's events. A row that fails authentication is left out.
func (q *Queue) Events(ctx context.Context, project string, f EventFilter, page db.Page) (db.List[EventSummary], error) {
	type row = seal.Row[EventSummary]
	rows, err := db.PaginateByULID(page, func(r row) string { return r.Value.ref }, func(before string, limit int) ([]row, error) {
		where, args := `WHERE project = $1 AND ref < $2 AND ref >= $3`, []any{project, before, firstID(f.Since), limit}
		narrow := func(value, condition string) {
			if value != "" {
				args = append(args, value)
				where += " AND " + fmt.Sprintf(condition, len(args))
			}
		}
		narrow(f.ID, `ref = (SELECT ref FROM events WHERE project = $1 AND id = $%d)`)
		narrow(f.Type, `type = $%d`)
		narrow(db.Line(f.TenantID), `replace(tenants, $%d, '') <> tenants`)
		if f.Unmatched {
			where += ` AND deliveries = 0 AND (SELECT 1 FROM deliveries WHERE event_ref = ref LIMIT 1) IS NULL`
		}
		if f.Actor != "" {
			args = append(args, f.Actor, additionBy(f.Actor))
			where = whereActor(where, len(args)-1, len(args))
		}
		return store.Get(ctx, q.store, func(tx *store.Tx) ([]row, error) {
			if f.Type != "" {
				if some, err := mayHaveType(tx, project, f.TenantID, f.Type); !some {
					return nil, err
				}
			}
			rows, err := summaries.Select(tx, where+` ORDER BY ref DESC LIMIT $4`, args...)
			if err != nil {
				return nil, err
			}
			return rows, q.addOutcomes(tx, seal.Good(rows))
		})
	})
	return db.Map(rows, func(r row) (EventSummary, bool) {
		r.Value.CreatedAt = timeOf(r.Value.ref)
		return r.Value, r.Err == nil
	}), err
}

// hasAddition is true of a summary whose additions hold a parameter. Its first part lets the partial index be used.
const hasAddition = `additions <> '' AND replace(additions, $%d, '') <> additions`

// whereActor narrows a list to the events that an actor published or added tenants to. Each kind comes from its own index.
func whereActor(where string, actorParam, additionParam int) string {
	newest := func(condition string, param int) string {
		return `SELECT ref FROM (SELECT ref FROM event_summaries ` + where + ` AND ` + fmt.Sprintf(condition, param) + ` ORDER BY ref DESC LIMIT $4) AS newest`
	}
	return `WHERE ref IN (` + newest(`actor = $%d`, actorParam) + ` UNION ALL ` + newest(hasAddition, additionParam) + `)`
}

// addOutcomes brings summaries up to date with their deliveries, since a backfill rewrites none.
func (q *Queue) addOutcomes(tx *store.Tx, all []*EventSummary) error {
	if len(all) == 0 {
		return nil
	}
	counts, reached := map[string]int64{}, map[string][]string{}
	in, args := tx.In(refsOf(all))
	err := tx.Each(func(rows *sql.Rows) error {
		var ref, tenant string
		var count int64
		if rows.Scan(&ref, &tenant, &count) == nil {
			counts[ref] += count
			reached[ref] = append(reached[ref], tenant)
		}
		return nil
	}, `SELECT event_ref, tenant_id, count(*) FROM deliveries WHERE event_ref `+in+` GROUP BY event_ref, tenant_id`, args...)
	retainedFrom := q.retainedFrom() // an older event may have lost some of its deliveries
	for _, s := range all {
		s.Deliveries = max(s.Deliveries, counts[s.ref])
		if s.Deliveries > 0 {
			s.Reason = ""
		}
		if len(s.TenantIDs) > 1 && s.ref >= retainedFrom {
			slices.Sort(reached[s.ref])
			s.UnmatchedTenantIDs = without(s.TenantIDs, reached[s.ref])
		}
	}
	return err
}

// addSizes gives the summaries of earlier formats the size that their deliveries have. Those formats kept no
// content of an event without deliveries, whose size so stays 0.
func addSizes(tx *store.Tx, all []*EventSummary) error {
	byRef := map[string]*EventSummary{}
	for _, s := range all {
		if s.size == 0 && s.Deliveries > 0 {
			byRef[s.ref] = s
		}
	}
	if len(byRef) == 0 {
		return nil
	}
	in, args := tx.In(slices.Collect(maps.Keys(byRef)))
	return deliveries.EachGood(tx, func(d *Delivery) { byRef[d.eventRef].size = d.size },
		`WHERE id IN (SELECT min(id) FROM deliveries WHERE event_ref `+in+` GROUP BY event_ref)`, args...)
}

func refsOf(all []*EventSummary) []string {
	refs := make([]string, len(all))
	for i, s := range all {
		refs[i] = s.ref
	}
	return refs
}

// ProjectsWithEventsBy returns the projects that hold an event which a token published, or added tenants to.
func ProjectsWithEventsBy(tx *store.Tx, tokenID string) ([]string, error) {
	return db.Strings(tx, `SELECT name FROM projects
		WHERE (SELECT 1 FROM event_summaries WHERE actor = $1 AND project = name LIMIT 1) = 1
		OR (SELECT 1 FROM event_summaries WHERE project = name AND `+fmt.Sprintf(hasAddition, 2)+` LIMIT 1) = 1 ORDER BY name`, tokenID, additionBy(tokenID))
}

// summariesOf returns, by ref, the authentic summaries of the deliveries' events.
func summariesOf(tx *store.Tx, of []*Delivery) (map[string]*EventSummary, error) {
	if len(of) == 0 {
		return nil, nil
	}
	in, args := tx.In(eventRefs(of))
	byRef := map[string]*EventSummary{}
	return byRef, summaries.EachGood(tx, func(s *EventSummary) { byRef[s.ref] = s }, `WHERE ref `+in, args...)
}

func eventRefs(of []*Delivery) []string {
	refs := make([]string, len(of))
	for i, d := range of {
		refs[i] = d.eventRef
	}
	return refs
}
