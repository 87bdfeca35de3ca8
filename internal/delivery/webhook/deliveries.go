package webhook

import (
	"cmp"
	"context"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

// Publish stores an event, with a delivery for each endpoint that wants it.
func (w *Webhooks) Publish(ctx context.Context, caller acl.Caller, project string, ev *event.Event) (queue.Receipt, error) {
	if err := w.permit(ctx, caller, acl.Publish, project); err != nil {
		return queue.Receipt{}, err
	}
	if ev.HasSnapshot() && !caller.Can(acl.Sign, project) {
		return queue.Receipt{}, acl.Refuse(acl.MissingScope, `an event with a snapshot gets it signed, so it needs the "sign" scope as well as "publish"; use a token that has both`)
	}
	if caller.IsPerson() {
		if err := w.store.Read(ctx, func(tx *store.Tx) error { return queue.RefuseStopped(tx, caller) }); err != nil {
			return queue.Receipt{}, err
		}
	}
	return w.queue.Publish(ctx, caller, project, ev)
}

// SendTest publishes a test event to one endpoint, whatever types it asked for.
func (w *Webhooks) SendTest(ctx context.Context, caller acl.Caller, project, id string) (receipt queue.Receipt, err error) {
	_, err = w.edit(ctx, caller, project, id, func(c *store.Change, e *endpoint.Endpoint) (err error) {
		if err := cmp.Or(w.store.CheckRoom(), queue.RefuseStopped(c.Tx, caller)); err != nil {
			return err
		}
		receipt, err = queue.PublishTo(c, e, event.Test(e.Owner()))
		c.Record(project, "endpoint.tested", id, store.Detail{"eventId": receipt.ID})
		return err
	})
	return receipt, err
}

// Events lists a project's events, without their content.
func (w *Webhooks) Events(ctx context.Context, caller acl.Caller, project string, f queue.EventFilter, page db.Page) (db.List[queue.EventSummary], error) {
	if err := w.permit(ctx, caller, acl.Read, project); err != nil {
		return db.List[queue.EventSummary]{}, err
	}
	return w.queue.Events(ctx, project, f, page)
}

// Event returns an event, with who got it and who did not. reserve, if set, pays for the content's memory.
func (w *Webhooks) Event(ctx context.Context, caller acl.Caller, project, id string, reserve func(int64) error) (queue.EventReport, error) {
	if err := w.permit(ctx, caller, acl.SeeEndpoints, project); err != nil {
		return queue.EventReport{}, err
	}
	return w.queue.Event(ctx, caller, project, id, reserve)
}

// EventTypes lists the types of the retained events.
func (w *Webhooks) EventTypes(ctx context.Context, caller acl.Caller, project string) (queue.EventTypes, error) {
	if err := w.permit(ctx, caller, acl.SeeEndpoints, project); err != nil {
		return queue.EventTypes{}, err
	}
	return w.queue.EventTypes(ctx, caller, project)
}

// Deliveries lists a project's deliveries.
func (w *Webhooks) Deliveries(ctx context.Context, caller acl.Caller, project string, f queue.Filter, page db.Page) (db.List[queue.Delivery], error) {
	if err := w.permit(ctx, caller, acl.SeeEndpoints, project); err != nil {
		return db.List[queue.Delivery]{}, err
	}
	return w.queue.List(ctx, caller, project, f, page)
}

// Delivery returns one delivery.
func (w *Webhooks) Delivery(ctx context.Context, caller acl.Caller, project, id string) (queue.Delivery, error) {
	if err := w.permit(ctx, caller, acl.SeeEndpoints, project); err != nil {
		return queue.Delivery{}, err
	}
	return w.queue.Get(ctx, caller, project, id)
}

// Body returns the body of a delivery's last attempt.
func (w *Webhooks) Body(ctx context.Context, caller acl.Caller, project, id string) ([]byte, error) {
	if err := w.permit(ctx, caller, acl.Endpoints, project); err != nil {
		return nil, err
	}
	return w.queue.Body(ctx, caller, project, id)
}

// Retry makes a delivery due now. With signAgain, its snapshot is signed in an admin's name if the queue may not sign it again by itself.
func (w *Webhooks) Retry(ctx context.Context, caller acl.Caller, project, id string, signAgain bool) (queue.Delivery, error) {
	if err := w.permit(ctx, caller, scopeToSend(signAgain), project); err != nil {
		return queue.Delivery{}, err
	}
	return w.queue.Retry(ctx, caller, project, id, signAgain)
}

// Erase removes an event's content and the replies to it, and cancels its waiting deliveries.
func (w *Webhooks) Erase(ctx context.Context, caller acl.Caller, project, id string) (queue.Erasure, error) {
	if err := w.permit(ctx, caller, acl.Admin, project); err != nil {
		return queue.Erasure{}, err
	}
	return w.queue.Erase(ctx, caller, project, id)
}

// Cancel ends a pending delivery.
func (w *Webhooks) Cancel(ctx context.Context, caller acl.Caller, project, id string) (queue.Delivery, error) {
	if err := w.permit(ctx, caller, acl.Endpoints, project); err != nil {
		return queue.Delivery{}, err
	}
	return w.queue.Cancel(ctx, caller, project, id)
}

// Replay queues an endpoint's failed or delivered deliveries again, or the events that it missed.
func (w *Webhooks) Replay(ctx context.Context, caller acl.Caller, project, id string, request queue.Replay) (queue.Replayed, error) {
	if request.Since.IsZero() {
		return queue.Replayed{}, acl.Refuse(acl.InvalidRequest, `since is missing; give a time such as "2027-01-31T00:00:00Z"`)
	}
	if err := w.permit(ctx, caller, scopeToSend(request.SignAgain), project); err != nil {
		return queue.Replayed{}, err
	}
	return w.queue.Replay(ctx, caller, project, id, request)
}

// SendEvent queues one retained event for an endpoint that matches it.
func (w *Webhooks) SendEvent(ctx context.Context, caller acl.Caller, project, eventID, endpointID string, signAgain bool) (queue.Delivery, error) {
	if err := w.permit(ctx, caller, scopeToSend(signAgain), project); err != nil {
		return queue.Delivery{}, err
	}
	return w.queue.Send(ctx, caller, project, eventID, endpointID, signAgain)
}

func scopeToSend(signAgain bool) acl.Scope {
	if signAgain {
		return acl.Admin
	}
	return acl.Endpoints
}
