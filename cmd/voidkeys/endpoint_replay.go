package main

import (
	"context"
	"fmt"

	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/ops"
)

type endpointReplayCmd struct {
	oneEndpoint
	Since     moment       `required:"" placeholder:"TIME" help:"Replay those created since a time, a date, or a duration ago."`
	Include   []queue.Kind `placeholder:"KIND" help:"Any of failed, delivered, and missed, which is retained events that match the endpoint and were never sent to it. Default: failed."`
	SignAgain bool         `help:"Sign the snapshots of blocked deliveries in your name. It counts them and asks first. Needs the admin scope."`
	yesFlag
	DryRun bool   `help:"Count what would be sent, blocked and left out. Change nothing."`
	Cursor string `placeholder:"CURSOR" help:"Go on with a replay that was cut short."`
	jsonFlag
}

func (*endpointReplayCmd) Help() string {
	return "It says how many it will send, and then queues them. Live events go ahead of them.\n\n" +
		example(`endpoint replay "$ENDPOINT" --since 7d --include missed`)
}

func (c *endpointReplayCmd) Run(ctx context.Context, con *console, on ops.Target) error {
	request := queue.Replay{Since: c.Since.ago(), Include: c.Include, SignAgain: c.SignAgain, DryRun: true, Cursor: c.Cursor}
	counted, err := c.replay(ctx, on, request)
	if err != nil {
		return err
	}
	if c.DryRun {
		return c.report(con, counted, "Deliveries that would be queued: %d.")
	}
	con.note("Deliveries to queue: %d.", counted.Deliveries)
	// What is signed again may be a forgery.
	if counted.SignedAgain > 0 && !c.Yes {
		err := con.confirm(fmt.Sprintf("Deliveries whose snapshots' signatures are void: %d. Sign those snapshots again in your name?", counted.SignedAgain))
		if err != nil {
			return err
		}
	}
	request.DryRun = false
	if counted.Start != "" {
		request.Cursor = counted.Start
		con.note("If this is cut short, run it again with --cursor=%s, and nothing is sent twice.", counted.Start)
	}
	replayed, err := c.replay(ctx, on, request)
	if err != nil {
		return err
	}
	return c.report(con, replayed, "Deliveries queued: %d.")
}

// replay makes as many requests as it takes.
func (c *endpointReplayCmd) replay(ctx context.Context, on ops.Target, request queue.Replay) (total queue.Replayed, err error) {
	for {
		part, err := ops.ReplayEndpoint.Do(ctx, on, ops.Replay{One: ops.One{ID: c.ID}, Replay: request})
		total.Add(part)
		if part.Next == "" || err != nil {
			return total, err
		}
		request.Cursor = part.Next
	}
}

func (c *endpointReplayCmd) report(con *console, replayed queue.Replayed, format string) error {
	con.warn(replayed.Warning)
	if replayed.Blocked > 0 {
		defer con.note("Blocked among them: %d. Their snapshots' keys were revoked; they wait until more is kept, or an admin adds --sign-again.", replayed.Blocked)
	}
	if replayed.SignedAgain > 0 {
		defer con.note("To be signed again in your name: %d.", replayed.SignedAgain)
	}
	return con.result(c.JSON, replayed, format, replayed.Deliveries)
}
