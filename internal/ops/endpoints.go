package ops

import (
	"context"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/delivery/webhook"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

const (
	inEndpoint    = inProject + "/endpoints/{id}"
	settingsUsage = `any of url, name, headers, format, environment, eventTypes, tenantId, hubId, retryLimit, ordered and description`
)

// ListEndpoints lists endpoints and how they are doing.
var ListEndpoints = declare(Declaration{
	Name: "listEndpoints", Method: "GET", Path: inProject + "/endpoints", Scope: acl.SeeEndpoints, NeedsServer: true,
}, func(ctx context.Context, c *Call, in Listing[webhook.EndpointFilter]) (db.List[endpoint.Endpoint], error) {
	return c.Webhooks.Endpoints(ctx, c.Caller, c.Project, in.Filter, in.Page)
})

// EndpointRequest is the input of CreateEndpoint.
type EndpointRequest struct {
	endpoint.Spec
	Secret string `json:"secret"` // empty to have one made
}

// NewEndpoint is an endpoint with the secret that is shown once.
type NewEndpoint struct {
	endpoint.Endpoint
	Secret string `json:"secret"`
}

// Location is the last part of the endpoint's path.
func (e NewEndpoint) Location() string { return e.ID }

// CreateEndpoint makes an endpoint.
var CreateEndpoint = declare(Declaration{
	Name: "createEndpoint", Method: "POST", Path: inProject + "/endpoints", Scope: acl.Endpoints, NeedsServer: true,
	Usage: `send {"url":"https://…"}, with secret and ` + settingsUsage + ` if wanted`, Status: http.StatusCreated,
}, func(ctx context.Context, c *Call, in EndpointRequest) (NewEndpoint, error) {
	e, shared, err := c.Webhooks.CreateEndpoint(ctx, c.Caller, c.Project, in.Spec, secret.Text(in.Secret))
	return NewEndpoint{e, string(shared.Reveal())}, err
})

// GetEndpoint returns an endpoint's settings and health.
var GetEndpoint = declare(Declaration{
	Name: "getEndpoint", Method: "GET", Path: inEndpoint, Scope: acl.SeeEndpoints, NeedsServer: true,
}, func(ctx context.Context, c *Call, in One) (endpoint.Endpoint, error) {
	return c.Webhooks.Endpoint(ctx, c.Caller, c.Project, in.ID)
})

// EndpointChange is the input of UpdateEndpoint.
type EndpointChange struct {
	One
	endpoint.Spec
}

// UpdateEndpoint changes an endpoint's settings.
var UpdateEndpoint = declare(Declaration{
	Name: "updateEndpoint", Method: "PATCH", Path: inEndpoint, Scope: acl.Endpoints, NeedsServer: true,
	Usage: `send an object with ` + settingsUsage + `, or headerChanges`,
}, func(ctx context.Context, c *Call, in EndpointChange) (endpoint.Endpoint, error) {
	return c.Webhooks.AsSeen(in.Seen).UpdateEndpoint(ctx, c.Caller, c.Project, in.ID, in.Spec)
})

// DeleteEndpoint deletes an endpoint, and cancels its pending deliveries.
var DeleteEndpoint = declare(Declaration{
	Name: "deleteEndpoint", Method: "DELETE", Path: inEndpoint, Scope: acl.Endpoints, NeedsServer: true, Status: http.StatusNoContent,
}, func(ctx context.Context, c *Call, in One) (None, error) {
	return None{}, c.Webhooks.AsSeen(in.Seen).DeleteEndpoint(ctx, c.Caller, c.Project, in.ID)
})

// PauseRequest is the input of PauseEndpoint.
type PauseRequest struct {
	One
	Reason string `json:"reason"` // which the tenant sees
}

// PauseEndpoint makes an endpoint's deliveries wait.
var PauseEndpoint = declare(Declaration{
	Name: "pauseEndpoint", Method: "POST", Path: inEndpoint + "/pause", Scope: acl.Endpoints, NeedsServer: true,
	Usage: "send {}, with reason if wanted", OptionalBody: true,
}, func(ctx context.Context, c *Call, in PauseRequest) (endpoint.Endpoint, error) {
	return c.Webhooks.Pause(ctx, c.Caller, c.Project, in.ID, in.Reason)
})

// ResumeEndpoint sends an endpoint's waiting deliveries.
var ResumeEndpoint = declare(Declaration{
	Name: "resumeEndpoint", Method: "POST", Path: inEndpoint + "/resume", Scope: acl.Endpoints, NeedsServer: true,
}, func(ctx context.Context, c *Call, in One) (endpoint.Endpoint, error) {
	return c.Webhooks.AsSeen(in.Seen).Resume(ctx, c.Caller, c.Project, in.ID)
})

// TestEndpoint sends an endpoint a test event.
var TestEndpoint = declare(Declaration{
	Name: "testEndpoint", Method: "POST", Path: inEndpoint + "/test", Scope: acl.Endpoints, NeedsServer: true, NeedsRoom: true,
	Status: http.StatusAccepted,
}, func(ctx context.Context, c *Call, in One) (queue.Receipt, error) {
	return c.Webhooks.SendTest(ctx, c.Caller, c.Project, in.ID)
})

// Replay is the input of ReplayEndpoint.
type Replay struct {
	One
	queue.Replay
}

// ReplayEndpoint sends an endpoint its failed or delivered deliveries again, or the events that it missed.
var ReplayEndpoint = declare(Declaration{
	Name: "replayEndpoint", Method: "POST", Path: inEndpoint + "/replay", Scope: acl.Endpoints, NeedsServer: true,
	Usage: `send {"since":"2027-01-31T00:00:00Z"}, with include, dryRun, signAgain and cursor if wanted`, Status: http.StatusAccepted,
}, func(ctx context.Context, c *Call, in Replay) (queue.Replayed, error) {
	return c.Webhooks.Replay(ctx, c.Caller, c.Project, in.ID, in.Replay)
})

// SecretRequest is the input of RotateEndpointSecret. The server chooses what is left out.
type SecretRequest struct {
	One
	Secret      string    `json:"secret"`
	ActivatesAt time.Time `json:"activatesAt"`
	Replace     bool      `json:"replace"` // a new secret that has yet to take over
}

// NewSecret is an endpoint's next secret.
type NewSecret struct {
	Secret      string    `json:"secret"`
	ActivatesAt time.Time `json:"activatesAt"`
	Warning     string    `json:"warning,omitzero"`
}

// RotateEndpointSecret gives an endpoint a new secret.
var RotateEndpointSecret = declare(Declaration{
	Name: "rotateEndpointSecret", Method: "POST", Path: inEndpoint + "/secret", Scope: acl.Endpoints, NeedsServer: true,
	Usage: "send {}, with activatesAt, secret and replace if wanted", OptionalBody: true,
}, func(ctx context.Context, c *Call, in SecretRequest) (NewSecret, error) {
	e, shared, err := c.Webhooks.AsSeen(in.Seen).RotateSecret(ctx, c.Caller, c.Project, in.ID, secret.Text(in.Secret), in.ActivatesAt, in.Replace)
	return NewSecret{string(shared.Reveal()), e.SecretActivatesAt, e.Warning}, err
})

// settingsAsSent writes settings for a request. The types cannot do it themselves, or any encoder would reveal the headers.
var settingsAsSent = json.WithMarshalers(json.JoinMarshalers(
	json.MarshalFunc(func(setting endpoint.Clearable) ([]byte, error) {
		if setting.Value == "" {
			return []byte("null"), nil
		}
		return json.Marshal(setting.Value)
	}),
	json.MarshalFunc(func(headers endpoint.HeaderSpec) ([]byte, error) {
		revealed := map[string]string{}
		for name, value := range headers.Values {
			revealed[name] = string(value.Reveal())
		}
		return json.Marshal(revealed)
	}),
	json.MarshalFunc(func(changes endpoint.HeaderChanges) ([]byte, error) {
		revealed := map[string]*string{}
		for name, value := range changes {
			revealed[name] = nil
			if value != nil {
				revealed[name] = new(string(value.Reveal()))
			}
		}
		return json.Marshal(revealed)
	}),
))
