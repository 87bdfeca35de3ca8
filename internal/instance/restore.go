package instance

import (
	"context"
	"crypto/hmac"
	"errors"
	"fmt"
	"io"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/recovery/restore"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/backup"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
	"github.com/voidkeys/voidkeys/internal/store/wrap"
)

// RestoreOptions says what there is beside the backup, and what the operator accepts.
type RestoreOptions = restore.Options

// Restore fills an empty database from a backup, a mirror or both; from is nil if there is no backup. The store appears
// in one transaction, after the last byte has been checked, or not at all. If this restore has been done, it only reports that.
func Restore(ctx context.Context, c Config, from io.Reader, opts RestoreOptions) (result restore.Result, err error) {
	ctx, cancel := db.WithLongTimeout(ctx)
	defer cancel()
	if err := ledger.CheckName(opts.LedgerName); err != nil {
		return result, err
	}
	job := restore.Job{Options: opts, Upgrade: upgradeFrom}
	if from != nil {
		if job.From, err = backup.NewReader(from); err != nil {
			return result, err
		}
	}
	if opts.DryRun {
		var discard func()
		if c, discard, err = c.scratch(); err != nil {
			return result, err
		}
		defer discard()
	}
	taken, err := c.hasStore(ctx)
	if err == nil && !taken {
		result, err = c.restore(ctx, job)
	}
	if taken || errors.Is(err, errExists) {
		return c.restoreAgain(ctx, job)
	}
	return result, err
}

func (c Config) restore(ctx context.Context, job restore.Job) (result restore.Result, err error) {
	// The key comes before the database, so that a wrong --kms-key leaves nothing behind.
	found, err := c.findKey(ctx, job)
	if err != nil {
		return result, err
	}
	unlock, err := c.lockFolder(ctx)
	if err != nil {
		return result, err
	}
	defer unlock()
	job.DB, err = c.openDB(ctx, true)
	if err != nil {
		return result, err
	}
	defer func() { _ = job.DB.Close() }()
	in := c.assemble(job.DB, found.key, found.wrappers, found.header)
	job.Keys = in.Projects

	// The commit point. Before it the database has its tables and no store, and takes another attempt.
	err = in.Store.Change(ctx, acl.Operator, func(change *store.Change) (err error) {
		if change.Serial != 1 {
			return errExists
		}
		if result, err = job.Run(ctx, change); err != nil {
			return err
		}
		return found.opens(ctx, change)
	})
	if err != nil {
		return restore.Result{}, err
	}
	in.catchUpLedger()
	in.clearEvents(ctx)
	result.Damage = append(in.rowDamage(ctx), result.Damage...) // the ledger has just been checked
	return withDamage(result), nil
}

func withDamage(result restore.Result) restore.Result {
	for _, damage := range result.Damage {
		result.Report.Warn("The store was already damaged: %v.", damage)
	}
	return result
}

var errOutgrown = errors.New("servers of the old database have written the mirror since this store was restored, so it lacks their " +
	"signatures and revocations; send them no more work, and restore again")

// restoreAgain refuses a database that has a store, unless this job made it, and it has not been damaged or left behind since.
func (c Config) restoreAgain(ctx context.Context, job restore.Job) (result restore.Result, err error) {
	occupied := fmt.Errorf("%s is not empty, and a restore overwrites nothing; give a new database, or a folder without %s", c.Place(), databaseFile)
	in, err := Open(ctx, c)
	if err != nil {
		return result, errors.Join(occupied, err)
	}
	defer func() { _ = in.Close() }()
	earlier, err := store.Get(ctx, in.Store, job.Done)
	if earlier == nil || err != nil {
		return result, errors.Join(occupied, err)
	}
	if job.Mirror != nil {
		unusable, err := job.Mirror.Check(ctx, in.Ledger)
		if errors.Is(unusable, ledger.ErrForeign) && earlier.Outgrown(job.Mirror.Source(ctx)) {
			err = errOutgrown
		}
		if err != nil {
			return result, errors.Join(occupied, err)
		}
	}
	result = restore.Result{Report: earlier.Report, Damage: in.Damage(ctx)}
	if len(result.Damage) > 0 && !earlier.Untouched {
		return restore.Result{}, errors.Join(occupied, result.Damage[0])
	}
	return withDamage(result), nil
}

// foundKey is a store key that has been unwrapped.
type foundKey struct {
	header   seal.Header
	key      *seal.Key
	wrappers *wrap.Set
}

// findKey takes the store key from the backup or the mirror. Either may be damaged, or wrapped by a key that has been replaced.
func (c Config) findKey(ctx context.Context, job restore.Job) (foundKey, error) {
	var found []foundKey
	var failures []error
	try := func(what string, header seal.Header, err error) {
		f := foundKey{header: header}
		if err == nil {
			f.key, f.wrappers, err = c.unwrapKey(ctx, header)
		}
		switch {
		case err == nil:
			found = append(found, f)
		case errors.Is(err, wrap.ErrBadBlob):
			failures = append(failures, fmt.Errorf("%s's store key was altered, so it does not open; fetch it again, or use another backup", what))
		default:
			failures = append(failures, fmt.Errorf("cannot open %s: %w", what, err))
		}
	}
	if job.From != nil {
		try("the backup", seal.Header{WrappedBy: job.From.Header.WrappedBy, WrappedKey: job.From.Header.WrappedKey}, nil)
	}
	if job.Mirror != nil {
		header, err := job.Mirror.StoreHeader(ctx)
		try("the mirror", header, err)
	}
	switch {
	case len(found) == 0 && job.From == nil:
		return foundKey{}, errors.Join(append(failures, errors.New("give a backup, or a mirror that has a copy of the store"))...)
	case len(found) == 0:
		return foundKey{}, failures[0]
	case len(found) == 2 && !hmac.Equal(found[0].key.BackupMAC().Sum(nil), found[1].key.BackupMAC().Sum(nil)):
		return foundKey{}, errors.New("the backup and the mirror are of different stores; give --ledger the mirror of the store in the backup")
	}
	return found[0], nil
}

// opens refuses a store that has come out wrapped by a key that this process cannot use, as after a rewrap since the backup.
func (f foundKey) opens(ctx context.Context, change *store.Change) error {
	header, err := seal.PeekHeader(change.Tx.Tx)
	if err != nil || header.WrappedBy == f.header.WrappedBy {
		return err
	}
	if err := f.key.Recheck(ctx, f.wrappers, header); err != nil {
		return fmt.Errorf("the store was last wrapped by %q, so add that to --kms-key: %w", header.WrappedBy, err)
	}
	return nil
}

func upgradeFrom(change *store.Change, schema int64) error {
	// Any backup may have been made before its events were all encrypted.
	if err := queue.RequireEncryption(change.Tx); err != nil || schema > lastOlderSchema {
		return err
	}
	return upgrade(change)
}
