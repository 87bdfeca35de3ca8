package webhook

import (
	"context"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
)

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
