package main

import (
	"context"

	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/recovery/resume"
	"github.com/voidkeys/voidkeys/internal/recovery/rollback"
)

type resumeCmd struct {
	Pause         []string `placeholder:"ENDPOINT" xor:"pause" help:"Pause this held endpoint, before anything is sent to it."`
	Delete        []string `placeholder:"ENDPOINT" xor:"delete" help:"Delete this held endpoint, before anything is sent to it."`
	WithoutMirror bool     `xor:"pause,delete" help:"Resume no token or endpoint, but let the running servers that cannot reach their mirror sign."`
	DryRun        bool     `help:"List what would be resumed, and change nothing."`
	yesFlag
}

func (*resumeCmd) Help() string {
	return `A restore suspends every token and holds every endpoint, since a revocation may have been lost. ` +
		`Use "voidkeys token revoke" first on any token that must not work again.

` + example("resume")
}

func (c *resumeCmd) Run(ctx context.Context, con *console, in *instance.Instance) error {
	if c.WithoutMirror {
		return c.waiveMirror(ctx, con, in)
	}
	plan, err := resume.Prepare(ctx, in.Store, resume.Choice{Pause: c.Pause, Delete: c.Delete})
	if err != nil {
		return err
	}
	if !plan.Active() {
		return con.print("Nothing to do: the store is not suspended.")
	}
	con.note("Suspended since %s (%s). These will be as shown:", stamp(plan.Since), plan.Reason)
	if err := listResumed(con, plan); err != nil || c.DryRun {
		return err
	}
	if err := c.confirm(con, "Resume them?"); err != nil {
		return err
	}
	if err := plan.Apply(ctx, in.Store); err != nil {
		return err
	}
	return con.print("Resumed. Tokens that work again: %d. Endpoints that are no longer held: %d.", len(plan.Tokens), len(plan.Endpoints))
}

func listResumed(con *console, plan resume.Plan) error {
	tokens := rowsOf(plan.Tokens, func(t token.Token) []string {
		t.Suspended = false
		return []string{"token", t.ID, t.Project, "active", describeToken(t)}
	})
	endpoints := rowsOf(plan.Endpoints, func(e endpoint.Endpoint) []string {
		return []string{"endpoint", e.ID, e.Project, string(e.Status), e.URL}
	})
	return con.table([]string{"KIND", "ID", "PROJECT", "STATUS", "NAME OR URL"}, append(tokens, endpoints...))
}

func (c *resumeCmd) waiveMirror(ctx context.Context, con *console, in *instance.Instance) error {
	con.note("Only the mirror can show that the database was put back. If it was, revoked keys and tokens will sign again.")
	if c.DryRun {
		return nil
	}
	if err := c.confirm(con, "Let the running servers sign without it?"); err != nil {
		return err
	}
	if err := rollback.WaiveMirror(ctx, in.Store); err != nil {
		return err
	}
	return con.print("The servers that are running now sign without their mirror until it is back. For one that starts later, run this again.")
}
