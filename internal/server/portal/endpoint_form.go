package portal

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/ops"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

func showNewEndpoint(c *call) error {
	return c.showSettings("Add an endpoint", endpoint.Endpoint{Format: endpoint.Void, Environment: endpoint.Production, RetryLimit: endpoint.DefaultRetryLimit})
}

func showEditEndpoint(c *call) error {
	e, err := run(c, ops.GetEndpoint, c.one())
	if err != nil {
		return err
	}
	return c.showSettings("Edit the endpoint", e)
}

// showSettings fills the form from the endpoint, unless it is being shown again after a refusal.
func (c *call) showSettings(title string, e endpoint.Endpoint) error {
	if len(c.outcome.Typed) == 0 {
		c.form = url.Values{
			"url": {e.URL}, "name": {e.Name}, "description": {e.Description}, "format": {string(e.Format)}, "environment": {string(e.Environment)},
			"eventTypes": {strings.Join(e.EventTypes, ", ")}, "tenantId": {e.TenantID}, "hubId": {e.HubID},
			"retryLimit": {strconv.FormatInt(e.RetryLimit, 10)}, seenField: {e.Version},
		}
	}
	return c.show("endpoint-form", title, data{"Endpoint": e, "MaxRetries": endpoint.MaxRetryLimit})
}

func (c *call) settings() endpoint.Spec {
	return endpoint.Spec{
		URL: new(c.text("url")), Description: new(c.text("description")), RetryLimit: new(c.number("retryLimit")),
		Format: new(endpoint.Format(c.text("format"))), Environment: new(endpoint.Environment(c.text("environment"))),
		EventTypes: new(strings.Fields(strings.ReplaceAll(c.text("eventTypes"), ",", " "))),
		Name:       endpoint.Clearable{Set: c.form.Has("name"), Value: c.text("name")},
		TenantID:   endpoint.Clearable{Set: !c.caller.IsTenant(), Value: c.text("tenantId")},
		HubID:      endpoint.Clearable{Set: true, Value: c.text("hubId")},
		Headers:    c.headers(),
	}
}

// headers leaves the stored ones as they are if the field is empty, since their values are never shown.
func (c *call) headers() endpoint.HeaderSpec {
	return endpoint.HeaderSpec{Set: c.text("headers") != "" || c.form.Has("noHeaders"), Lines: secret.Text(c.text("headers"))}
}

func createEndpoint(c *call) (outcome, error) {
	e, err := run(c, ops.CreateEndpoint, ops.EndpointRequest{Spec: c.settings(), Secret: c.text("secret")})
	said := good("The endpoint is added. Its receiver checks each delivery with this secret.").but(e.Warning)
	return outcome{Page: c.in("/endpoints/" + e.ID), Notice: said, Secret: e.Secret}, err
}

func updateEndpoint(c *call) (outcome, error) {
	e, err := run(c, ops.UpdateEndpoint, ops.EndpointChange{One: c.one(), Spec: c.settings()})
	return outcome{Page: c.in("/endpoints/" + c.id), Notice: good("The endpoint is saved.").but(e.Warning)}, err
}
