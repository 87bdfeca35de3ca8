package portal

import (
	"cmp"
	"time"

	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/webhook"
	"github.com/voidkeys/voidkeys/internal/ops"
)

// health names an endpoint's state in one word.
func health(e endpoint.Endpoint) string {
	switch {
	case e.Status == endpoint.Paused:
		return "paused"
	case e.Held:
		return "held"
	case e.Health.ConsecutiveFailures > 0 || e.Health.LastFailureAt.After(e.Health.LastSuccessAt): // resuming forgets the count
		return "failing"
	case e.Health.Replayable:
		return "behind"
	case e.Health.LastSuccessAt.IsZero():
		return "untried"
	}
	return "healthy"
}

func showEndpoints(c *call) error {
	var f webhook.EndpointFilter
	fields := filters{"status": (*string)(&f.Status), "name": &f.Name, "tenantId": &f.TenantID, "eventType": &f.EventType}
	list, err := filtered(c, ops.ListEndpoints, &f, fields)
	if err != nil {
		return err
	}
	return c.show("endpoints", "Endpoints", data{"List": list})
}

func showEndpoint(c *call) error {
	e, err := run(c, ops.GetEndpoint, c.one())
	if err != nil {
		return err
	}
	return c.show("endpoint", cmp.Or(e.Name, place(e.URL)), data{"Endpoint": e})
}

// ifWaiting warns that what was just queued for an endpoint has to wait.
func (c *call) ifWaiting(endpointID string) string {
	switch e, err := run(c, ops.GetEndpoint, ops.One{ID: endpointID}); {
	case err != nil: // the action is done all the same
		return ""
	case e.Status == endpoint.Paused:
		return "the endpoint is paused, so nothing is sent until it is resumed"
	case e.Held:
		return "the endpoint is held, so nothing is sent until that ends"
	}
	return ""
}

func changeSecret(c *call) (outcome, error) {
	var at time.Time
	if c.form.Has("now") {
		at = time.Unix(0, 0) // past by any clock
	}
	next, err := run(c, ops.RotateEndpointSecret, ops.SecretRequest{One: c.one(), ActivatesAt: at, Replace: c.form.Has("replace")})
	said := good("The new secret signs from now on.")
	if at.IsZero() {
		said = good("The new secret signs from %s.", when(next.ActivatesAt, c.View.Now()))
	}
	return outcome{Page: c.in("/endpoints/" + c.id), Notice: said.but(next.Warning), Secret: next.Secret}, err
}

func pauseEndpoint(c *call) (outcome, error) {
	_, err := run(c, ops.PauseEndpoint, ops.PauseRequest{One: c.one(), Reason: c.text("reason")})
	return outcome{Page: c.in("/endpoints/" + c.id), Notice: good("The endpoint is paused.")}, err
}

func resumeEndpoint(c *call) (outcome, error) {
	_, err := run(c, ops.ResumeEndpoint, c.one())
	return outcome{Page: c.in("/endpoints/" + c.id), Notice: good("The endpoint is resumed.").but(c.ifWaiting(c.id))}, err
}

func deleteEndpoint(c *call) (outcome, error) {
	_, err := run(c, ops.DeleteEndpoint, c.one())
	return outcome{Page: c.in("/endpoints"), Notice: good("The endpoint is deleted, and its pending deliveries are cancelled.")}, err
}

func testEndpoint(c *call) (outcome, error) {
	_, err := run(c, ops.TestEndpoint, c.one())
	return outcome{Page: c.in("/deliveries?endpointId=" + c.id), Notice: good("A test event is queued.").but(c.ifWaiting(c.id))}, err
}
