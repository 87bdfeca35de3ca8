package queue

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

// The table event_types has a row for each type that a project, or one of its tenants, had in a period of about nine hours.
// Publishing only ever adds rows, so replicas wait for none. A row is a hint that names the period's first such event.

const (
	// periodLength is how much of a ref names its period.
	periodLength = 5
	maxTypes     = 10_000

	// stillRetained is true of a row of event_types if one of its events is left. That is nearly always the first that is tried.
	stillRetained = `(SELECT 1 FROM event_summaries AS s WHERE s.project = event_types.project
		AND s.ref >= event_types.ref AND s.ref <= event_types.period || 'ZZZZZZZZZZZZZZZZZZZZZ' AND s.type = event_types.type
		AND (event_types.tenant = '' OR replace(s.tenants, $1 || event_types.tenant || $1, '') <> s.tenants) ORDER BY s.ref LIMIT 1) IS NOT NULL`
	// lineBreak is its $1: what surrounds each of a summary's tenants.
	lineBreak = "\n"
)

// EventTypes is the types of some retained events.
type EventTypes struct {
	Items []string `json:"items"`         // sorted
	More  bool     `json:"more,omitzero"` // there are too many to list
}

// EventTypes lists the types of a project's retained events. A tenant gets those of its own.
func (q *Queue) EventTypes(ctx context.Context, caller acl.Caller, project string) (EventTypes, error) {
	types, err := store.Get(ctx, q.store, func(tx *store.Tx) ([]string, error) {
		return db.Strings(tx, `SELECT DISTINCT type FROM event_types WHERE project = $2 AND tenant = $3 AND `+stillRetained+
			` ORDER BY type LIMIT $4`, lineBreak, project, caller.Tenant, maxTypes+1)
	})
	slices.Sort(types) // by bytes, whatever the database's collation
	return EventTypes{Items: types[:min(len(types), maxTypes)], More: len(types) > maxTypes}, err
}

// mayHaveType is false if none of a project's events has a type, or none of a tenant's.
func mayHaveType(tx *store.Tx, project, tenant, eventType string) (bool, error) {
	found, err := db.Strings(tx, `SELECT period FROM event_types WHERE project = $1 AND tenant = $2 AND type = $3 LIMIT 1`, project, tenant, eventType)
	return len(found) > 0, err
}

// tenantOfType returns the tenant under which the events of a type that a caller reaches are noted.
func tenantOfType(caller acl.Caller, eventType string) string {
	if event.AboutAKey(eventType) {
		return ""
	}
	return caller.Tenant
}

// noteTypes adds the rows that some events call for.
func noteTypes(tx *store.Tx, of []*EventSummary) error {
	type key = [4]string
	firstRefs := map[key]string{}
	for _, s := range of {
		for _, tenant := range append([]string{""}, s.TenantIDs...) {
			k := key{s.project, tenant, s.Type, s.ref[:periodLength]}
			if known, met := firstRefs[k]; !met || s.ref < known {
				firstRefs[k] = s.ref
			}
		}
	}
	// Replicas insert in the same order, and so cannot deadlock.
	var rows [][]any
	for _, k := range slices.SortedFunc(maps.Keys(firstRefs), func(a, b key) int { return slices.Compare(a[:], b[:]) }) {
		rows = append(rows, []any{k[0], k[1], k[2], k[3], firstRefs[k]})
	}
	return tx.QueueInsert(`INSERT INTO event_types (project, tenant, type, period, ref)`, `ON CONFLICT DO NOTHING`, rows)
}

// sweepTypes deletes the rows of the periods that ended before a time, and before the oldest event that is left.
func (q *Queue) sweepTypes(ctx context.Context, cutoff time.Time) error {
	direct := q.store.DB().Direct(ctx)
	oldest, err := db.Value[string](direct, `SELECT coalesce(min(ref), $1) FROM event_summaries WHERE ref < $1`, firstID(cutoff))
	if err != nil || len(oldest) < periodLength {
		return err
	}
	const ended = `FROM event_types WHERE period < $1`
	found, err := db.Strings(direct, `SELECT period `+ended+` LIMIT 1`, oldest[:periodLength])
	if len(found) == 0 || err != nil {
		return err
	}
	return q.store.Write(ctx, func(tx *store.Tx) error {
		_, err := tx.Exec(`DELETE `+ended, oldest[:periodLength])
		return err
	})
}
