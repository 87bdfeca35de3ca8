package queue

import (
	"context"
	"fmt"
	"time"

	"github.com/oklog/ulid/v2"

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
	Actor      string    `json:"actor"`
	CreatedAt  time.Time `json:"createdAt"` // not a column: ref holds it
	Deliveries int64     `json:"deliveries"`
	Reason     string    `json:"reason,omitzero"` // why there are none
	Erased     bool      `json:"erased,omitzero"`

	ref, project string
	position     `json:"-"`
}

var summaries = seal.NewTable("event_summaries", 1, func(s *EventSummary) []seal.Column {
	return []seal.Column{
		seal.Col("ref", &s.ref), seal.Col("project", &s.project), seal.Col("id", &s.ID), seal.Col("type", &s.Type),
		seal.Col("tenants", db.Lines(&s.TenantIDs)), seal.Col("hub_id", &s.HubID), seal.Col("actor", &s.Actor),
		seal.Col("deliveries", &s.Deliveries), seal.Col("reason", &s.Reason), seal.Added("erased", &s.Erased),
		seal.Added("order_key", &s.orderKey), seal.Added("sequence", &s.sequence),
	}
})

// EventFilter narrows a list of events. Zero fields match everything.
type EventFilter struct {
	ID        string    `query:"id"`
	Type      string    `query:"type"`
	TenantID  string    `query:"tenantId"`
	Actor     string    `query:"actor"`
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
		narrow(f.Actor, `actor = $%d`)
		narrow(db.Line(f.TenantID), `replace(tenants, $%d, '') <> tenants`)
		if f.Unmatched {
			where += ` AND deliveries = 0`
		}
		return store.Get(ctx, q.store, func(tx *store.Tx) ([]row, error) {
			return summaries.Select(tx, where+` ORDER BY ref DESC LIMIT $4`, args...)
		})
	})
	return db.Map(rows, func(r row) (EventSummary, bool) {
		ref, _ := ulid.Parse(r.Value.ref)
		r.Value.CreatedAt = ref.Timestamp().UTC()
		return r.Value, r.Err == nil
	}), err
}

// ProjectsWithEventsBy returns the projects that hold an event which a token published.
func ProjectsWithEventsBy(tx *store.Tx, tokenID string) ([]string, error) {
	return db.Strings(tx, `SELECT name FROM projects
		WHERE (SELECT 1 FROM event_summaries WHERE actor = $1 AND project = name LIMIT 1) = 1 ORDER BY name`, tokenID)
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
