package ops

import (
	"context"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
)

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
