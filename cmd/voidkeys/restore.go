package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"

	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/store/backup"
	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/internal/wire/bounded"
)

type restoreCmd struct {
	File    string   `arg:"" optional:"" name:"backup" notempty:"" help:"A backup: a file or s3://BUCKET/KEY; - is standard input. With --ledger, only events need it."`
	Ledger  string   `notempty:"" placeholder:"MIRROR" help:"The store's mirror, or an export of its ledger: a folder or s3://BUCKET/PREFIX."`
	Keys    []string `sep:"none" placeholder:"LIST" help:"A public key list, if there is no mirror: a file, https:// or s3://. Repeat it for each project, or give a folder of .json files."`
	Current bool     `help:"Nothing has changed since, as in a planned move. Tokens are not suspended, and no list is needed."`

	AcceptLoss       bool `help:"Go on though changes are missing, or a project has no list. Keys revoked since may be trusted again."`
	AcceptLedgerLoss bool `help:"Go on though entries are damaged or missing, or the backup and the mirror differ."`
	ledgerNameFlag
	recoveryFlags
}

func (*restoreCmd) Help() string {
	return `Needs an empty store of either kind, and the KMS key or key file that wrapped the old one. Everything is as the newer of ` +
		`the backup and the mirror has it. Tokens are suspended and endpoints held until "voidkeys resume". It is safe to run again. ` +
		`A dry run works in a temporary folder, so it can be a drill beside a running store.

Examples:

    voidkeys restore voidkeys.jsonl --ledger mirror
    voidkeys restore --ledger mirror --dry-run
    voidkeys restore voidkeys.jsonl --keys https://keys.example.com/api/keys`
}

func (c *restoreCmd) Run(ctx context.Context, con *console, store *storeFlags) error {
	opts, err := c.options(ctx)
	if err != nil {
		return err
	}
	var from io.Reader
	switch c.File {
	case "":
	case "-":
		from = con.in
	default:
		file, err := backup.Open(ctx, c.File)
		if err != nil {
			return fmt.Errorf("%s: %w", c.File, bounded.WithoutPath(err))
		}
		defer func() { _ = file.Close() }()
		from = file
	}
	log := con.commandLog()
	if c.DryRun {
		log = slog.New(slog.DiscardHandler) // its audit lines would pass for the real store's
	}
	config := store.config(log)
	opts.Progress = con.progress
	result, err := instance.Restore(ctx, config, from, opts)
	if err != nil {
		return err
	}
	if !c.DryRun {
		con.note("Restored into %s.", config.Name())
	}
	return c.report(con, result.Report)
}

func (c *restoreCmd) options(ctx context.Context) (opts instance.RestoreOptions, err error) {
	opts = instance.RestoreOptions{
		Current: c.Current, AcceptLoss: c.AcceptLoss, AcceptLedgerLoss: c.AcceptLedgerLoss, LedgerName: c.LedgerName, DryRun: c.DryRun,
	}
	opts.Mirror, err = optionalMirror(ctx, "--ledger", c.Ledger)
	switch {
	case err != nil:
		return opts, err
	case opts.Mirror != nil:
	case c.File == "":
		return opts, usagef("there is nothing to restore from; give a backup, its mirror as --ledger, or both")
	case len(c.Keys) == 0 && !c.Current && !c.AcceptLoss:
		return opts, usagef("a backup may predate a key or a revocation; add --ledger with its mirror, --keys with each project's latest " +
			"public key list, --current if nothing has changed since, or --accept-loss")
	}
	opts.Lists, err = readLists(ctx, c.Keys)
	return opts, err
}

func readLists(ctx context.Context, places []string) (lists []project.Published, err error) {
	places, err = backup.Expand(places)
	if err != nil {
		return nil, fmt.Errorf("--keys: %w", err)
	}
	for _, place := range places {
		published := project.Published{Source: maskSecrets(place)}
		data, err := backup.ReadKeyList(ctx, place)
		if err == nil {
			published.List, err = wire.ParseKeyList(data)
		}
		if err != nil {
			return nil, fmt.Errorf("--keys %s: %w", place, bounded.WithoutPath(err))
		}
		lists = append(lists, published)
	}
	return lists, nil
}
