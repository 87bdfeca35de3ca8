package main

import (
	"context"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ops"
	"github.com/voidkeys/voidkeys/internal/store"
)

type ledgerCmd struct {
	Show   ledgerShowCmd   `cmd:"" help:"Print the ledger's name, key and size."`
	Verify ledgerVerifyCmd `cmd:"" help:"Check that no entry or hash is altered, added or missing."`
	Export ledgerExportCmd `cmd:"" help:"Copy the ledger and the key lists to a folder or S3."`
}

type ledgerShowCmd struct {
	Checkpoint bool `xor:"form" help:"Print a signed checkpoint, to be saved where a thief cannot reach it."`
	JSON       bool `xor:"form" help:"Print JSON, as the API does."`
	targetFlags
}

func (*ledgerShowCmd) Help() string {
	return `The key is public. With it, anyone can check a receipt.

Examples:

    voidkeys ledger show
    voidkeys ledger show --checkpoint > today.checkpoint`
}

func (c *ledgerShowCmd) Run(ctx context.Context, con *console, on *target) error {
	if c.Checkpoint {
		checkpoint, err := ops.GetCheckpoint.Do(ctx, on.Target, ops.None{})
		if err == nil {
			_, err = con.out.Write(checkpoint)
		}
		return err
	}
	info, err := ops.GetLedger.Do(ctx, on.Target, ops.None{})
	if err != nil {
		return err
	}
	if c.JSON {
		return con.json(info)
	}
	rows := [][]string{{"present", info.Name, number(info.Size), info.Key}}
	for _, earlier := range info.Previous {
		state := "previous"
		if earlier.Handover != "" {
			state = "handed-over"
		}
		rows = append(rows, []string{state, earlier.Name, "", earlier.Key})
	}
	return con.table([]string{"STATE", "NAME", "ENTRIES", "KEY"}, rows)
}

type ledgerVerifyCmd struct {
	JSON bool `help:"Print the name, the size and the root as JSON."`
}

func (*ledgerVerifyCmd) Help() string {
	return `Safe while servers run. A ledger cannot show that its newest entries were cut off: running servers notice that, ` +
		`and so do its mirror and whoever holds a later checkpoint or receipt.

Example:

    voidkeys ledger verify`
}

func (c *ledgerVerifyCmd) Run(ctx context.Context, con *console, in *instance.Instance) error {
	progress, done := con.progress()
	result, err := in.Ledger.Verify(ctx, acl.Operator, func(checked, total int64) { progress("Entries checked", checked, total) })
	done()
	if err != nil {
		return err
	}
	unprovable, err := store.Get(ctx, in.Store, project.FindUnprovable)
	if err != nil {
		return err
	}
	for _, u := range unprovable {
		con.note("Warning: %s.", u)
	}
	if c.JSON {
		return con.json(result)
	}
	return con.print("The ledger %s is intact: %d entries, root %s.", result.Name, result.Size, result.Root)
}
