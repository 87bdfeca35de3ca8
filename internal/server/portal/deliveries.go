package portal

import (
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/ops"
)

// shownBody is the size up to which a delivery's page shows its body. A larger one is only downloaded.
const shownBody = 32 << 10

// latest returns nil before the first attempt.
func latest(d queue.Delivery) *queue.Attempt {
	if len(d.Attempts) == 0 {
		return nil
	}
	return &d.Attempts[len(d.Attempts)-1]
}

func showDeliveries(c *call) error {
	var f queue.Filter
	fields := filters{
		"endpointId": &f.EndpointID, "name": &f.Name, "tenantId": &f.TenantID,
		"eventId": &f.EventID, "eventType": &f.EventType, "status": (*string)(&f.Status), "since": &f.Since,
	}
	list, err := filtered(c, ops.ListDeliveries, &f, fields)
	if err != nil {
		return err
	}
	return c.show("deliveries", "Deliveries", data{"List": list, "Statuses": queue.Statuses(), "To": c.Webhooks.Target(c.caller, c.project, f.EndpointID)})
}

func showDelivery(c *call) error {
	delivery, err := run(c, ops.GetDelivery, c.one())
	if err != nil {
		return err
	}
	d := data{"Delivery": delivery}
	if to := c.Webhooks.TargetOf(c.caller, c.project, delivery); to.Status == endpoint.Active || to.Status == endpoint.Paused {
		e, err := run(c, ops.GetEndpoint, ops.One{ID: to.ID})
		if err != nil {
			return err
		}
		d["Endpoint"], d["Stopped"] = e, e.Held || e.Status == endpoint.Paused
	}
	if ops.ListEvents.Permit(c.caller, c.project) == nil {
		events, err := run(c, ops.ListEvents, ops.Listing[queue.EventFilter]{Filter: queue.EventFilter{ID: delivery.EventID}})
		if err != nil {
			return err
		}
		d["Events"] = events.Items // none if it has come from a store of format 1
	}
	if ops.GetDeliveryBody.Permit(c.caller, c.project) == nil && !delivery.Erased && delivery.Size() <= shownBody {
		body, err := run(c, ops.GetDeliveryBody, c.one())
		d["Body"] = string(body)
		if err != nil {
			d["NoBody"] = inPlainWords(c.explain(c.refusal(err)))
		}
	}
	return c.show("delivery", delivery.EventType, d)
}

// payForContent has the request's operations pay for the memory of a stored body, until release.
func (c *call) payForContent() (release func()) {
	paid := func() {}
	c.op.Reserve = func(size int64) error {
		reserved, err := c.Reserve(c.ctx(), c.caller.Actor(), size)
		if err == nil {
			paid = reserved
		}
		return err
	}
	return func() { paid() }
}

func sendBody(c *call) error {
	release := c.payForContent()
	defer release()
	body, err := run(c, ops.GetDeliveryBody, c.one())
	if err == nil {
		c.download(c.id+".json", "application/json", body)
	}
	return err
}

func retryDelivery(c *call) (outcome, error) {
	d, err := run(c, ops.RetryDelivery, ops.Retry{One: c.one(), SignAgain: c.form.Has("signAgain")})
	return c.queued(d), err
}

// queued leads to a delivery that was just asked for, and says whether it goes.
func (c *call) queued(d queue.Delivery) outcome {
	said := good("The delivery is queued.")
	switch {
	case d.Blocked != "":
		said = warn("The delivery is blocked, so it is not sent.")
	case d.Attempting:
		said = warn("An attempt is under way, so none was added.")
	case d.WaitsFor != "":
		said = warn("The delivery is queued behind an earlier one, which has to end first.")
	}
	return outcome{Page: c.in("/deliveries/" + d.ID), Notice: said.but(c.ifWaiting(d.EndpointID)).but(d.Warning)}
}

func cancelDelivery(c *call) (outcome, error) {
	_, err := run(c, ops.CancelDelivery, c.one())
	return outcome{Notice: good("The delivery is cancelled. An attempt that had begun may still arrive.")}, err
}
