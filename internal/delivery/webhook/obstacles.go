package webhook

import (
	"cmp"
	"context"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/store"
)

// Obstacles holds the refusals that a tenant would get, whatever it asked for in detail.
type Obstacles struct {
	Add                    error // another endpoint
	Change, Resume, Delete error // one that it has
}

// Obstacles lets a page leave out what could only fail. It decides nothing: each change asks the same rules itself.
// id may be empty. A caller who is no tenant meets none.
func (w *Webhooks) Obstacles(ctx context.Context, caller acl.Caller, project, id string) (o Obstacles, err error) {
	if !caller.IsTenant() || !caller.Can(acl.Endpoints, project) {
		return o, nil
	}
	err = w.store.Read(ctx, func(tx *store.Tx) error {
		reading := &store.Change{Tx: tx, Caller: caller}
		o.Add = checkAdding(reading, project)
		if id == "" {
			return nil
		}
		e, err := endpoint.Load(tx, caller, project, id)
		o.Change, o.Delete = e.CheckSettableBy(caller), checkDeleting(reading, &e)
		o.Resume = cmp.Or(w.checkTenantRuns(caller, project), e.CheckResumableBy(caller))
		return err
	})
	return o, err
}

func checkAdding(c *store.Change, project string) error {
	return cmp.Or(endpoint.RequireRoom(c, project), endpoint.RefuseWayRound(c, func(*endpoint.Endpoint) bool { return true }))
}

func checkDeleting(c *store.Change, e *endpoint.Endpoint) error {
	return cmp.Or(e.CheckSettableBy(c.Caller), endpoint.RefuseWayRound(c, func(paused *endpoint.Endpoint) bool { return paused.ID == e.ID }))
}

// checkTenantRuns only explains. It is the queue that holds a paused tenant's endpoints, whatever their status.
func (w *Webhooks) checkTenantRuns(caller acl.Caller, project string) error {
	if pause := w.queue.Endpoints.PauseOf(project, caller.Tenant); pause.Reason != "" {
		return acl.Refuse(acl.MissingScope, "an administrator has paused all of this tenant's endpoints (%s); ask them to resume it", pause.Reason)
	}
	return nil
}
