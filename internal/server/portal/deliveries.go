package portal

import (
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

func showEvents(c *call) error {
	var f queue.EventFilter
	fields := filters{"eventId": &f.ID, "eventType": &f.Type, "tenantId": &f.TenantID, "actor": actor{&f.Actor}, "since": &f.Since}
	f.Unmatched = c.form.Has("unmatched")
	list, err := filtered(c, ops.ListEvents, &f, fields)
	if err != nil {
		return err
	}
	return c.show("events", "Events", data{"List": list})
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
	if ops.ListEvents.Permit(c.caller, c.project) == nil {
		events, err := run(c, ops.ListEvents, ops.Listing[queue.EventFilter]{Filter: queue.EventFilter{ID: delivery.EventID}})
		if err != nil {
			return err
		}
		d["Events"] = events.Items // none if release 0.1 accepted it
	}
	if ops.GetDeliveryBody.Permit(c.caller, c.project) == nil && delivery.Size() <= shownBody {
		body, err := run(c, ops.GetDeliveryBody, c.one())
		d["Body"] = string(body)
		if err != nil {
			d["NoBody"] = inPlainWords(c.refusal(err).Detail)
		}
	}
	return c.show("delivery", delivery.EventType, d)
}

func sendBody(c *call) error {
	release := func() {}
	defer func() { release() }()
	c.op.Reserve = func(size int64) error {
		reserved, err := c.Reserve(c.ctx(), c.caller.Actor(), size)
		if err == nil {
			release = reserved
		}
		return err
	}
	body, err := run(c, ops.GetDeliveryBody, c.one())
	if err == nil {
		c.download(c.id+".json", "application/json", body)
	}
	return err
}

func retryDelivery(c *call) (outcome, error) {
	d, err := run(c, ops.RetryDelivery, ops.Retry{One: c.one(), SignAgain: c.form.Has("signAgain")})
	o := outcome{Page: c.in("/deliveries/" + c.id), Notice: good("The delivery is queued.")}
	if d.Attempting {
		o.Notice = warn("An attempt is under way, so none was added.")
	}
	if d.Blocked != "" {
		o.Notice = warn("The delivery is blocked, so it is not sent.")
	}
	o.Notice = o.Notice.but(c.ifPaused(d.EndpointID)).but(d.Warning)
	return o, err
}
