package main

import (
	"context"
	"errors"
	"time"

	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/store/wrap"
)

type initCmd struct {
	Policy policyFlags      `embed:"" group:"policy"`
	Adopt  adoptFlags       `embed:""`
	Ledger adoptLedgerFlags `embed:""`
	ledgerNameFlag
	Mirror mirrorFlag `embed:"" group:"ledger"`
	Until  moment     `placeholder:"TIME" help:"Create a store only before this time, at most a day away. For a deployment that runs init at every start."`
}

func (*initCmd) Help() string {
	return `The admin token stands alone on standard output, and cannot be shown again. To choose it yourself, set ` +
		adminTokenVariable + ` to 32 characters or more, or ` + adminTokenFileVariable + ` to a file of them. A store that exists is left as it is. ` +
		`The command fails if the mirror holds another history of keys.

Examples:

    voidkeys init --kms-key alias/voidkeys --data-dir /var/lib/voidkeys
    voidkeys init --adopt-keys keys.json --adopt-private-key signing.pem
    voidkeys init --adopt-keys keys.json --accept-loss --adopt-ledger mirror --ledger-key "$LEDGER_KEY"`
}

func (c *initCmd) Run(ctx context.Context, con *console, store *storeFlags) error {
	admin, err := adminToken()
	if err != nil {
		return err
	}
	place, err := c.Mirror.place(ctx)
	if err != nil {
		return err
	}
	adoption, err := c.Adopt.read(con)
	if err != nil {
		return err
	}
	adoptedLedger, err := c.Ledger.read(ctx, con)
	if err != nil {
		return err
	}
	config := store.config(con.commandLog())
	result, err := instance.Init(ctx, config, instance.InitOptions{
		Policy: keyring.PolicyChange(c.Policy), Adopt: adoption, AdminToken: admin, LedgerName: c.LedgerName, AdoptLedger: adoptedLedger,
		Mirror: place, Until: c.Until.ahead(),
	})
	if !result.Created {
		if err == nil {
			con.note("A store exists already in %s, so nothing was changed.", config.Name())
			if adoptedLedger != nil {
				con.note("Warning: this run adopted no ledger. That needs an empty store.")
			}
			if adoption != nil {
				con.note(`Warning: this run adopted no keys. Use an empty store, or "voidkeys project create" with the same flags.`)
			}
		}
		return err
	}

	// The store exists whatever err says, so its token must not be lost.
	summary := result.Project.Summary(time.Now())
	con.note("Created a store in %s, wrapped by %s.", config.Name(), result.WrappedBy)
	noteAdoption(con, adoption, result.Project.Ring)
	noteAdoptedLedger(con, adoptedLedger, result)
	con.note("Project %s signs with %s until its first rotation, at %s.", summary.Name, firstSigner(result.Project.Ring).ID, stamp(summary.NextRotation))
	noteKeyFile(con, result.NewStore)
	con.warn(summary.Warning)
	return errors.Join(err, printAdminToken(con, result.NewStore))
}

func noteKeyFile(con *console, made instance.NewStore) {
	if wrap.IsFile(made.WrappedBy) {
		con.note("Warning: this is a key file, not KMS. Whoever reads that file and the store can sign, and without the file the keys are lost.")
	}
}

func printAdminToken(con *console, made instance.NewStore) error {
	if made.AdminToken.Empty() {
		con.note("The admin token is the one in %s.", adminTokenSource())
		return nil
	}
	con.note("The admin token cannot be shown again:")
	return con.print("%s", made.AdminToken.Reveal())
}
