package portal

import (
	"cmp"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/delivery/webhook"
	"github.com/voidkeys/voidkeys/internal/ops"
)

// health names an endpoint's state in one word.
func health(e endpoint.Endpoint) string {
	switch {
	case e.Status == endpoint.Paused:
		return "paused"
	case e.Held && e.Hold.Until.IsZero(): // a hold that ends by itself comes of failing
		return "held"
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
	if !c.form.Has("since") {
		c.form.Set("since", c.View.Now().UTC().Add(-24*time.Hour).Format(fieldTime))
	}
	return c.show("endpoint", cmp.Or(e.Name, place(e.URL)), data{"Endpoint": e})
}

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
	next, err := run(c, ops.RotateEndpointSecret, ops.SecretRequest{One: c.one(), ActivatesAt: at, Replace: c.form.Has("replace")})
	said := good("The new secret signs from now on.")
	if at.IsZero() {
		said = good("The new secret signs from %s.", when(next.ActivatesAt, c.View.Now()))
	}
	return outcome{Page: c.in("/endpoints/" + c.id), Notice: said, Secret: next.Secret}, err
}

func pauseEndpoint(c *call) (outcome, error) {
	_, err := run(c, ops.PauseEndpoint, ops.PauseRequest{One: c.one()})
	return outcome{Page: c.in("/endpoints/" + c.id), Notice: good("The endpoint is paused.")}, err
}

func resumeEndpoint(c *call) (outcome, error) {
	_, err := run(c, ops.ResumeEndpoint, c.one())
	return outcome{Page: c.in("/endpoints/" + c.id), Notice: good("The endpoint is resumed.")}, err
}

func deleteEndpoint(c *call) (outcome, error) {
	_, err := run(c, ops.DeleteEndpoint, c.one())
	return outcome{Page: c.in("/endpoints"), Notice: good("The endpoint is deleted, and its pending deliveries are cancelled.")}, err
}

func testEndpoint(c *call) (outcome, error) {
	_, err := run(c, ops.TestEndpoint, c.one())
	return outcome{Page: c.in("/deliveries?endpointId=" + c.id), Notice: good("A test event is queued.").but(c.ifPaused(c.id))}, err
}

// aboutBlocked says what a replay does with the deliveries whose snapshots the queue may not sign again.
func aboutBlocked(r queue.Replayed) string {
	switch {
	case r.Blocked > 0:
		return count(int64(r.Blocked), "of them is", "of them are") + " blocked by the revocation of a key, until more is kept or an admin signs again"
	case r.SignedAgain > 0:
		return count(int64(r.SignedAgain), "snapshot is", "snapshots are") + " to be signed again in your name"
	}
	return ""
}

func replayEndpoint(c *call) (outcome, error) {
	since, err := c.time("since")
	if err != nil || since.IsZero() {
		return outcome{}, cmp.Or(err, acl.Invalid("since", "give the time from which to replay"))
	}
	request := queue.Replay{Since: since, SignAgain: c.form.Has("signAgain"), DryRun: c.form.Has("dryRun")}
	replayed, err := run(c, ops.ReplayEndpoint, ops.Replay{One: c.one(), Replay: request})
	o := outcome{Page: c.in("/endpoints/" + c.id)}
	switch {
	case request.DryRun:
		o.Notice = good("Nothing was changed. %s be queued again.", count(int64(replayed.Deliveries), "delivery would", "deliveries would")).
			but(aboutBlocked(replayed)).but(replayed.Warning)
	case replayed.Deliveries > 0:
		o.Page = c.in("/deliveries?endpointId=" + c.id)
		o.Notice = good("%s queued again, with a fresh set of retries.", count(int64(replayed.Deliveries), "failed delivery is", "failed deliveries are")).
			but(c.ifPaused(c.id)).but(aboutBlocked(replayed)).but(replayed.Warning)
	case replayed.Warning != "":
		o.Notice = warn("Nothing was replayed.").but(replayed.Warning)
	default:
		o.Notice = warn("Nothing was replayed: no delivery created since then has failed.")
	}
	return o, err
}
