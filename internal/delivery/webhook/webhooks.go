// Package webhook is what callers may do with endpoints, events and deliveries, and the permission
// that each takes. Below it, event parses and writes events, endpoint holds and routes to endpoints,
// and queue stores and sends deliveries.
//
// A scope says what a caller may do, and the resource says to what. Every endpoint is read through
// endpoint.Load or endpoint.OfTenant, and every delivery passes the queue's one check of who reaches
// it, so no operation has a check of its own to forget.
package webhook

import (
	"context"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/signer/live"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// Webhooks is the endpoints, events and deliveries of one store.
type Webhooks struct {
	store   *store.Store
	view    *live.View
	queue   *queue.Queue
	secrets seal.Box
	seen    string // see AsSeen
}

// New returns the webhooks of a store.
func New(s *store.Store, view *live.View, q *queue.Queue) *Webhooks {
	return &Webhooks{store: s, view: view, queue: q, secrets: endpoint.Secrets(s.Key())}
}

// ErrChanged refuses a change that was asked for with an older version of the endpoint in view.
var ErrChanged = acl.Refuse(acl.Conflict, "someone changed this endpoint after you opened the page, so nothing was done; look at it as it is now, and try again")

// AsSeen returns webhooks that change an endpoint only while it has the Version that the caller saw.
// An empty version stands for any.
func (w *Webhooks) AsSeen(version string) *Webhooks {
	bound := *w
	bound.seen = version
	return &bound
}

func (w *Webhooks) checkVersion(e *endpoint.Endpoint) error {
	if w.seen != "" && w.seen != e.Version {
		return ErrChanged
	}
	return nil
}

// permit refuses a caller without the scope, and a project that does not exist.
func (w *Webhooks) permit(ctx context.Context, caller acl.Caller, scope acl.Scope, project string) error {
	if err := caller.May(scope, project); err != nil {
		return err
	}
	_, err := w.view.Project(ctx, project)
	return err
}

// edit runs fn on an endpoint as one change, and returns the endpoint as it then stands.
func (w *Webhooks) edit(ctx context.Context, caller acl.Caller, project, id string, fn func(*store.Change, *endpoint.Endpoint) error) (endpoint.Endpoint, error) {
	if err := w.permit(ctx, caller, acl.Endpoints, project); err != nil {
		return endpoint.Endpoint{}, err
	}
	e, err := w.queue.Edit(ctx, caller, project, id, func(c *store.Change, e *endpoint.Endpoint) error {
		if err := w.checkVersion(e); err != nil {
			return err
		}
		return fn(c, e)
	})
	if err != nil {
		return endpoint.Endpoint{}, err
	}
	w.describeChanged(ctx, caller, &e)
	return e, nil
}

// describeChanged makes an endpoint that was just saved fit to show. Counting a backlog takes time, so it holds
// no lock. If it fails, the change stands all the same.
func (w *Webhooks) describeChanged(ctx context.Context, caller acl.Caller, e *endpoint.Endpoint) {
	e.Redact(caller)
	if w.store.CatchUp(ctx) == nil {
		_ = w.store.Read(ctx, func(tx *store.Tx) error { return w.queue.AddHealth(tx, e) })
	}
}
