package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ops"
	"github.com/voidkeys/voidkeys/internal/store/backup"
	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/internal/wire/bounded"
)

type keysCmd struct {
	projectFlag
	JSON       bool   `help:"Print the public key list, as /api/keys serves it."`
	Unverified bool   `help:"Read the keys without the wrapping key, and so without authenticating them."`
	Backup     string `notempty:"" placeholder:"FILE" help:"Read them from a backup, a file or s3://BUCKET/KEY, in place of the store. This implies --unverified."`
	targetFlags
}

func (*keysCmd) Help() string {
	return `Examples:

    voidkeys keys --json > keys.json
    voidkeys keys --backup voidkeys.jsonl --json > keys.json`
}

func (c *keysCmd) Run(ctx context.Context, con *console, o *opener) error {
	if c.Unverified || c.Backup != "" {
		return c.printUnverified(ctx, con, o)
	}
	on, err := o.target(ctx)
	if err != nil {
		return err
	}
	if c.JSON {
		list, err := ops.GetKeys.Do(ctx, on.In(c.Project), ops.None{})
		if err != nil {
			return err
		}
		return con.json(list)
	}
	result, err := ops.GetKeyReport.Do(ctx, on.In(c.Project), ops.None{})
	if err != nil {
		return err
	}
	if result.KeyList.Active == "" {
		defer warnNoActiveKey(con, c.Project)
	}
	return keyTable(con, result.Report)
}

func (c *keysCmd) printUnverified(ctx context.Context, con *console, o *opener) error {
	if typed(o.call, "url") {
		return usagef("--unverified and --backup ask no server; leave out --url")
	}
	p, err := c.readUnverified(ctx, con, o.config())
	if err != nil {
		return err
	}
	report := project.Result{Project: p, At: time.Now()}.Report(error.Error)
	if c.JSON {
		return con.json(report.KeyList)
	}
	return keyTable(con, report)
}

func keyTable(con *console, report project.Report) error {
	list := report.KeyList
	header := []string{"KEY", "STATE", "VALID FROM", "VALID UNTIL", "PUBLIC KEY", "REVOKED"}
	err := con.table(header, rowsOf(slices.Concat(list.Keys, list.Revoked), func(k wire.Key) []string {
		var revoked string
		if !k.RevokedAt.IsZero() {
			revoked = stamp(k.RevokedAt) + " " + k.Reason
		}
		switch {
		case k.KeptLater != nil:
			revoked += " (kept, except what is withdrawn)"
		case k.Kept != nil:
			revoked += " (kept until " + k.Kept.Until.Format(time.RFC3339Nano) + ")"
		}
		return []string{k.ID, string(report.States[k.ID]), stamp(k.ValidFrom), stamp(k.ValidUntil), k.SPKI(), revoked}
	}))
	if err != nil {
		return err
	}
	return con.lines(describeWithdrawn(list))
}

func describeWithdrawn(list wire.KeyList) (t text) {
	for _, k := range list.Revoked {
		for _, exception := range k.Tree().Except {
			t.add("Withdrawn from %s: %s", k.ID, exception)
		}
	}
	return t
}

func (c *keysCmd) readUnverified(ctx context.Context, con *console, config instance.Config) (project.Project, error) {
	if c.Backup != "" {
		con.note("Warning: this list is not authenticated, and lacks any key or revocation that is newer than the backup. Compare it with a receiver's copy.")
		file, err := backup.Open(ctx, c.Backup)
		if err != nil {
			return project.Project{}, fmt.Errorf("--backup: %w", bounded.WithoutPath(err))
		}
		defer func() { _ = file.Close() }()
		return instance.UnverifiedInBackup(ctx, file, c.Project)
	}
	con.note("Warning: this list is not authenticated, so anyone who could write the database may have changed it. Compare it with a receiver's copy.")
	return instance.Unverified(ctx, config, c.Project)
}

func warnNoActiveKey(con *console, name string) {
	con.note(`Warning: project %s has no active key, so it cannot sign. "voidkeys rotate --project %[1]s" starts one.`, name)
}
