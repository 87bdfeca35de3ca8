package ops

import (
	"context"
	"net/http"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

const inDelivery = inProject + "/deliveries/{id}"

// PublishEvent stores an event and queues its deliveries. The API has a reader for its body, and the queue
// takes the room that it needs, since a duplicate needs none.
var PublishEvent = declare(Declaration{
	Name: "publishEvent", Method: "POST", Path: inProject + "/events", Scope: acl.Publish, NeedsServer: true, Status: http.StatusAccepted,
}, func(ctx context.Context, c *Call, ev *event.Event) (queue.Receipt, error) {
	return c.Webhooks.Publish(ctx, c.Caller, c.Project, ev)
})

// ListEvents lists events, without their content.
var ListEvents = declare(Declaration{
	Name: "listEvents", Method: "GET", Path: inProject + "/events", Scope: acl.Read, NeedsServer: true,
}, func(ctx context.Context, c *Call, in Listing[queue.EventFilter]) (db.List[queue.EventSummary], error) {
	return c.Webhooks.Events(ctx, c.Caller, c.Project, in.Filter, in.Page)
})

// GetEvent returns an event, with who got it and who did not.
var GetEvent = declare(Declaration{
	Name: "getEvent", Method: "GET", Path: inProject + "/events/{id}", Scope: acl.SeeEndpoints, NeedsServer: true,
}, func(ctx context.Context, c *Call, in One) (queue.EventReport, error) {
	return c.Webhooks.Event(ctx, c.Caller, c.Project, in.ID, c.Reserve)
})

// Sending is the input of SendEvent.
type Sending struct {
	One
	EndpointID string `json:"endpointId"`
	SignAgain  bool   `json:"signAgain,omitzero"`
}

// SendEvent queues one retained event for an endpoint that matches it.
var SendEvent = declare(Declaration{
	Name: "sendEvent", Method: "POST", Path: inProject + "/events/{id}/send", Scope: acl.Endpoints, NeedsServer: true, Status: http.StatusAccepted,
	Usage: `send {"endpointId":"ID"}, with signAgain if wanted`,
}, func(ctx context.Context, c *Call, in Sending) (queue.Delivery, error) {
	return c.Webhooks.SendEvent(ctx, c.Caller, c.Project, in.ID, in.EndpointID, in.SignAgain)
})

// ListEventTypes lists the types of the retained events.
var ListEventTypes = declare(Declaration{
	Name: "listEventTypes", Method: "GET", Path: inProject + "/event-types", Scope: acl.SeeEndpoints, NeedsServer: true,
}, func(ctx context.Context, c *Call, _ None) (queue.EventTypes, error) {
	return c.Webhooks.EventTypes(ctx, c.Caller, c.Project)
})

// ListDeliveries lists deliveries.
var ListDeliveries = declare(Declaration{
	Name: "listDeliveries", Method: "GET", Path: inProject + "/deliveries", Scope: acl.SeeEndpoints, NeedsServer: true,
}, func(ctx context.Context, c *Call, in Listing[queue.Filter]) (db.List[queue.Delivery], error) {
	return c.Webhooks.Deliveries(ctx, c.Caller, c.Project, in.Filter, in.Page)
})

// GetDelivery returns a delivery and its attempts.
var GetDelivery = declare(Declaration{
	Name: "getDelivery", Method: "GET", Path: inDelivery, Scope: acl.SeeEndpoints, NeedsServer: true,
}, func(ctx context.Context, c *Call, in One) (queue.Delivery, error) {
	return c.Webhooks.Delivery(ctx, c.Caller, c.Project, in.ID)
})

// GetDeliveryBody returns a delivery's body, as it was last sent.
var GetDeliveryBody = declare(Declaration{
	Name: "getDeliveryBody", Method: "GET", Path: inDelivery + "/body", Scope: acl.Endpoints, NeedsServer: true,
}, func(ctx context.Context, c *Call, in One) ([]byte, error) {
	if c.Reserve != nil {
		d, err := c.Webhooks.Delivery(ctx, c.Caller, c.Project, in.ID)
		if err != nil {
			return nil, err
		}
		if err := c.Reserve(d.Size()); err != nil {
			return nil, err
		}
	}
	return c.Webhooks.Body(ctx, c.Caller, c.Project, in.ID)
})

// Retry is the input of RetryDelivery.
type Retry struct {
	One
	SignAgain bool `json:"signAgain,omitzero"`
}

// RetryDelivery has a delivery attempted now.
var RetryDelivery = declare(Declaration{
	Name: "retryDelivery", Method: "POST", Path: inDelivery + "/retry", Scope: acl.Endpoints, NeedsServer: true, Status: http.StatusAccepted,
	Usage: "send {}, with signAgain if wanted", OptionalBody: true,
}, func(ctx context.Context, c *Call, in Retry) (queue.Delivery, error) {
	return c.Webhooks.Retry(ctx, c.Caller, c.Project, in.ID, in.SignAgain)
})

// EraseEvent removes an event's content and the replies to it, and cancels its waiting deliveries.
var EraseEvent = declare(Declaration{
	Name: "eraseEvent", Method: "DELETE", Path: inProject + "/events/{id}", Scope: acl.Admin, NeedsServer: true,
}, func(ctx context.Context, c *Call, in One) (queue.Erasure, error) {
	return c.Webhooks.Erase(ctx, c.Caller, c.Project, in.ID)
})

// CancelDelivery ends a pending delivery.
var CancelDelivery = declare(Declaration{
	Name: "cancelDelivery", Method: "POST", Path: inDelivery + "/cancel", Scope: acl.Endpoints, NeedsServer: true,
}, func(ctx context.Context, c *Call, in One) (queue.Delivery, error) {
	return c.Webhooks.Cancel(ctx, c.Caller, c.Project, in.ID)
})
