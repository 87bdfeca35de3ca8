package portal

import (
	"cmp"
	"net/url"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/ops"
)

// replayStep is how long one request counts or queues. It is well within outcomeWait, and a proxy's patience.
const replayStep = 10 * time.Second

// readReplay reads what the form asks for. The cursor of a replay that is under way stays in the address,
// so that neither a reload nor a refusal loses its place.
func (c *call) readReplay() (ops.Replay, error) {
	request := queue.Replay{
		SignAgain: c.form.Has("signAgain"),
		Cursor:    c.cursor().Cursor,
		Within:    cmp.Or(c.portal.replayStep, replayStep),
	}
	for _, kind := range c.form["include"] {
		request.Include = append(request.Include, queue.Kind(kind))
	}
	since, badTime := c.time("since")
	if badTime == nil && since.IsZero() {
		badTime = acl.Invalid("since", "give the time from which to replay")
	}
	request.Since = since
	var noKind error
	if len(request.Include) == 0 {
		noKind = acl.Invalid("include", "choose at least one thing to send")
	}
	return ops.Replay{One: c.one(), Replay: request}, acl.All(badTime, noKind)
}

// showReplay asks what to replay, and then says what that would send.
func showReplay(c *call) error {
	e, err := run(c, ops.GetEndpoint, c.one())
	if err != nil {
		return err
	}
	d := data{"Endpoint": e, "Begun": c.cursor().Cursor != ""}
	if c.form.Has("since") && len(c.outcome.Problems) == 0 {
		switch counted, err := countReplay(c); {
		case acl.CodeOf(err) == acl.InvalidRequest:
			c.report(err)
		case err != nil:
			return err
		default:
			d["Counted"] = &counted
		}
	}
	if !c.form.Has("since") {
		c.form.Set("since", c.View.Now().UTC().Add(-day).Format(time.DateTime))
		c.form.Set("include", string(queue.FailedKind))
	}
	return c.show("replay", "Replay", d)
}

func countReplay(c *call) (queue.Replayed, error) {
	request, err := c.readReplay()
	if err != nil {
		return queue.Replayed{}, err
	}
	request.DryRun = true
	return run(c, ops.ReplayEndpoint, request)
}

func replayEndpoint(c *call) (outcome, error) {
	request, err := c.readReplay()
	if err != nil {
		return outcome{}, err
	}
	request.Cursor = cmp.Or(request.Cursor, c.text("start"))
	replayed, err := run(c, ops.ReplayEndpoint, request)
	if err != nil {
		return outcome{}, err
	}
	queued := count(int64(replayed.Deliveries), "delivery is", "deliveries are")
	o := outcome{Page: c.in("/deliveries?endpointId=" + c.id), Notice: good("%s queued, with a fresh set of retries.", queued)}
	switch {
	case replayed.Next != "":
		rest := url.Values{"since": {c.text("since")}, "include": c.form["include"], "signAgain": c.form["signAgain"], "cursor": {replayed.Next}}
		o = outcome{Page: withQuery(c.in("/endpoints/"+c.id+"/replay"), rest), Notice: warn("%s queued in this step.", queued)}
	case replayed.Deliveries == 0 && c.cursor().Cursor != "":
		o.Notice = good("The replay is finished, with nothing more to send.")
	case replayed.Deliveries == 0:
		o = outcome{Page: c.in("/endpoints/" + c.id), Notice: warn("Nothing was replayed.")}
	}
	if replayed.Deliveries > 0 {
		o.Notice = o.Notice.but(c.ifWaiting(c.id))
	}
	o.Notice = o.Notice.but(aboutBlocked(replayed)).but(replayed.Warning)
	return o, nil
}

// aboutBlocked says what a replay does with the deliveries whose snapshots the queue may not sign again.
func aboutBlocked(r queue.Replayed) string {
	switch {
	case r.Blocked > 0:
		return count(int64(r.Blocked), "of them is", "of them are") + " blocked by the revocation of a key, until an administrator steps in"
	case r.SignedAgain > 0:
		return count(int64(r.SignedAgain), "snapshot is", "snapshots are") + " to be signed again in your name"
	}
	return ""
}
