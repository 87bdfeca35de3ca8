package main

import (
	"context"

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
