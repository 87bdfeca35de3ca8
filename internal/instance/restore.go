package instance

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/backup"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
	"github.com/voidkeys/voidkeys/internal/store/wrap"
)

// RestoreOptions says what has happened since a backup.
type RestoreOptions struct {
	Lists      []project.Published // the latest of each project
	AcceptLoss bool                // restore projects that have no list

	LedgerName       string         // empty to have one made
	AcceptLedgerLoss bool           // restore a ledger that is damaged, or lacks a tree that a key keeps
	Mirror           *ledger.Source // from which the ledger catches up, or nil

	Progress ledger.Progress
}

// RestoreResult is what Restore did.
type RestoreResult struct {
	Backup     backup.Header
	Projects   []project.Restored
	Ledger     ledger.Restored
	Unprovable []project.Unprovable
	Damage     []error // that the store already had when it was backed up
}

// Restore fills an empty database from a backup. The store appears in one transaction, after the
// last byte has been checked, or not at all.
func Restore(ctx context.Context, c Config, from io.Reader, opts RestoreOptions) (RestoreResult, error) {
	ctx, cancel := db.WithLongTimeout(ctx)
	defer cancel()
	if err := ledger.CheckName(opts.LedgerName); err != nil {
		return RestoreResult{}, err
	}
	r, err := backup.NewReader(from)
	if err != nil {
		return RestoreResult{}, err
	}
	if taken, err := c.hasStore(ctx); taken || err != nil {
		return RestoreResult{}, errors.Join(err, c.occupied(taken))
	}
	// The key comes before the database, so that a wrong --kms-key leaves nothing behind.
	header := seal.Header{WrappedBy: r.Header.WrappedBy, WrappedKey: r.Header.WrappedKey}
	key, wrappers, err := c.unwrapKey(ctx, header)
	if errors.Is(err, wrap.ErrBadBlob) {
		return RestoreResult{}, errors.New("the backup's first line was altered, so its store key does not open; fetch it again, or use another")
	}
	if err != nil {
		return RestoreResult{}, fmt.Errorf("cannot open the backup: %w", err)
	}
	unlock, err := c.lockFolder(ctx)
	if err != nil {
		return RestoreResult{}, err
	}
	defer unlock()
	d, err := c.openDB(ctx, true)
	if err != nil {
		return RestoreResult{}, err
	}
	in := c.assemble(d, key, wrappers, header)
	defer func() { _ = d.Close() }()

	result := RestoreResult{Backup: r.Header}
	var brokenChain error
	// The commit point. Before it the database has its tables and no store, and takes another attempt.
	err = in.Store.Change(ctx, acl.Operator, func(change *store.Change) (err error) {
		if err := c.occupied(change.Serial != 1); err != nil {
			return err
		}
		if err := in.load(change, r, opts.Progress); err != nil {
			return err
		}
		detail := store.Detail{
			"backupCreatedAt": r.Header.CreatedAt.Format(time.RFC3339),
			"acceptLoss":      strconv.FormatBool(opts.AcceptLoss), "acceptLedgerLoss": strconv.FormatBool(opts.AcceptLedgerLoss),
		}
		brokenChain, err = store.AcceptChain(change.Tx, detail)
		if err != nil {
			return err
		}
		result.Ledger, err = ledger.Restore(change.Tx, ledger.RestoreOptions{
			Name: opts.LedgerName, Mirror: opts.Mirror, AcceptLoss: opts.AcceptLedgerLoss, Progress: opts.Progress,
		})
		if err != nil {
			return err
		}
		detail["ledgerName"], detail["ledgerSize"] = result.Ledger.Name, strconv.FormatInt(result.Ledger.Size, 10)
		change.Record(acl.AllProjects, store.ActionRestored, "store", detail)
		result.Projects, err = in.Projects.CatchUp(change, opts.Lists, opts.AcceptLoss)
		if err != nil {
			return err
		}
		result.Unprovable, err = project.FindUnprovable(change.Tx)
		if len(result.Unprovable) > 0 && !opts.AcceptLedgerLoss {
			return fmt.Errorf("%s; use a later backup, give a mirror as --ledger, or add --accept-ledger-loss", result.Unprovable[0])
		}
		return err
	})
	if err != nil {
		return RestoreResult{}, err
	}
	in.catchUpLedger()
	result.Damage = in.rowDamage(ctx) // the ledger has just been checked
	if brokenChain != nil {
		result.Damage = append(result.Damage, brokenChain)
	}
	return result, nil
}

func (c Config) occupied(taken bool) error {
	if !taken {
		return nil
	}
	return fmt.Errorf("%s is not empty, and a restore overwrites nothing; give a new database, or a folder without %s", c.Place(), databaseFile)
}

func (in *Instance) load(change *store.Change, r *backup.Reader, progress ledger.Progress) error {
	d := in.Store.DB()
	if err := d.RequireKnown("the backup", r.Header.Schema); err != nil {
		return err
	}
	err := r.Load(in.Store.Key().BackupMAC(), func(rows iter.Seq2[db.Row, error]) error { return d.Load(change.Tx.Tx, counted(rows, progress)) })
	if err != nil {
		return err
	}
	if err := queue.Restored(change.Tx, change.At); err != nil {
		return err
	}
	if err := change.Resume(r.Header.Serial); err != nil || r.Header.Schema > lastOlderSchema {
		return err
	}
	return upgrade(change)
}

// counted tells progress of each row as it passes.
func counted(rows iter.Seq2[db.Row, error], progress ledger.Progress) iter.Seq2[db.Row, error] {
	return func(yield func(db.Row, error) bool) {
		var count int64
		for row, err := range rows {
			count++
			progress.Tell("Rows loaded", count, 0)
			if !yield(row, err) {
				return
			}
		}
	}
}
