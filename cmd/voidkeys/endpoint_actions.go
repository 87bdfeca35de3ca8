package main

import (
	"context"
	"fmt"

	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/ops"
)

type endpointPauseCmd struct {
	oneEndpoint
	Reason string `placeholder:"TEXT" help:"Why. The endpoint's tenant sees it."`
	jsonFlag
}

func (*endpointPauseCmd) Help() string { return example(`endpoint pause "$ENDPOINT"`) }

func (c *endpointPauseCmd) Run(ctx context.Context, con *console, on ops.Target) error {
	e, err := ops.PauseEndpoint.Do(ctx, on, ops.PauseRequest{One: ops.One{ID: c.ID}, Reason: c.Reason})
	if err != nil {
		return err
	}
	return con.result(c.JSON, e, "Paused %s.", e.ID)
}

type endpointResumeCmd struct {
	oneEndpoint
	jsonFlag
}

func (*endpointResumeCmd) Help() string { return example(`endpoint resume "$ENDPOINT"`) }

func (c *endpointResumeCmd) Run(ctx context.Context, con *console, on ops.Target) error {
	e, err := ops.ResumeEndpoint.Do(ctx, on, ops.One{ID: c.ID})
	if err != nil {
		return err
	}
	if e.Held {
		defer con.note("It is still held: %s.", holdOf(e))
	}
	return con.result(c.JSON, e, "Resumed %s.", e.ID)
}

type endpointTestCmd struct {
	oneEndpoint
	jsonFlag
}

func (*endpointTestCmd) Help() string { return example(`endpoint test "$ENDPOINT"`) }

func (c *endpointTestCmd) Run(ctx context.Context, con *console, on ops.Target) error {
	receipt, err := ops.TestEndpoint.Do(ctx, on, ops.One{ID: c.ID})
	if err != nil {
		return err
	}
	defer con.note(`"voidkeys delivery list --project %s --event-id %s" shows what became of it.`, on.Project, receipt.ID)
	return con.result(c.JSON, receipt, "Queued the test event %s.", receipt.ID)
}

type endpointReplayCmd struct {
	oneEndpoint
	Since     moment `required:"" placeholder:"TIME" help:"Replay those created since a time, a date, or a duration ago."`
	SignAgain bool   `help:"Sign the snapshots of blocked deliveries in your name. It counts them and asks first. Needs the admin scope."`
	Yes       bool   `short:"y" help:"Do not ask."`
	DryRun    bool   `help:"Count what would be sent, and what would be blocked. Change nothing."`
	jsonFlag
}

func (*endpointReplayCmd) Help() string { return example(`endpoint replay "$ENDPOINT" --since 2d`) }

func (c *endpointReplayCmd) Run(ctx context.Context, con *console, on ops.Target) error {
	request := queue.Replay{Since: c.Since.ago(), SignAgain: c.SignAgain, DryRun: c.DryRun}
	if c.SignAgain && !c.DryRun && !c.Yes {
		if err := c.ask(ctx, con, on, request); err != nil {
			return err
		}
	}
	replayed, err := ops.ReplayEndpoint.Do(ctx, on, ops.Replay{One: ops.One{ID: c.ID}, Replay: request})
	if err != nil {
		return err
	}
	con.warn(replayed.Warning)
	if replayed.Blocked > 0 {
		defer con.note("Blocked among them: %d. Their snapshots' keys were revoked; they wait until more is kept, or an admin adds --sign-again.", replayed.Blocked)
	}
	if replayed.SignedAgain > 0 {
		defer con.note("To be signed again in your name: %d.", replayed.SignedAgain)
	}
	if c.DryRun {
		return con.result(c.JSON, replayed, "Failed deliveries that would be queued again: %d.", replayed.Deliveries)
	}
	return con.result(c.JSON, replayed, "Failed deliveries queued again: %d.", replayed.Deliveries)
}

// ask has a person confirm the count, since what is signed again may be a forgery.
func (c *endpointReplayCmd) ask(ctx context.Context, con *console, on ops.Target, request queue.Replay) error {
	request.DryRun = true
	counted, err := ops.ReplayEndpoint.Do(ctx, on, ops.Replay{One: ops.One{ID: c.ID}, Replay: request})
	if err != nil || counted.SignedAgain == 0 {
		return err
	}
	return con.confirm(fmt.Sprintf("Deliveries whose snapshots' signatures are void: %d. Sign those snapshots again in your name?", counted.SignedAgain))
}

type endpointSecretCmd struct {
	oneEndpoint
	ActivatesAt moment `placeholder:"TIME" help:"When it takes over: a time, a date, or a duration from now. After a leak, give 0s. Default: in 24 hours."`
	Replace     bool   `help:"Drop a new secret that has yet to take over."`
	secretFileFlag
	jsonFlag
}

func (*endpointSecretCmd) Help() string {
	return "The secret stands alone on standard output.\n\n" + example(`endpoint secret "$ENDPOINT" --activates-at 1h > webhook.secret`)
}

func (c *endpointSecretCmd) Run(ctx context.Context, con *console, on ops.Target) error {
	shared, err := c.secret(con)
	if err != nil {
		return err
	}
	next, err := ops.RotateEndpointSecret.Do(ctx, on, ops.SecretRequest{One: ops.One{ID: c.ID}, Secret: shared, ActivatesAt: c.ActivatesAt.ahead(), Replace: c.Replace})
	if err != nil {
		return err
	}
	con.warn(next.Warning)
	con.note("The new secret takes over at %s, and cannot be shown again.", stamp(next.ActivatesAt))
	return con.result(c.JSON, next, "%s", next.Secret)
}
