package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/withdrawal"
	"github.com/voidkeys/voidkeys/internal/ops"
)

type withdrawCmd struct {
	Actor  string   `notempty:"" placeholder:"TOKEN_ID" help:"Revoke this token or person and all that they made, and withdraw what they signed, in every project."`
	Since  moment   `placeholder:"TIME" help:"With --actor: from a time, a date, or a duration ago. A signature of exactly that time is withdrawn."`
	SHA256 []string `name:"sha256" placeholder:"HEX" help:"Withdraw the project's snapshot with this SHA-256. It can be repeated."`
	Reason string   `placeholder:"TEXT" help:"Why. This is published with each key that is revoked."`

	AcceptLoss bool `help:"Also revoke keys that may have signatures which the ledger lacks, and so void those."`
	Undo       bool `help:"Make what was withdrawn for the actor or the snapshots stand again. This works only on the store."`
	DryRun     bool `help:"Count the signatures that would be kept and voided, and change nothing."`
	yesFlag
	projectFlag
	jsonFlag
	targetFlags
}

func (*withdrawCmd) Help() string {
	return `Each key that made such a signature is revoked and replaced, and keeps all its other signatures. ` +
		`Anyone can read the withdrawn hashes and tokens' ids in the key list. If a withdrawal is cut short, run it again.

Examples:

    voidkeys withdraw --actor tok_01JZ3V7Q8M5W2X9T4B6N0C1D2E --since 2026-11-03T08:00:00Z
    voidkeys withdraw --sha256 "$DIGEST" --dry-run`
}

func (c *withdrawCmd) Validate() error {
	switch {
	case c.Actor == "" && len(c.SHA256) == 0:
		return errors.New("missing flags: --actor=TOKEN_ID with --since=TIME, or --sha256=HEX")
	case c.Undo && (c.Since != moment{} || c.AcceptLoss || c.Reason != ""):
		return errors.New("--undo takes back all that was withdrawn for an actor or a snapshot; leave out --since, --reason and --accept-loss")
	case !c.Undo && c.Actor != "" && c.Since == moment{}:
		return errors.New("missing flags: --since=TIME; if in doubt, give the day on which the token was made")
	}
	return nil
}

func (c *withdrawCmd) Run(ctx context.Context, con *console, on *target) error {
	// The time is read once, so that a duration means the same after the question as before it.
	request := withdrawal.Request{Actor: c.Actor, Since: c.Since.ago(), SHA256: c.SHA256, Reason: c.Reason, AcceptLoss: c.AcceptLoss, DryRun: c.DryRun}
	if !c.DryRun && !c.Yes {
		if err := c.ask(ctx, con, on, request); err != nil {
			return err
		}
	}
	result, err := c.do(ctx, on, request)
	if acl.CodeOf(err) == acl.LossNotAccepted {
		c.reportPart(ctx, con, on, request)
	}
	if err != nil {
		return err
	}
	return errors.Join(c.report(con, result), c.unmatched(result))
}

func (c *withdrawCmd) do(ctx context.Context, on *target, request withdrawal.Request) (withdrawal.Result, error) {
	if c.Undo {
		return ops.UndoWithdrawal.Do(ctx, on.In(c.Project), request)
	}
	return ops.Withdraw.Do(ctx, on.In(c.Project), request)
}

// ask shows the counts, if the ledger gives them in time, and has a person confirm. Only a mistake in the request stops it.
func (c *withdrawCmd) ask(ctx context.Context, con *console, on *target, request withdrawal.Request) error {
	ctx, cancel := context.WithTimeout(ctx, countWait)
	defer cancel()
	request.DryRun = true
	preview, err := c.do(ctx, on, request)
	switch acl.CodeOf(err) {
	case acl.InvalidRequest, acl.TokenNotFound, acl.NotFound, acl.InvalidToken, acl.MissingScope, acl.WrongProject:
		return err
	}
	if err != nil {
		con.note("The signatures could not be counted: %v", err)
	} else {
		con.notes(c.describe(preview, wouldBe))
	}
	switch {
	case c.Undo:
		return con.confirm(fmt.Sprintf("Make these signatures stand again on %s?", on.name))
	case c.Actor != "":
		return con.confirm(fmt.Sprintf("Revoke %s and withdraw its signatures on %s?", c.Actor, on.name))
	}
	return con.confirm(fmt.Sprintf("Withdraw these snapshots on %s?", on.name))
}

func (c *withdrawCmd) report(con *console, result withdrawal.Result) error {
	when := done
	if c.DryRun {
		when = wouldBe
		defer con.note("This was a dry run, so nothing was changed.")
	} else {
		defer con.notes(c.nextSteps(result))
	}
	if c.JSON {
		return con.json(result)
	}
	return con.lines(c.describe(result, when))
}

// reportPart shows how far a withdrawal got that left some keys trusted. A refusal carries no result, so it looks again.
func (c *withdrawCmd) reportPart(ctx context.Context, con *console, on *target, request withdrawal.Request) {
	ctx, cancel := context.WithTimeout(ctx, lookupWait)
	defer cancel()
	request.DryRun = true
	result, err := c.do(ctx, on, request)
	if err != nil {
		return // the refusal names the keys
	}
	result.Keys = slices.DeleteFunc(result.Keys, func(k withdrawal.Key) bool { return k.WasTrusted && !k.NeedsAcceptLoss })
	for i := range result.Keys {
		result.Keys[i].VoidedBefore = 0 // these counts come after the change
	}
	_ = c.report(con, result) // the refusal fails the command
}

// unmatched fails the command, so that a script does not take a mistyped hash for a withdrawn one.
func (c *withdrawCmd) unmatched(result withdrawal.Result) error {
	if len(result.Unmatched) == 0 {
		return nil
	}
	return fmt.Errorf(`project %s has no entry for %d of the hashes; check them and --project, with "voidkeys signatures --sha256"`, c.Project, len(result.Unmatched))
}
