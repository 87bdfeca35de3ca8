package webhook

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

// SecretNotice is how long a receiver gets to learn a new secret, unless the caller says otherwise.
const SecretNotice = 24 * time.Hour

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
		if err := endpoint.RequireRoom(c, project); err != nil {
			return err
		}
		if err := queue.AddLane(c.Tx, e.ID); err != nil {
			return err
		}
		return e.Save(c, "endpoint.created", e.Detail())
	})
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
		if err := w.changeTenant(c, e, &next); err != nil {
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

// changeTenant keeps the deliveries of one tenant or hub from going to another's endpoint: none may
// be waiting, and those that have finished can never be queued again. The queue checks each attempt too.
func (w *Webhooks) changeTenant(c *store.Change, was, next *endpoint.Endpoint) (err error) {
	if next.Serves(was.TenantID, was.HubID) {
		return nil
	}
	if err := w.queue.AddHealth(c.Tx, next); err != nil {
		return err
	}
	if next.Health.Waiting > 0 {
		return acl.Refuse(acl.Conflict, "deliveries for the endpoint's present tenantId and hubId are waiting; let them finish first, or make a new endpoint")
	}
	next.RoutedAfter, err = queue.NewestID(c.Tx, next.Project, next.ID)
	if err != nil || !next.PassesToTenant(was) {
		return err
	}
	// The secret stays, since the receiver may be the same one under a new name.
	if earlier, _ := was.Owner(); earlier != "" {
		next.Warning = strings.TrimPrefix(next.Warning+". The new tenant sees the url, name and description, and the earlier one may know "+
			"the secret; unless both are one customer, change those too", ". ")
	}
	next.ForgetTenantsPause()
	return queue.AddLane(c.Tx, next.ID)
}

// DeleteEndpoint removes an endpoint and its secrets. Its waiting deliveries are cancelled by the next sweep.
func (w *Webhooks) DeleteEndpoint(ctx context.Context, caller acl.Caller, project, id string) error {
	_, err := w.edit(ctx, caller, project, id, func(c *store.Change, e *endpoint.Endpoint) error {
		if err := e.CheckSettableBy(caller); err != nil {
			return err
		}
		return e.Delete(c)
	})
	return err
}

// Pause holds an endpoint's deliveries back. Attempts in flight finish.
func (w *Webhooks) Pause(ctx context.Context, caller acl.Caller, project, id string) (endpoint.Endpoint, error) {
	return w.edit(ctx, caller, project, id, func(c *store.Change, e *endpoint.Endpoint) error {
		if caller.IsTenant() {
			return e.Pause(c, endpoint.PausedByTenant)
		}
		return e.Pause(c, endpoint.PausedByHand)
	})
}

// Resume forgets a paused endpoint's failures, and makes everything that waits for it due.
func (w *Webhooks) Resume(ctx context.Context, caller acl.Caller, project, id string) (endpoint.Endpoint, error) {
	return w.edit(ctx, caller, project, id, func(c *store.Change, e *endpoint.Endpoint) error {
		if e.Status != endpoint.Paused {
			return nil
		}
		if err := e.Resume(c); err != nil {
			return err
		}
		return queue.Reopen(c, id)
	})
}

// RotateSecret gives an endpoint a secret that takes over at a time, by default after SecretNotice.
// A time in the past means now. It replaces a new secret that has yet to take over. given may be empty.
func (w *Webhooks) RotateSecret(ctx context.Context, caller acl.Caller, project, id string, given secret.Value, at time.Time) (e endpoint.Endpoint, shared secret.Value, err error) {
	e, err = w.edit(ctx, caller, project, id, func(c *store.Change, e *endpoint.Endpoint) error {
		if err := e.CheckSettableBy(caller); err != nil {
			return err
		}
		shared, err = endpoint.ChooseSecret(given, e.Format)
		if err != nil {
			return err
		}
		switch {
		case at.IsZero():
			at = c.At.Add(SecretNotice).Truncate(time.Second)
		case at.After(c.At.AddDate(1, 0, 0)):
			return acl.Refuse(acl.InvalidRequest, "activatesAt is more than a year away; give an earlier time")
		}
		e.Secret, e.NextSecret = e.SecretAt(c.At), w.secrets.Seal(shared, id)
		e.SecretActivatesAt = at.UTC().Truncate(time.Millisecond)
		e.NoteEditor(caller.ID)
		e.WarnOfSecret(shared)
		if !at.After(c.At) { // the old secret may have leaked, so not even a slow clock may use it
			e.Secret, e.NextSecret, e.SecretActivatesAt = e.NextSecret, nil, c.At
		}
		return e.Save(c, "endpoint.secret_rotated", store.Detail{"activatesAt": e.SecretActivatesAt.Format(time.RFC3339)})
	})
	return e, shared, err
}
