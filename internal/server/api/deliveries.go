package api

import (
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
)

func publishEvent(c *call) error {
	limits := &c.api.limits
	body, err := c.readObject(bodyRule{"the event", limits.Event, withCopy, raiseLimit}, event.Usage)
	if err != nil {
		return err
	}
	ev, err := event.Parse(body, event.Limits{Depth: limits.EventDepth, Snapshot: limits.Snapshot})
	if err != nil {
		return err
	}
	return c.accepted(c.backend.Webhooks.Publish(c.ctx(), c.caller, c.project, ev))
}

func listEvents(c *call) error {
	var f queue.EventFilter
	page, err := c.readPage(params{"id": &f.ID, "type": &f.Type, "tenantId": &f.TenantID, "actor": &f.Actor, "since": &f.Since})
	if err != nil {
		return err
	}
	return c.ok(c.backend.Webhooks.Events(c.ctx(), c.caller, c.project, f, page))
}

func listDeliveries(c *call) error {
	var f queue.Filter
	page, err := c.readPage(params{"endpointId": &f.EndpointID, "eventId": &f.EventID, "status": (*string)(&f.Status), "since": &f.Since})
	if err != nil {
		return err
	}
	return c.ok(c.backend.Webhooks.Deliveries(c.ctx(), c.caller, c.project, f, page))
}

func getDelivery(c *call) error {
	return c.ok(c.backend.Webhooks.Delivery(c.ctx(), c.caller, c.project, c.Param("id")))
}

func getDeliveryBody(c *call) error {
	d, err := c.backend.Webhooks.Delivery(c.ctx(), c.caller, c.project, c.Param("id"))
	if err != nil {
		return err
	}
	if d.Size() > smallBody {
		err = c.reserve(d.Size() * withCopy)
	} else {
		err = c.draw(c.api.replies, d.Size()*withCopy)
	}
	if err != nil {
		return err
	}
	body, err := c.backend.Webhooks.Body(c.ctx(), c.caller, c.project, d.ID)
	c.header().Set("X-Content-Type-Options", "nosniff")
	return c.sendUncached(contentJSON, body, err)
}

func retryDelivery(c *call) error {
	if err := c.readOptionalJSON(&struct{}{}, actionUsage); err != nil {
		return err
	}
	return c.accepted(c.backend.Webhooks.Retry(c.ctx(), c.caller, c.project, c.Param("id")))
}
