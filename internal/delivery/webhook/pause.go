package webhook

import (
	"cmp"
	"context"
	"math"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

// Pause holds an endpoint's deliveries back. Attempts in flight finish. An operator may give words, which the endpoint's tenant sees.
func (w *Webhooks) Pause(ctx context.Context, caller acl.Caller, project, id, words string) (endpoint.Endpoint, error) {
	return w.edit(ctx, caller, project, id, func(c *store.Change, e *endpoint.Endpoint) error {
		reason, err := endpoint.PausedBy(caller, words)
		if err != nil {
			return err
		}
		return e.Pause(c, reason)
	})
}

// Resume forgets a paused endpoint's failures, and makes everything that waits for it due.
func (w *Webhooks) Resume(ctx context.Context, caller acl.Caller, project, id string) (endpoint.Endpoint, error) {
	return w.edit(ctx, caller, project, id, func(c *store.Change, e *endpoint.Endpoint) error {
		if err := w.checkTenantRuns(caller, project); err != nil {
			return err
		}
		if e.Status != endpoint.Paused {
			return nil
		}
		if err := e.Resume(c); err != nil {
			return err
		}
		return queue.Reopen(c, id)
	})
}

// PauseTenant holds every endpoint that a tenant has or makes. Pausing it again changes the reason.
func (w *Webhooks) PauseTenant(ctx context.Context, caller acl.Caller, project, tenant, reason string) (endpoint.TenantPause, error) {
	pause, err := endpoint.NewTenantPause(project, tenant, reason)
	if err := cmp.Or(w.permit(ctx, caller, acl.Admin, project), err); err != nil {
		return endpoint.TenantPause{}, err
	}
	return w.changePause(ctx, caller, &pause, pause.Begin)
}

// ResumeTenant ends a tenant's pause. Endpoints that are paused themselves stay so.
func (w *Webhooks) ResumeTenant(ctx context.Context, caller acl.Caller, project, tenant string) (endpoint.TenantPause, error) {
	if err := cmp.Or(w.permit(ctx, caller, acl.Admin, project), endpoint.CheckTenantID(tenant)); err != nil {
		return endpoint.TenantPause{}, err
	}
	if err := w.store.CatchUp(ctx); err != nil {
		return endpoint.TenantPause{}, err
	}
	pause := w.queue.Endpoints.PauseOf(project, tenant)
	if pause.Reason == "" { // to say nothing would hide a mistyped id
		return endpoint.TenantPause{}, acl.Refuse(acl.Conflict, "tenant %q is not paused; list the paused tenants to find the one that is", tenant)
	}
	return w.changePause(ctx, caller, &pause, pause.End)
}

func (w *Webhooks) changePause(ctx context.Context, caller acl.Caller, pause *endpoint.TenantPause, save func(*store.Change) error) (endpoint.TenantPause, error) {
	err := w.store.Change(ctx, caller, func(c *store.Change) error {
		if err := countEndpoints(c.Tx, pause); err != nil {
			return err
		}
		return save(c)
	})
	return *pause, err
}

func countEndpoints(tx *store.Tx, pause *endpoint.TenantPause) error {
	own, err := endpoint.OfTenant(tx, pause.Project, pause.TenantID)
	pause.Endpoints = len(own)
	return err
}

// PausedTenants lists a project's paused tenants, the latest first. A tenant sees only whether it is one.
func (w *Webhooks) PausedTenants(ctx context.Context, caller acl.Caller, project string, page db.Page) (db.List[endpoint.TenantPause], error) {
	if err := w.permit(ctx, caller, acl.SeeEndpoints, project); err != nil {
		return db.List[endpoint.TenantPause]{}, err
	}
	serial := func(p endpoint.TenantPause) int64 { return p.Serial }
	return db.Paginate(page, serial, func(before int64, limit int) ([]endpoint.TenantPause, error) {
		if caller.IsTenant() {
			before = math.MaxInt64 // or trying cursors would tell it a serial, and so how much others do
		}
		return store.Get(ctx, w.store, func(tx *store.Tx) ([]endpoint.TenantPause, error) {
			pauses, err := endpoint.PausedTenants(tx, project, caller.Tenant, before, limit)
			for i := 0; i < len(pauses) && err == nil; i++ {
				err = countEndpoints(tx, &pauses[i])
			}
			return pauses, err
		})
	})
}
