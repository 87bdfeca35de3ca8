package main

import (
	"context"
	"errors"
	"log/slog"

	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/recovery/rebuild"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// An unset shell variable in place of the checkpoint must not turn a theft into a lost key.
type rebuildCmd struct {
	Mirror     string   `arg:"" help:"The lost store's mirror, or an export: a folder or s3://BUCKET/PREFIX."`
	LedgerKey  string   `placeholder:"KEY" help:"If the wrapping key is lost: either public key of the ledger, or a file that holds it. It must have signed the mirror's checkpoint."`
	Checkpoint string   `notempty:"" placeholder:"FILE" help:"After a theft: a checkpoint or receipt that was saved before it. Later entries are dropped."`
	OldKMSKey  []string `name:"old-kms-key" placeholder:"KEY" help:"The old wrapping key, to bring over the policies, the audit log and the endpoints too."`
	Decline    []string `placeholder:"ID" help:"Ignore what was revoked, withdrawn or deleted after the checkpoint, for this key or endpoint, or for \"all\". May be repeated."`

	Keys       map[string]string `mapsep:"none" placeholder:"PROJECT=FILE" help:"Your own copy of a key list, for a checkpoint that is too old to vouch for one. May be repeated."`
	AcceptLoss bool              `help:"With such a checkpoint, take the mirror's lists, which the thief may have changed, and revoke every key in them."`

	ledgerNameFlag
	recoveryFlags
}

func (*rebuildCmd) Help() string {
	return `Needs an empty store and a new --kms-key. It takes over every project, public key, revocation and entry, and makes fresh signing keys. ` +
		`After a theft, the keys that the thief could reach are revoked and keep what the checkpoint holds. No token is brought over. ` +
		`The new admin token stands alone on standard output, as with init, and the report goes to standard error.

Examples:

    voidkeys rebuild s3://example/mirror --ledger-key "$LEDGER_KEY" --kms-key alias/new > admin.token
    voidkeys rebuild s3://example/mirror --checkpoint saved.txt --kms-key alias/new --old-kms-key alias/old > admin.token`
}

func (c *rebuildCmd) Run(ctx context.Context, con *console, store *storeFlags) error {
	if c.LedgerKey == "" && c.Checkpoint == "" {
		return usagef("nothing vouches for the mirror; add --ledger-key if the wrapping key is lost, or --checkpoint after a theft")
	}
	admin, err := adminToken()
	if err != nil {
		return err
	}
	request, err := c.request(ctx, con)
	if err != nil {
		return err
	}
	config := store.config(con.commandLog())
	if c.DryRun {
		config.Log = slog.New(slog.DiscardHandler) // its audit lines would be of a store that never was
	}
	made, r, err := instance.Rebuild(ctx, config, instance.RebuildOptions{
		Request: request, OldKMSKeys: c.OldKMSKey, AdminToken: admin, DryRun: c.DryRun,
		Ask: func(facts []string) error { return c.ask(con, "Rebuild with these?", facts...) },
	})
	if err != nil && !made.Created {
		return err
	}
	// The store exists whatever err says, so its token must not be lost.
	if made.Created && !c.DryRun {
		con.note("Rebuilt the store in %s, wrapped by %s.", config.Name(), made.WrappedBy)
		noteKeyFile(con, made)
		err = errors.Join(err, printAdminToken(con, made))
	}
	r.DryRun = c.DryRun
	con.notes(r.Lines())
	return err
}

func (c *rebuildCmd) request(ctx context.Context, con *console) (r rebuild.Request, err error) {
	r = rebuild.Request{LedgerName: c.LedgerName, Lists: map[string]wire.KeyList{}, AcceptLoss: c.AcceptLoss, Decline: c.Decline}
	for name, file := range c.Keys {
		if err := project.CheckName(name); err != nil {
			return r, usagef("--keys: %w", err)
		}
		r.Lists[name], err = parseFile(con, "--keys "+name, file, wire.ParseKeyList)
		if err != nil {
			return r, err
		}
	}
	r.Mirror, err = openMirror(ctx, "rebuild", c.Mirror)
	if err != nil {
		return r, err
	}
	r.Ledger, err = readAdoption(con, r.Mirror.Source(ctx), c.LedgerKey, c.Checkpoint)
	return r, err
}
