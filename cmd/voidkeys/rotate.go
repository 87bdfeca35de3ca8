package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ops"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

type rotateCmd struct {
	IfDue   bool   `xor:"mode" help:"Do only what the policy calls for. Safe to run at any time, any number of times."`
	Now     bool   `xor:"mode" help:"Give no notice. Receivers with a cached key list fail until they refetch it."`
	Project string `notempty:"" placeholder:"NAME" help:"The project. Default: ${project}, or every project with --if-due."`
	JSON    bool   `help:"Print the key list afterwards, or the list of projects if every one was checked."`
	targetFlags
}

func (*rotateCmd) Help() string {
	return `The successor is published at once and starts to sign one publish lead later, when receivers know it.

Examples:

    voidkeys rotate
    voidkeys rotate --if-due    # the scheduled job`
}

// Run opens its target itself, because a job that cannot open it must log its failure too. Alarms
// match the two messages word for word.
func (c *rotateCmd) Run(ctx context.Context, con *console, o *opener) error {
	on, err := o.target(ctx)
	if err == nil {
		err = errors.Join(c.rotate(ctx, con, on), o.close())
	}
	if c.IfDue {
		con.logJob(err, "due check finished", "due check failed")
	}
	return err
}

func (c *rotateCmd) rotate(ctx context.Context, con *console, on *target) error {
	if c.IfDue && (c.Project == "" || c.Project == acl.AllProjects) {
		return c.rotateAllDue(ctx, con, on)
	}
	name := cmp.Or(c.Project, project.Default)
	result, err := ops.RotateKeys.Do(ctx, on.In(name), ops.Rotation{IfDue: c.IfDue, Now: c.Now, Report: true})
	if err != nil {
		return err
	}
	return reportChanges(con, result.Report, c.JSON)
}

// rotateAllDue reports the projects that were checked even when others failed.
func (c *rotateCmd) rotateAllDue(ctx context.Context, con *console, on *target) error {
	results, failures := ops.RotateAllDue.Do(ctx, on.Target, ops.None{})
	if c.JSON {
		var list db.List[project.Summary]
		for _, result := range results.Items {
			list.Items = append(list.Items, result.Project)
		}
		return errors.Join(failures, con.json(list))
	}
	for _, result := range results.Items {
		failures = errors.Join(failures, reportChanges(con, result, false))
	}
	return failures
}

// reportChanges tells what an operation did to a ring, and warns of what receivers will notice.
func reportChanges(con *console, result project.Report, asJSON bool) error {
	p := result.Project
	for _, change := range result.Changes {
		if change.WithoutNotice {
			con.note("Warning: %s signs without notice. Receivers with a cached key list fail until they refetch it, "+
				"which may take %s.", change.KeyID, p.Policy.KeysMaxAge)
		}
	}
	if p.Active == nil {
		defer warnNoActiveKey(con, p.Name)
	}
	if asJSON {
		return con.json(result.KeyList)
	}
	if len(result.Changes) == 0 {
		return con.print("Nothing to do in project %s: its next key takes over at %s.", p.Name, stamp(p.NextRotation))
	}
	var lines text
	for _, change := range result.Changes {
		lines = append(lines, describe(change))
	}
	return con.lines(lines)
}

func describe(c project.KeyChange) string {
	switch c.Kind {
	case keyring.Created:
		return fmt.Sprintf("Created %s, which signs from %s until %s.", c.KeyID, stamp(c.ValidFrom), stamp(c.ValidUntil))
	case keyring.Rescheduled:
		return fmt.Sprintf("Rescheduled %s to sign from %s until %s.", c.KeyID, stamp(c.ValidFrom), stamp(c.ValidUntil))
	case keyring.Withdrawn:
		return fmt.Sprintf("Revoked %s.", c.KeyID)
	case keyring.KeptChanged:
		return fmt.Sprintf("Of what the ledger has, %s keeps %s.", c.KeyID, c.Keeps)
	case keyring.Ended:
		return fmt.Sprintf("%s has retired. A later due check deletes its private half.", c.KeyID)
	case keyring.Erased:
		return fmt.Sprintf("Deleted the private half of %s, which is retired and still verifies.", c.KeyID)
	}
	return fmt.Sprintf("%s: %s.", c.KeyID, c.Kind)
}
