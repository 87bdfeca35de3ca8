package queue

import (
	"cmp"
	"context"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/store"
)

var errVoidSignature = acl.Refuse(acl.Conflict,
	"the signature of this event's snapshot is void; an admin who knows that it is no forgery may send it with signAgain")

// Send queues one retained event for an endpoint that matches it. If it has a delivery to that endpoint, this is Retry.
func (q *Queue) Send(ctx context.Context, caller acl.Caller, project, eventID, endpointID string, signAgain bool) (Delivery, error) {
	if err := q.store.CatchUp(ctx); err != nil {
		return Delivery{}, err
	}
	d, err := store.Get(ctx, q.store, func(tx *store.Tx) (*Delivery, error) { return q.drawUp(tx, caller, project, eventID, endpointID) })
	if err != nil {
		return Delivery{}, err
	}
	if d.Status != unsent {
		return q.Retry(ctx, caller, project, d.ID, signAgain)
	}
	d, err = q.sendNew(ctx, resend{caller: caller, signAgain: signAgain}, d)
	if err != nil {
		return Delivery{}, err
	}
	return q.Get(ctx, caller, project, d.ID)
}

// drawUp returns an event's delivery to an endpoint, which is unsent if it has none.
func (q *Queue) drawUp(tx *store.Tx, caller acl.Caller, project, eventID, endpointID string) (*Delivery, error) {
	s, err := loadSummary(tx, caller, project, eventID)
	if err != nil {
		return nil, err
	}
	if endpointID == "" {
		return nil, acl.Invalid("endpointId", "endpointId is missing; name the endpoint that is to get the event")
	}
	e, err := endpoint.Load(tx, caller, project, endpointID)
	if err != nil {
		return nil, err
	}
	existing, err := deliveriesTo(tx, &e, []*EventSummary{&s}, "")
	if err != nil {
		return nil, err
	}
	if d := existing[s.ref]; d != nil {
		return d, nil
	}
	if s.Erased {
		return nil, errErased
	}
	if reason, missed := q.whyNotSent(&s, &e); !missed {
		return nil, acl.Refuse(acl.Conflict, "the event cannot be sent to this endpoint: %s", reason)
	}
	return s.deliveryTo(&e, q.now(), unsent), nil
}

func (q *Queue) sendNew(ctx context.Context, r resend, draft *Delivery) (d *Delivery, err error) {
	r.forecasts, err = q.forecasts(ctx, []*Delivery{draft})
	if err := cmp.Or(err, q.store.TakeRoom(r.caller, rowSize)); err != nil {
		return nil, err
	}
	_, err = q.Edit(ctx, r.caller, draft.project, draft.EndpointID, func(c *store.Change, e *endpoint.Endpoint) (err error) {
		d, err = q.drawUp(c.Tx, r.caller, e.Project, draft.EventID, e.ID)
		if err != nil || d.Status != unsent { // someone else has just sent it
			return err
		}
		sent, err := r.prepare(c, []*Delivery{d})
		switch {
		case err != nil:
			return err
		case sent.void > 0:
			return errVoidSignature
		case sent.refused > 0:
			return acl.Refuse(acl.Conflict, "the event cannot be sent: its publisher was revoked with a cascade")
		}
		detail := store.Detail{"endpointId": e.ID, "deliveryId": d.ID}
		if sent.signedAgain > 0 {
			detail["signedAgain"] = "true"
		}
		c.Record(e.Project, "event.sent", d.EventID, detail)
		return enqueue(c.Tx, c.At, sent.pending)
	})
	return d, err
}
