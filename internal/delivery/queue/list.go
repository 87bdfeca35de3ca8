package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// Filter narrows a list of deliveries. Zero fields match everything.
type Filter struct {
	EndpointID string `query:"endpointId"`
	EventID    string `query:"eventId"`
	EventType  string
	Name       string    // of the endpoint
	TenantID   string    // of the endpoint, when the delivery was made
	Status     Status    `query:"status"`
	Since      time.Time `query:"since"` // of creation
}

// List lists the deliveries that the caller reaches in a project. A row that fails authentication is left out.
func (q *Queue) List(ctx context.Context, caller acl.Caller, project string, f Filter, page db.Page) (db.List[Delivery], error) {
	if f.Status != "" && !slices.Contains(Statuses(), f.Status) {
		return db.List[Delivery]{}, acl.Refuse(acl.InvalidRequest, "status %.40q is unknown; use pending, delivered, failed or cancelled", f.Status)
	}
	if err := q.store.CatchUp(ctx); err != nil {
		return db.List[Delivery]{}, err
	}
	rows, err := db.PaginateByULID(page, func(r deliveryRow) string { return r.Value.ID }, func(before string, limit int) ([]deliveryRow, error) {
		return store.Get(ctx, q.store, func(tx *store.Tx) ([]deliveryRow, error) {
			if f.EventType != "" {
				if some, err := mayHaveType(tx, project, tenantOfType(caller, f.EventType), f.EventType); !some {
					return nil, err
				}
			}
			rows, err := q.newestFor(tx, caller, project, f, before, limit)
			if err != nil {
				return nil, err
			}
			return rows, q.describe(tx, caller, seal.Good(rows))
		})
	})
	return db.Map(rows, func(r deliveryRow) (Delivery, bool) { return r.Value, r.Err == nil }), err
}

// newest takes the newest rows of each status from an index, and merges them. So every filter but
// that by type costs the same, however many rows it skips.
func (f Filter) newest(tx *store.Tx, project, from, before string, limit int) ([]deliveryRow, error) {
	column, value := "project", project
	if f.EndpointID != "" {
		column, value = "endpoint_id", f.EndpointID
	}
	args := []any{before, from, limit, value}
	narrow := func(column, value string) string {
		if value == "" {
			return ""
		}
		args = append(args, value)
		return fmt.Sprintf(" AND %s = $%d", column, len(args))
	}
	within := `id < $1 AND id >= $2` + narrow("event_type", f.EventType)
	if f.TenantID != "" {
		within += narrow("tenant_id", f.TenantID) + ` AND tenant_id <> ''` // which lets the partial index be used
	}
	var parts []string
	for _, status := range Statuses() {
		if f.Status == "" || f.Status == status {
			parts = append(parts, fmt.Sprintf(`SELECT id FROM (SELECT id FROM deliveries
				WHERE %s = $4 AND status = '%s' AND %s ORDER BY id DESC LIMIT $3) AS newest`, column, status, within))
		}
	}
	clause := `id IN (` + strings.Join(parts, ` UNION ALL `) + `)`
	if f.EventID != "" {
		args[3] = project
		clause = `event_ref = (SELECT ref FROM events WHERE project = $4` + narrow("id", f.EventID) + `) AND ` + within
		clause += narrow("endpoint_id", f.EndpointID)
		clause += narrow("status", string(f.Status))
	}
	rows, err := deliveries.Select(tx, `WHERE `+clause+` ORDER BY id DESC LIMIT $3`, args...)
	// The endpoint may be another project's.
	return slices.DeleteFunc(rows, func(r deliveryRow) bool { return r.Value.project != project }), err
}

// NewestID returns the id of an endpoint's latest delivery with a status, or with "" any. It is "" if there is none.
func NewestID(tx *store.Tx, project, endpointID string, status Status) (string, error) {
	rows, err := Filter{EndpointID: endpointID, Status: status}.newest(tx, project, "", db.LastULID, 1)
	if len(rows) == 0 {
		return "", err
	}
	return rows[0].Value.ID, err
}

// Get returns one delivery.
func (q *Queue) Get(ctx context.Context, caller acl.Caller, project, id string) (d Delivery, err error) {
	if err := q.store.CatchUp(ctx); err != nil {
		return d, err
	}
	err = q.store.Read(ctx, func(tx *store.Tx) error {
		d, err = loadDelivery(tx, caller, project, id, "")
		if err != nil {
			return err
		}
		if err := q.describe(tx, caller, []*Delivery{&d}); err != nil {
			return err
		}
		return q.foreseeRetry(tx, caller, &d)
	})
	return d, err
}

// loadDelivery refuses one that is out of the caller's reach in the same words as one that does not exist.
func loadDelivery(tx *store.Tx, caller acl.Caller, project, id, lock string) (Delivery, error) {
	rows, err := deliveries.Select(tx, `WHERE id = $1`+lock, id)
	rows = reachable(caller, rows)
	switch {
	case err != nil:
		return Delivery{}, err
	case len(rows) > 0 && rows[0].Err != nil:
		return Delivery{}, rows[0].Err
	case len(rows) == 0 || rows[0].Value.project != project:
		return Delivery{}, acl.Refuse(acl.DeliveryNotFound, "project %q has no delivery with this id; it may be past --retention", project)
	}
	return rows[0].Value, nil
}

// describe fills in what only callers need.
func (q *Queue) describe(tx *store.Tx, caller acl.Caller, all []*Delivery) error {
	var waiting, endpointIDs []string
	for _, d := range all {
		if err := d.showAttempts(tx.Key, caller); err != nil {
			return err
		}
		if _, open := q.Endpoints.Get(d.EndpointID); open && d.Status == Pending {
			waiting = append(waiting, d.ID)
			endpointIDs = append(endpointIDs, d.EndpointID)
		}
	}
	if err := q.showWaits(tx, all); err != nil {
		return err
	}
	due, err := dueTimes(tx, false, waiting)
	if len(due) == 0 || err != nil {
		return err
	}
	lanes, err := selectLanes(tx, endpointIDs, "")
	for _, d := range all {
		at, waits := due[d.ID]
		if l := lanes[d.EndpointID]; waits && l != nil && l.held(q.now()) && l.heldUntil.After(at) {
			at = l.heldUntil
		}
		if d.WaitsFor == "" {
			d.NextAttemptAt = at
		}
	}
	return err
}

// Body writes the body of a delivery's last attempt again, from what was stored. It signs nothing.
func (q *Queue) Body(ctx context.Context, caller acl.Caller, project, id string) ([]byte, error) {
	return store.Get(ctx, q.store, func(tx *store.Tx) ([]byte, error) {
		d, err := loadDelivery(tx, caller, project, id, "")
		if err := cmp.Or(err, d.readAttempts()); err != nil {
			return nil, err
		}
		if len(d.Attempts) == 0 {
			return nil, acl.Refuse(acl.NotSent, "this delivery has had no attempt, so it has no body yet")
		}
		last := d.Attempts[len(d.Attempts)-1]
		if last.URL == "" {
			return nil, acl.Refuse(acl.NotSent, "this delivery was last sent by release 0.1, which kept no record of the body")
		}
		ev, err := loadEvent(tx, d.eventRef, "")
		if errors.Is(err, errEventGone) { // retention takes no event that has a delivery
			err = tx.Key.Tampered("the event of delivery %s is gone", d.ID)
		}
		if err != nil {
			return nil, err
		}
		return ev.Body(d.EndpointID, last.variant), nil
	})
}
