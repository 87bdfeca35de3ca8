package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ops"
)

const (
	// lookupWait is how long a revocation waits to learn the key's state.
	lookupWait = 5 * time.Second
	// countWait is how long the question waits for the ledger to count signatures.
	countWait = time.Second
)

type revokeCmd struct {
	Key    string `arg:"" help:"The key's id."`
	Reason string `placeholder:"TEXT" help:"Why. This is published in the key list. It is required, unless the key is revoked already."`

	KeepUntil      *moment `xor:"keep" placeholder:"TIME" help:"Keep the signatures that the ledger recorded up to a time, a date, a duration ago, or now."`
	KeepCheckpoint string  `xor:"keep" notempty:"" placeholder:"FILE" help:"Keep the signatures in the tree of a checkpoint or receipt that was saved before the theft."`
	KeepNothing    bool    `xor:"keep" help:"Keep no signature any more."`

	DryRun bool `help:"Count the signatures that would be kept and voided, and change nothing."`
	yesFlag
	projectFlag
	JSON bool `help:"Print the key list afterwards, or the counts with --dry-run."`
	targetFlags
}

func (*revokeCmd) Help() string {
	return `Every snapshot that the key signed stops verifying, except those that are kept. A revocation cannot be undone, but what it keeps ` +
		`can be changed later. To stop using a key that is still secret, rotate instead. If only a token has leaked, withdraw.

Examples:

    voidkeys revoke void-2026-05 --reason "signing host compromised"
    voidkeys revoke void-2026-05 --keep-until 2026-11-03T08:00:00Z --dry-run`
}

func (c *revokeCmd) keeps() bool {
	return c.KeepUntil != nil || c.KeepCheckpoint != "" || c.KeepNothing
}

func (c *revokeCmd) Validate() error {
	if c.Reason == "" && !c.keeps() && !c.DryRun {
		return errors.New("missing flags: --reason=TEXT")
	}
	return nil
}

func (c *revokeCmd) keep(con *console) (project.Keep, error) {
	switch {
	case c.KeepUntil != nil && c.KeepUntil.isNow(): // by no clock, so that none is missed
		return project.Keep{All: true}, nil
	case c.KeepUntil != nil:
		return project.Keep{Until: new(c.KeepUntil.ago())}, nil
	case c.KeepCheckpoint != "":
		tree, err := parseFile(con, "--keep-checkpoint", c.KeepCheckpoint, parseTree)
		return project.Keep{Checkpoint: &tree}, err
	}
	return project.Keep{Nothing: c.KeepNothing}, nil
}

func (c *revokeCmd) Run(ctx context.Context, con *console, on *target) error {
	keep, err := c.keep(con)
	if err != nil {
		return err
	}
	before, err := c.lookUp(ctx, con, on)
	if err != nil {
		return err
	}
	state, known := before.States[c.Key]
	trusted := state != keyring.Revoked
	switch {
	case c.DryRun:
		return c.dryRun(ctx, con, on, keep)
	case known && trusted && c.Reason == "":
		return usagef("%s is not revoked yet; say why with --reason", c.Key)
	case trusted:
		c.warn(con, before)
		err = c.ask(ctx, con, on, keep, fmt.Sprintf("Revoke %s on %s?", c.Key, on.name))
	case c.keeps():
		err = c.ask(ctx, con, on, keep, fmt.Sprintf("Change what is kept of %s on %s?", c.Key, on.name))
	}
	if err != nil {
		return err
	}
	result, err := ops.RevokeKey.Do(ctx, on.In(c.Project), ops.KeyRevocation{KeyID: c.Key, Reason: c.Reason, Report: true}.Keeping(keep))
	if err != nil {
		return err
	}
	err = c.report(con, result.Report, trusted)
	if err == nil && c.keeps() {
		c.recount(ctx, con, on)
	}
	return err
}

// recount says what the key keeps after the change, since a kept tree may hold few of its signatures, or none.
func (c *revokeCmd) recount(ctx context.Context, con *console, on *target) {
	ctx, cancel := context.WithTimeout(ctx, lookupWait)
	defer cancel()
	counts, err := c.preview(ctx, on, project.Keep{})
	if err != nil {
		con.note("The change is made, but the signatures could not be counted: %v", err)
		return
	}
	counts.VoidedBefore = 0 // these counts come after the change
	con.notes(describePreview(*counts, done))
}

// lookUp returns the project's keys. Load or damage may stop a read but never a revocation, so a read that
// is limited, slow or meets a damaged row gives an empty report and no error.
func (c *revokeCmd) lookUp(ctx context.Context, con *console, on *target) (project.Report, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupWait)
	defer cancel()
	result, err := ops.GetKeyReport.Do(ctx, on.In(c.Project), ops.None{})
	before := result.Report
	if before.States[c.Key] == "" && (err == nil || acl.CodeOf(err) == acl.ProjectNotFound) {
		// A preview tells what the store has lost from what it never had.
		if _, lost := c.preview(ctx, on, project.Keep{}); acl.CodeOf(lost) == acl.IntegrityFailure {
			err = lost
		}
	}
	code := acl.CodeOf(err)
	switch {
	case err == nil && before.States[c.Key] == "":
		return before, fmt.Errorf(`project %s has no key %q; "voidkeys keys" lists the ids, and --project picks another project`, c.Project, c.Key)
	case err == nil:
		return before, nil
	case code == acl.RateLimited || code == acl.Busy || code == acl.IntegrityFailure || errors.Is(err, ops.ErrNoAnswer) || ctx.Err() != nil:
		con.note("The key could not be looked up: %v", err)
		return project.Report{}, nil
	}
	return before, err
}

func (c *revokeCmd) report(con *console, result project.Report, wasTrusted bool) error {
	if result.Unreplaced != "" {
		con.note("Warning: the key is revoked, but its replacement could not be made: %s", result.Unreplaced)
	}
	maxAge := result.Project.Policy.KeysMaxAge
	if wasTrusted {
		defer con.note("Receivers trust the key until they refetch the list, which may take %s. Those that pin it must be told.", maxAge)
	} else if c.keeps() {
		defer con.note("Receivers learn of this when they refetch the list, which may take %s.", maxAge)
	}
	err := reportChanges(con, result, c.JSON)
	if result.Unkept != "" {
		return errors.Join(err, errors.New(result.Unkept))
	}
	return err
}

func (c *revokeCmd) warn(con *console, before project.Report) {
	state, except := cmp.Or(before.States[c.Key], "state unknown"), ""
	if c.keeps() && !c.KeepNothing {
		except = ", except those that are kept"
	}
	con.note("Every snapshot signed by %s (%s) will stop verifying%s. This cannot be undone.", c.Key, state, except)
	for _, id := range before.OtherIDs(c.Key) {
		con.note("So will those of %s (%s), which is the same key under another id.", id, before.States[id])
	}
	if state == keyring.Active {
		con.note("Any pending key is revoked with it, and a fresh key takes over at once.")
	}
}

// ask shows the counts, if the ledger gives them in time, and has a person confirm.
func (c *revokeCmd) ask(ctx context.Context, con *console, on *target, keep project.Keep, question string) error {
	if c.Yes {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, countWait)
	defer cancel()
	preview, err := c.preview(ctx, on, keep)
	switch {
	case acl.CodeOf(err) == acl.InvalidRequest:
		return err
	case err != nil:
		con.note("The signatures could not be counted: %v", err)
	default:
		con.notes(describePreview(*preview, wouldBe))
	}
	return con.confirm(question)
}

func (c *revokeCmd) dryRun(ctx context.Context, con *console, on *target, keep project.Keep) error {
	preview, err := c.preview(ctx, on, keep)
	if err != nil {
		return err
	}
	defer con.note("This was a dry run, so nothing was changed.")
	if c.JSON {
		return con.json(preview)
	}
	return con.lines(describePreview(*preview, wouldBe))
}

func (c *revokeCmd) preview(ctx context.Context, on *target, keep project.Keep) (*project.Preview, error) {
	result, err := ops.RevokeKey.Do(ctx, on.In(c.Project), ops.KeyRevocation{KeyID: c.Key, DryRun: true}.Keeping(keep))
	return result.Preview, err
}
