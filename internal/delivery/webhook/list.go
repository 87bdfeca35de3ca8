package webhook

import (
	"cmp"
	"context"
	"slices"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// Endpoint returns one endpoint.
func (w *Webhooks) Endpoint(ctx context.Context, caller acl.Caller, project, id string) (endpoint.Endpoint, error) {
	if err := w.permit(ctx, caller, acl.SeeEndpoints, project); err != nil {
		return endpoint.Endpoint{}, err
	}
	if err := w.store.CatchUp(ctx); err != nil {
		return endpoint.Endpoint{}, err
	}
	return store.Get(ctx, w.store, func(tx *store.Tx) (endpoint.Endpoint, error) {
		e, err := endpoint.Load(tx, caller, project, id)
		if err != nil {
			return endpoint.Endpoint{}, err
		}
		e.Redact(caller)
		err = w.queue.AddHealth(tx, &e)
		return e, err
	})
}

// EndpointFilter narrows a list of endpoints. Zero fields match everything.
type EndpointFilter struct {
	Status    endpoint.Status `query:"status"`
	Name      string          `query:"name"`
	TenantID  string          `query:"tenantId"`
	EventType string          // one that the endpoint asks for
}

// Endpoints lists the endpoints that the caller reaches in a project. A row that fails authentication is left out.
func (w *Webhooks) Endpoints(ctx context.Context, caller acl.Caller, project string, f EndpointFilter, page db.Page) (db.List[endpoint.Endpoint], error) {
	if err := w.permit(ctx, caller, acl.SeeEndpoints, project); err != nil {
		return db.List[endpoint.Endpoint]{}, err
	}
	if f.Status != "" && f.Status != endpoint.Active && f.Status != endpoint.Paused {
		return db.List[endpoint.Endpoint]{}, acl.Refuse(acl.InvalidRequest, "status %.40q is unknown; use active or paused", f.Status)
	}
	if err := w.store.CatchUp(ctx); err != nil {
		return db.List[endpoint.Endpoint]{}, err
	}
	if caller.IsTenant() {
		return store.Get(ctx, w.store, func(tx *store.Tx) (db.List[endpoint.Endpoint], error) {
			return w.tenantsEndpoints(tx, caller, f, page)
		})
	}
	type row = seal.Row[endpoint.Endpoint]
	rows, err := db.Paginate(page, func(r row) int64 { return r.Value.CreatedSerial }, func(before int64, limit int) ([]row, error) {
		return store.Get(ctx, w.store, func(tx *store.Tx) ([]row, error) {
			rows, err := w.newestEndpoints(tx, project, f, before, limit)
			if err != nil {
				return nil, err
			}
			return rows, w.queue.AddHealth(tx, seal.Good(rows)...)
		})
	})
	return db.Map(rows, func(r row) (endpoint.Endpoint, bool) { return r.Value, r.Err == nil }), err
}

func (w *Webhooks) newestEndpoints(tx *store.Tx, project string, f EndpointFilter, before int64, limit int) ([]seal.Row[endpoint.Endpoint], error) {
	if f.EventType == "" {
		return endpoint.Table.Select(tx, `
			WHERE project = $1 AND created_serial < $2 AND status <> 'deleted'
			AND $3 IN ('', status) AND $5 IN ('', name) AND $6 IN ('', tenant_id)
			ORDER BY created_serial DESC LIMIT $4`, project, before, string(f.Status), limit, f.Name, f.TenantID)
	}
	// Patterns are matched in memory, as they are when an event is routed.
	var rows []seal.Row[endpoint.Endpoint]
	for e := range w.queue.Endpoints.All() {
		if e.Project == project && e.CreatedSerial < before && e.Status != endpoint.Deleted && f.matches(e) {
			rows = append(rows, seal.Row[endpoint.Endpoint]{Value: *e})
		}
	}
	slices.SortFunc(rows, func(a, b seal.Row[endpoint.Endpoint]) int {
		return cmp.Compare(b.Value.CreatedSerial, a.Value.CreatedSerial)
	})
	return rows[:min(len(rows), limit)], nil
}

// Target is enough of an endpoint to tell it from the others.
type Target struct {
	ID, Name, URL string
	TenantID      string
	Status        endpoint.Status
}

// Target describes an endpoint from memory, even a deleted one. For one that the caller does not reach, it has only the id.
func (w *Webhooks) Target(caller acl.Caller, project, id string) Target {
	e, _ := w.queue.Endpoints.Get(id)
	if e == nil || e.Project != project || caller.May(acl.SeeEndpoints, project) != nil || !caller.ReachesTenant(e.TenantID) {
		return Target{ID: id}
	}
	return Target{ID: id, Name: e.Name, URL: e.URL, TenantID: e.TenantID, Status: e.Status}
}

// TargetOf is Target for a delivery, with the tenant that the endpoint had when that was made.
func (w *Webhooks) TargetOf(caller acl.Caller, project string, d queue.Delivery) Target {
	target := w.Target(caller, project, d.EndpointID)
	if d.TenantID != "" || target.TenantID != endpoint.Any {
		target.TenantID = d.TenantID
	}
	return target
}

// tenantsEndpoints is Endpoints for a tenant. Its cursor is a position among the tenant's own
// endpoints, since a serial would tell it how much others do.
func (w *Webhooks) tenantsEndpoints(tx *store.Tx, caller acl.Caller, f EndpointFilter, page db.Page) (db.List[endpoint.Endpoint], error) {
	own, err := endpoint.OfTenant(tx, caller.Project, caller.Tenant)
	if err != nil {
		return db.List[endpoint.Endpoint]{}, err
	}
	positions, err := db.Paginate(page, func(i int64) int64 { return i }, func(before int64, limit int) (found []int64, _ error) {
		var shown []*endpoint.Endpoint
		for i := min(max(before, 0), int64(len(own))) - 1; i >= 0 && len(found) < limit; i-- {
			if !f.matches(own[i]) {
				continue
			}
			own[i].Redact(caller)
			found, shown = append(found, i), append(shown, own[i])
		}
		return found, w.queue.AddHealth(tx, shown...)
	})
	return db.Map(positions, func(i int64) (endpoint.Endpoint, bool) { return *own[i], true }), err
}

func (f EndpointFilter) matches(e *endpoint.Endpoint) bool {
	return (f.Status == "" || f.Status == e.Status) && (f.Name == "" || f.Name == e.Name) && (f.TenantID == "" || f.TenantID == e.TenantID) &&
		(f.EventType == "" || e.Gets(f.EventType))
}
