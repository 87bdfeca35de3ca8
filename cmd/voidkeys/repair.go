package main

import (
	"context"

	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
	"github.com/voidkeys/voidkeys/internal/recovery/repair"
)

// sourceFlags name the mirror for a command that compares the ledger with it. Where servers have it configured, that is enough.
type sourceFlags struct {
	Ledger string     `notempty:"" placeholder:"MIRROR" help:"The ledger's mirror, or an export: a folder or s3://BUCKET/PREFIX. Default: --ledger-mirror."`
	Mirror mirrorFlag `embed:"" group:"ledger"`
}

// place returns nil if there is no mirror.
func (f sourceFlags) place(ctx context.Context) (*mirror.Place, error) {
	if f.Ledger == "" {
		return f.Mirror.place(ctx)
	}
	return optionalMirror(ctx, "--ledger", f.Ledger)
}

type ledgerRepairCmd struct {
	LostSince moment `placeholder:"TIME" help:"The database has lost writes from this time on, although no mirror or running server shows it: a time, a date, or a duration ago."`
	sourceFlags
	recoveryFlags
}

func (*ledgerRepairCmd) Help() string {
	return `Mends the ledger in place, from what can be proved and from its mirror. Running servers go on without a restart. ` +
		`If entries are gone for good, or may be, it asks, and the ledger takes a new name. If changes may have gone with them, ` +
		`it applies the mirror's, and suspends tokens and endpoints until "voidkeys resume". It can be interrupted and run again.

Examples:

    voidkeys ledger repair --ledger s3://backups/mirror --dry-run
    voidkeys ledger repair --ledger s3://backups/mirror`
}

func (c *ledgerRepairCmd) Run(ctx context.Context, con *console, in *instance.Instance) error {
	place, err := c.place(ctx)
	if err != nil {
		return err
	}
	ask := func(question string, facts ...string) error { return c.ask(con, question, facts...) }
	result, err := in.RepairLedger(ctx, repair.Options{Mirror: place, LostSince: c.LostSince.ago(), DryRun: c.DryRun, Ask: ask, Progress: con.progress})
	if err != nil {
		return err
	}
	return c.report(con, result)
}
