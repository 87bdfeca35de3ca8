package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/store/backup"
	"github.com/voidkeys/voidkeys/internal/wire"
)

type restoreCmd struct {
	File       string   `arg:"" help:"A backup: a file or s3://BUCKET/KEY; - is standard input."`
	Keys       []string `sep:"none" placeholder:"LIST" help:"A project's latest public key list: a file, https:// or s3://. Repeat it for each project, or give a folder of .json files."`
	AcceptLoss bool     `help:"Restore projects that have no list. Keys made since the backup vanish, and keys revoked since are trusted again."`

	Ledger *string `placeholder:"SOURCE" help:"A mirror or an export of the ledger, with entries that are newer than the backup: a folder or s3://BUCKET/PREFIX."`
	ledgerNameFlag
	AcceptLedgerLoss bool `help:"Restore a ledger that is damaged, differs from --ledger, or lacks signatures that a revoked key keeps."`
}

func (*restoreCmd) Help() string {
	return `Needs an empty store of either kind, and the KMS key or key file that wrapped the backup. Keys and revocations ` +
		`that are newer than the backup are taken from the lists. The ledger keeps its entries, and goes on under a new name and key.

Examples:

    voidkeys restore voidkeys.jsonl --keys https://keys.example.com/api/keys
    voidkeys restore voidkeys.jsonl --keys mirror/keys --ledger mirror`
}

func (c *restoreCmd) Run(ctx context.Context, con *console, store *storeFlags) error {
	if len(c.Keys) == 0 && !c.AcceptLoss {
		return usagef("a backup may predate a key or a revocation; add --keys with each project's latest public key list, or --accept-loss")
	}
	lists, err := readLists(ctx, c.Keys)
	if err != nil {
		return err
	}
	source, err := openSource(ctx, "--ledger", c.Ledger)
	if err != nil {
		return err
	}
	from := con.in
	if c.File != "-" {
		file, err := backup.Open(ctx, c.File)
		if err != nil {
			return fmt.Errorf("%s: %w", c.File, withoutPath(err))
		}
		defer func() { _ = file.Close() }()
		from = file
	}
	config := store.config(con.commandLog())
	progress, done := con.progress()
	result, err := instance.Restore(ctx, config, from, instance.RestoreOptions{
		Lists: lists, AcceptLoss: c.AcceptLoss, LedgerName: c.LedgerName, AcceptLedgerLoss: c.AcceptLedgerLoss, Mirror: source, Progress: progress,
	})
	done()
	if err != nil {
		return err
	}
	con.note("Restored the backup of %s into %s.", stamp(result.Backup.CreatedAt), config.Name())
	for _, restored := range result.Projects {
		err = errors.Join(err, reportRestored(con, restored))
	}
	noteRestoredLedger(con, result)
	for _, damage := range result.Damage {
		con.note("Warning: %v.", damage)
	}
	con.note(`Warning: tokens revoked since the backup work again, and tokens made since are gone. Check "voidkeys token list" before serving.`)
	return err
}

func noteRestoredLedger(con *console, result instance.RestoreResult) {
	l := result.Ledger
	con.note("The ledger has %d entries, and goes on under a new name and key: %s", l.Size, l.Key)
	if l.Mirrored > 0 {
		con.note("The mirror supplied %d of them.", l.Mirrored)
	}
	if l.Replaced {
		con.note("Warning: the backup's ledger differed from the mirror, and the entries that only it had are gone.")
	}
	if l.Damage != nil {
		con.note("Warning: the ledger was damaged, and any entries from the damage on are gone: %v.", l.Damage)
	}
	for _, u := range result.Unprovable {
		con.note("Warning: %s.", u)
	}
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
			return nil, fmt.Errorf("--keys %s: %w", place, withoutPath(err))
		}
		lists = append(lists, published)
	}
	return lists, nil
}

func reportRestored(con *console, r project.Restored) error {
	switch name := r.Project.Name(); {
	case r.Source == "":
		con.note("Warning: project %s had no key list. Keys made since the backup are gone, and keys revoked since are trusted again.", name)
	case len(r.Changes) == 0:
		con.note("Project %s already agrees with %s.", name, r.Source)
	default:
		con.note("Project %s takes these changes from %s:", name, r.Source)
	}
	for _, change := range r.Report(error.Error).Changes {
		text := describe(change)
		if change.Kind == keyring.Imported {
			text = fmt.Sprintf("Listed %s, which is newer than the backup and so cannot sign.", change.KeyID)
		}
		if err := con.print("%s", text); err != nil {
			return err
		}
	}
	if _, ok := r.Project.Ring.Active(r.At); !ok {
		warnNoActiveKey(con, r.Project.Name())
	}
	return nil
}
