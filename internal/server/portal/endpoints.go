package portal

import (
	"cmp"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/webhook"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

// health names an endpoint's state in one word.
func health(e endpoint.Endpoint) string {
	switch {
	case e.Status == endpoint.Paused:
		return "paused"
	case e.Health.ConsecutiveFailures > 0 || e.Health.LastFailureAt.After(e.Health.LastSuccessAt): // resuming forgets the count
		return "failing"
	case e.Health.LastSuccessAt.IsZero():
		return "untried"
	}
	return "healthy"
}

func showEndpoints(c *call) error {
	var f webhook.EndpointFilter
	fields := filters{"status": (*string)(&f.Status), "name": &f.Name, "tenantId": &f.TenantID, "eventType": &f.EventType}
	list, err := filtered(c, fields, func() (db.List[endpoint.Endpoint], error) {
		return c.Webhooks.Endpoints(c.ctx(), c.caller, c.project, f, c.cursor())
	})
	if err != nil {
		return err
	}
	return c.show("endpoints", "Endpoints", data{"List": list})
}

func showEndpoint(c *call) error {
	e, err := c.Webhooks.Endpoint(c.ctx(), c.caller, c.project, c.id)
	if err != nil {
		return err
	}
	if !c.form.Has("since") {
		c.form.Set("since", c.View.Now().UTC().Add(-24*time.Hour).Format(fieldTime))
	}
	return c.show("endpoint", cmp.Or(e.Name, place(e.URL)), data{"Endpoint": e})
}

// asSeen returns webhooks that refuse a change if the endpoint is no longer as the form's page showed it.
func (c *call) asSeen() *webhook.Webhooks { return c.Webhooks.AsSeen(c.text(seenField)) }

// ifPaused warns that what was just queued has to wait.
func (c *call) ifPaused(endpointID string) string {
	if c.Webhooks.Target(c.caller, c.project, endpointID).Status == endpoint.Paused {
		return "the endpoint is paused, so nothing is sent until it is resumed"
	}
	return ""
}

func changeSecret(c *call) (outcome, error) {
	var at time.Time
	if c.form.Has("now") {
		at = time.Unix(0, 0) // past by any clock
	}
	e, shared, err := c.asSeen().RotateSecret(c.ctx(), c.caller, c.project, c.id, secret.Value{}, at)
	said := good("The new secret signs from now on.")
	if at.IsZero() {
		said = good("The new secret signs from %s.", when(e.SecretActivatesAt, c.View.Now()))
	}
	return outcome{Page: c.in("/endpoints/" + c.id), Notice: said, Secret: string(shared.Reveal())}, err
}

func pauseEndpoint(c *call) (outcome, error) {
	_, err := c.Webhooks.Pause(c.ctx(), c.caller, c.project, c.id)
	return outcome{Page: c.in("/endpoints/" + c.id), Notice: good("The endpoint is paused.")}, err
}

func resumeEndpoint(c *call) (outcome, error) {
	_, err := c.asSeen().Resume(c.ctx(), c.caller, c.project, c.id)
	return outcome{Page: c.in("/endpoints/" + c.id), Notice: good("The endpoint is resumed.")}, err
}

func deleteEndpoint(c *call) (outcome, error) {
	err := c.asSeen().DeleteEndpoint(c.ctx(), c.caller, c.project, c.id)
	return outcome{Page: c.in("/endpoints"), Notice: good("The endpoint is deleted, and its pending deliveries are cancelled.")}, err
}

func testEndpoint(c *call) (outcome, error) {
	_, err := c.Webhooks.SendTest(c.ctx(), c.caller, c.project, c.id)
	return outcome{Page: c.in("/deliveries?endpointId=" + c.id), Notice: good("A test event is queued.").but(c.ifPaused(c.id))}, err
}

func replayEndpoint(c *call) (outcome, error) {
	since, err := c.time("since")
	if err != nil || since.IsZero() {
		return outcome{}, cmp.Or(err, acl.Invalid("since", "give the time from which to replay"))
	}
	replayed, err := c.Webhooks.Replay(c.ctx(), c.caller, c.project, c.id, since)
	o := outcome{Page: c.in("/endpoints/" + c.id)}
	switch {
	case replayed.Deliveries > 0:
		o.Page = c.in("/deliveries?endpointId=" + c.id)
		o.Notice = good("%s queued again, with a fresh set of retries.", count(int64(replayed.Deliveries), "failed delivery is", "failed deliveries are")).
			but(c.ifPaused(c.id)).but(replayed.Warning)
	case replayed.Warning != "":
		o.Notice = warn("Nothing was replayed.").but(replayed.Warning)
	default:
		o.Notice = warn("Nothing was replayed: no delivery created since then has failed.")
	}
	return o, err
}
