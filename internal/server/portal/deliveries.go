package portal

import (
	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/store/db"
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
	list, err := filtered(c, fields, func() (db.List[queue.EventSummary], error) {
		return c.Webhooks.Events(c.ctx(), c.caller, c.project, f, c.cursor())
	})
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
	list, err := filtered(c, fields, func() (db.List[queue.Delivery], error) {
		return c.Webhooks.Deliveries(c.ctx(), c.caller, c.project, f, c.cursor())
	})
	if err != nil {
		return err
	}
	return c.show("deliveries", "Deliveries", data{"List": list, "Statuses": queue.Statuses(), "To": c.Webhooks.Target(c.caller, c.project, f.EndpointID)})
}

func showDelivery(c *call) error {
	delivery, err := c.Webhooks.Delivery(c.ctx(), c.caller, c.project, c.id)
	if err != nil {
		return err
	}
	d := data{"Delivery": delivery}
	if c.caller.May(acl.Read, c.project) == nil {
		events, err := c.Webhooks.Events(c.ctx(), c.caller, c.project, queue.EventFilter{ID: delivery.EventID}, db.Page{})
		if err != nil {
			return err
		}
		d["Events"] = events.Items // none if release 0.1 accepted it
	}
	if c.caller.May(acl.Endpoints, c.project) == nil && delivery.Size() <= shownBody {
		body, err := c.Webhooks.Body(c.ctx(), c.caller, c.project, c.id)
		d["Body"] = string(body)
		if err != nil {
			d["NoBody"] = inPlainWords(c.refusal(err).Detail)
		}
	}
	return c.show("delivery", delivery.EventType, d)
}

func sendBody(c *call) error {
	delivery, err := c.Webhooks.Delivery(c.ctx(), c.caller, c.project, c.id)
	if err != nil {
		return err
	}
	release, err := c.Reserve(c.ctx(), c.caller.Actor(), delivery.Size())
	if err != nil {
		return err
	}
	defer release()
	body, err := c.Webhooks.Body(c.ctx(), c.caller, c.project, c.id)
	if err == nil {
		c.download(delivery.ID+".json", "application/json", body)
	}
	return err
}

func retryDelivery(c *call) (outcome, error) {
	d, err := c.Webhooks.Retry(c.ctx(), c.caller, c.project, c.id)
	return outcome{Page: c.in("/deliveries/" + c.id), Notice: good("The delivery is queued.").but(c.ifPaused(d.EndpointID)).but(d.Warning)}, err
}
