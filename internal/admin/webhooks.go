package admin

import (
	"context"
	"time"

	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/delivery/webhook"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

// Webhooks is the endpoints, events and deliveries of one project on a server. Each method calls the
// route behind the method of the same name in package webhook.
type Webhooks struct {
	Server  Server
	Project string
}

// Settings are members of an endpoint, as the API names them. A nil value removes one.
type Settings map[string]any

// NewEndpoint is an endpoint with the secret that is shown once.
type NewEndpoint struct {
	endpoint.Endpoint
	Secret string `json:"secret"`
}

// NewSecret is an endpoint's next secret. In a request, the server chooses what is left out.
type NewSecret struct {
	Secret      string    `json:"secret,omitzero"`
	ActivatesAt time.Time `json:"activatesAt,omitzero"`
	Warning     string    `json:"warning,omitzero"`
}

func (w Webhooks) route(method string, body any, segments ...string) request {
	return request{method: method, path: inProject(w.Project, segments...), body: body}
}

func (w Webhooks) list(route string, q query, page db.Page) request {
	return request{method: "GET", path: inProject(w.Project, route), query: q.paged(page)}
}

func (w Webhooks) CreateEndpoint(ctx context.Context, settings Settings) (NewEndpoint, error) {
	return call[NewEndpoint](ctx, w.Server, w.route("POST", settings, "endpoints"))
}

func (w Webhooks) Endpoints(ctx context.Context, f webhook.EndpointFilter, page db.Page) (db.List[endpoint.Endpoint], error) {
	q := query{"status": string(f.Status), "name": f.Name, "tenantId": f.TenantID}
	return call[db.List[endpoint.Endpoint]](ctx, w.Server, w.list("endpoints", q, page))
}

func (w Webhooks) Endpoint(ctx context.Context, id string) (endpoint.Endpoint, error) {
	return call[endpoint.Endpoint](ctx, w.Server, w.route("GET", nil, "endpoints", id))
}

func (w Webhooks) UpdateEndpoint(ctx context.Context, id string, settings Settings) (endpoint.Endpoint, error) {
	return call[endpoint.Endpoint](ctx, w.Server, w.route("PATCH", settings, "endpoints", id))
}

func (w Webhooks) DeleteEndpoint(ctx context.Context, id string) error {
	_, err := w.Server.do(ctx, w.route("DELETE", nil, "endpoints", id))
	return err
}

func (w Webhooks) Pause(ctx context.Context, id string) (endpoint.Endpoint, error) {
	return call[endpoint.Endpoint](ctx, w.Server, w.route("POST", nil, "endpoints", id, "pause"))
}

func (w Webhooks) Resume(ctx context.Context, id string) (endpoint.Endpoint, error) {
	return call[endpoint.Endpoint](ctx, w.Server, w.route("POST", nil, "endpoints", id, "resume"))
}

func (w Webhooks) SendTest(ctx context.Context, id string) (queue.Receipt, error) {
	return call[queue.Receipt](ctx, w.Server, w.route("POST", nil, "endpoints", id, "test"))
}

func (w Webhooks) Replay(ctx context.Context, id string, since time.Time) (queue.Replayed, error) {
	return call[queue.Replayed](ctx, w.Server, w.route("POST", map[string]any{"since": since}, "endpoints", id, "replay"))
}

func (w Webhooks) RotateSecret(ctx context.Context, id string, wanted NewSecret) (NewSecret, error) {
	return call[NewSecret](ctx, w.Server, w.route("POST", wanted, "endpoints", id, "secret"))
}

func (w Webhooks) Events(ctx context.Context, f queue.EventFilter, page db.Page) (db.List[queue.EventSummary], error) {
	q := query{"id": f.ID, "type": f.Type, "tenantId": f.TenantID, "actor": f.Actor, "since": timeParam(f.Since)}
	return call[db.List[queue.EventSummary]](ctx, w.Server, w.list("events", q, page))
}

func (w Webhooks) Deliveries(ctx context.Context, f queue.Filter, page db.Page) (db.List[queue.Delivery], error) {
	q := query{"endpointId": f.EndpointID, "eventId": f.EventID, "status": string(f.Status), "since": timeParam(f.Since)}
	return call[db.List[queue.Delivery]](ctx, w.Server, w.list("deliveries", q, page))
}

func (w Webhooks) Delivery(ctx context.Context, id string) (queue.Delivery, error) {
	return call[queue.Delivery](ctx, w.Server, w.route("GET", nil, "deliveries", id))
}

func (w Webhooks) Body(ctx context.Context, id string) ([]byte, error) {
	return w.Server.do(ctx, w.route("GET", nil, "deliveries", id, "body"))
}

func (w Webhooks) Retry(ctx context.Context, id string) (queue.Delivery, error) {
	return call[queue.Delivery](ctx, w.Server, w.route("POST", nil, "deliveries", id, "retry"))
}

// PortalLink is a link that lets a tenant into the portal.
type PortalLink struct {
	URL       string    `json:"url"`
	ExpiresAt time.Time `json:"expiresAt"`
}

// PortalLink calls the route behind token.Tokens.CreateLink.
func (w Webhooks) PortalLink(ctx context.Context, spec token.LinkSpec) (PortalLink, error) {
	return call[PortalLink](ctx, w.Server, w.route("POST", spec, "portal-links"))
}
