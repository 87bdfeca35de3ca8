package webhook

import (
	"cmp"
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

// CreateEndpoint adds an endpoint and returns its secret, which cannot be had again. given may be empty.
func (w *Webhooks) CreateEndpoint(ctx context.Context, caller acl.Caller, project string, spec endpoint.Spec, given secret.Value) (endpoint.Endpoint, secret.Value, error) {
	if err := w.permit(ctx, caller, acl.Endpoints, project); err != nil {
		return endpoint.Endpoint{}, secret.Value{}, err
	}
	e, err := spec.Applied(endpoint.Endpoint{
		ID: uuid.NewString(), Project: project, Format: endpoint.Void, Environment: endpoint.Production, RetryLimit: endpoint.DefaultRetryLimit,
		Status: endpoint.Active, CreatedBy: caller.ID, EditedBy: caller.ID, TenantID: caller.Tenant,
	}, w.secrets)
	if forbidden := e.CheckSettableBy(caller); forbidden != nil {
		return endpoint.Endpoint{}, secret.Value{}, acl.All(err, forbidden)
	}
	shared, badSecret := endpoint.ChooseSecret(given, e.Format)
	if err := acl.All(err, acl.InField("secret", badSecret), w.checkURL(ctx, caller, &e)); err != nil {
		return endpoint.Endpoint{}, secret.Value{}, err
	}
	e.Secret = w.secrets.Seal(shared, e.ID)
	e.WarnOfSecret(shared)
	err = w.store.Change(ctx, caller, func(c *store.Change) error {
		e.CreatedAt, e.CreatedSerial = c.At.Truncate(time.Second), c.Serial
		if err := e.RequireFreeName(c); err != nil {
			return err
		}
		if err := checkAdding(c, project); err != nil {
			return err
		}
		if err := queue.AddLane(c.Tx, e.ID); err != nil {
			return err
		}
		return e.Save(c, "endpoint.created", e.Detail())
	})
	if err == nil {
		w.describeChanged(ctx, caller, &e)
	}
	return e, shared, err
}

func (w *Webhooks) checkURL(ctx context.Context, caller acl.Caller, e *endpoint.Endpoint) error {
	return acl.InField("url", e.URLRefusal(caller, w.queue.Client(e).CheckURL(ctx, e.URL)))
}

// UpdateEndpoint changes an endpoint's settings. Deliveries that are waiting go out under the new ones.
func (w *Webhooks) UpdateEndpoint(ctx context.Context, caller acl.Caller, project, id string, spec endpoint.Spec) (endpoint.Endpoint, error) {
	if err := caller.May(acl.Endpoints, project); err != nil {
		return endpoint.Endpoint{}, err
	}
	// The lookup comes before the change, so a slow resolver holds no lock.
	checked, err := w.Endpoint(ctx, caller, project, id)
	if err := cmp.Or(err, w.checkVersion(&checked)); err != nil {
		return endpoint.Endpoint{}, err
	}
	checked, err = w.applied(caller, spec, checked)
	if checked.CheckSettableBy(caller) == nil && (spec.URL != nil || spec.Environment != nil) {
		err = acl.All(err, w.checkURL(ctx, caller, &checked))
	}
	if err != nil {
		return endpoint.Endpoint{}, err
	}
	return w.edit(ctx, caller, project, id, func(c *store.Change, e *endpoint.Endpoint) error {
		next, err := w.applied(caller, spec, *e)
		if err != nil {
			return err
		}
		if next.URL != checked.URL || next.Environment != checked.Environment {
			return acl.Refuse(acl.Conflict, "the endpoint's address was changed meanwhile; read it and try again")
		}
		for _, sealed := range [][]byte{next.SecretAt(c.At), next.NextSecret} {
			shared, held := w.secrets.Open(sealed, id)
			next.WarnOfSecret(shared)
			if held && endpoint.FitsFormat(shared, next.Format) != nil {
				return acl.Invalid("format", "the endpoint's secret does not fit the standard format; have a new one made, and change the format once that has taken over")
			}
		}
		if err := next.RequireFreeName(c); err != nil {
			return err
		}
		if err := endpoint.RefuseWayRound(c, func(paused *endpoint.Endpoint) bool { return paused.ID != id && !next.AimedLike(e) }); err != nil {
			return err
		}
		if err := changeTenant(c, e, &next); err != nil {
			return err
		}
		if e.Ordered && !next.Ordered {
			if err := queue.Unpark(c, id); err != nil {
				return err
			}
		}
		if !next.RoutesLike(e) {
			next.NoteEditor(caller.ID)
		}
		*e = next
		return e.Save(c, "endpoint.updated", e.Detail())
	})
}

// applied returns the endpoint with the settings, if the caller may make that change.
func (w *Webhooks) applied(caller acl.Caller, spec endpoint.Spec, was endpoint.Endpoint) (endpoint.Endpoint, error) {
	next, err := spec.Applied(was, w.secrets)
	return next, cmp.Or(was.CheckSettableBy(caller), err, next.CheckSettableBy(caller))
}

// changeTenant keeps the deliveries of one tenant from going to another's endpoint: none may be waiting,
// and those that have finished can never be queued again. The queue checks each attempt too.
func changeTenant(c *store.Change, was, next *endpoint.Endpoint) error {
	next.HandOver(c, was)
	if next.ServesTenant(was.TenantID) {
		return nil
	}
	waiting, err := queue.NewestID(c.Tx, next.Project, next.ID, queue.Pending)
	if err != nil {
		return err
	}
	if waiting != "" {
		return acl.Refuse(acl.Conflict, "deliveries for the endpoint's present tenantId are waiting; let them finish first, or make a new endpoint")
	}
	next.RoutedAfter, err = queue.NewestID(c.Tx, next.Project, next.ID, "")
	if err != nil {
		return err
	}
	return queue.AddLane(c.Tx, next.ID)
}

// DeleteEndpoint removes an endpoint and its secrets. Its waiting deliveries are cancelled by the next sweep.
func (w *Webhooks) DeleteEndpoint(ctx context.Context, caller acl.Caller, project, id string) error {
	_, err := w.edit(ctx, caller, project, id, func(c *store.Change, e *endpoint.Endpoint) error {
		if err := checkDeleting(c, e); err != nil {
			return err
		}
		return e.Delete(c)
	})
	return err
}
