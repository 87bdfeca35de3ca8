package main

import (
	"cmp"
	"context"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ops"
	"github.com/voidkeys/voidkeys/internal/store"
)

type ledgerCmd struct {
	Show   ledgerShowCmd   `cmd:"" help:"Print the ledger's name and size, and the key to pin."`
	Verify ledgerVerifyCmd `cmd:"" help:"Check that no entry or hash is altered, added or missing."`
	Repair ledgerRepairCmd `cmd:"" help:"Mend a ledger that is damaged, or has lost its last entries."`
	Export ledgerExportCmd `cmd:"" help:"Copy the ledger and the key lists to a folder or S3."`
}

type ledgerShowCmd struct {
	Key        bool `xor:"form" help:"Print only the key to pin, for --ledger-key."`
	Checkpoint bool `xor:"form" help:"Print a signed checkpoint, to be saved where a thief cannot reach it."`
	JSON       bool `xor:"form" help:"Print JSON, as the API does."`
	targetFlags
}

func (*ledgerShowCmd) Help() string {
	return `The keys are public. To pin one is to save it now, and give it as --ledger-key later.

Examples:

    voidkeys ledger show
    voidkeys ledger show --key > ledger.key
    voidkeys ledger show --checkpoint > today.checkpoint`
}

func (c *ledgerShowCmd) Run(ctx context.Context, con *console, on *target) error {
	if c.Checkpoint {
		checkpoint, err := ops.GetCheckpoint.Do(ctx, on.Target, ops.None{})
		if err != nil {
			return err
		}
		return con.raw(string(checkpoint))
	}
	info, err := ops.GetLedger.Do(ctx, on.Target, ops.None{})
	if err != nil {
		return err
	}
	if c.JSON {
		return con.json(info)
	}
	pin := cmp.Or(info.PQKey, info.Key)
	if c.Key {
		return con.print("%s", pin)
	}
	rows := [][]string{{"present", info.Name, number(info.Size), info.Key}}
	for _, earlier := range info.Previous {
		state := "previous"
		if earlier.Handover != "" {
			state = "handed-over"
		}
		rows = append(rows, []string{state, earlier.Name, "", earlier.Key})
	}
	if err := con.table([]string{"STATE", "NAME", "ENTRIES", "KEY"}, rows); err != nil {
		return err
	}
	return con.lines([]string{
		"",
		"The short keys above are for witnesses and plain receipts.",
		`The one key to pin, for evidence and mirrors, is below. Save it with "voidkeys ledger show --key > ledger.key".`,
		"",
		pin,
	})
}

type ledgerVerifyCmd struct {
	JSON bool `help:"Print the name, the size and the root as JSON."`
	sourceFlags
}

func (*ledgerVerifyCmd) Help() string {
	return `Safe while servers run. A ledger cannot show that its newest entries were cut off, so it is also compared with its mirror, ` +
		`and with what running servers have reported. "voidkeys ledger repair" mends what this finds.

Example:

    voidkeys ledger verify`
}

func (c *ledgerVerifyCmd) Run(ctx context.Context, con *console, in *instance.Instance) error {
	if err := c.compare(ctx, con, in); err != nil {
		return err
	}
	result, err := in.Ledger.Verify(ctx, acl.Operator, func(checked, total int64) { con.progress("Entries checked", checked, total) })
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
	return con.result(c.JSON, result, "The ledger %s is intact: %d entries, root %s.", result.Name, result.Size, result.Root)
}

// compare holds the ledger to its mirror, or says what cannot be known without one.
func (c *ledgerVerifyCmd) compare(ctx context.Context, con *console, in *instance.Instance) error {
	place, err := c.place(ctx)
	if err != nil {
		return err
	}
	if place == nil {
		con.note("No mirror was given as --ledger. Unless a running server has noticed, this cannot tell whether the last entries were lost, as in a failover.")
		return nil
	}
	current, err := in.Ledger.Compare(ctx, place.Source(ctx))
	if err == nil && !current {
		con.note("The mirror is of an earlier name of the ledger, so it cannot tell whether the last entries were lost.")
	}
	return err
}
