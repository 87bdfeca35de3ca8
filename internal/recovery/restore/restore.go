// Package restore fills an empty store from a backup, a mirror or both.
//
// Rows are as the newer of the two has them, and each makes good what is damaged in the other. Where neither has the
// latest keys, key lists stand in. A loss that is known needs the operator's word, and one that is only possible suspends the store.
package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
	"github.com/voidkeys/voidkeys/internal/recovery/report"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/backup"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

// Options says what there is beside the backup, and what the operator accepts.
type Options struct {
	Mirror *mirror.Place // or nil
	Lists  []project.Published

	Current          bool // nothing has changed since the backup or the mirror was written
	AcceptLoss       bool // go on with rows that may be, or are, older than the lost store's
	AcceptLedgerLoss bool // go on with a ledger that lacks entries, or a tree that a key keeps

	LedgerName string // empty to have one made
	DryRun     bool
	Progress   ledger.Progress
}

// Job is one restore.
type Job struct {
	Options
	From *backup.Reader // nil if there is no backup
	DB   *db.DB
	Keys *project.Projects
	// Upgrade brings the rows of a backup that has an older schema up to date.
	Upgrade func(c *store.Change, schema int64) error
}

// Result is what a restore did.
type Result struct {
	Report     report.Report
	Backup     backup.Header // zero if there was none
	Projects   []project.Restored
	Ledger     ledger.Restored
	Unprovable []project.Unprovable
	Damage     []error // that the store already had
}

// run is a job on its way.
type run struct {
	Job
	Result
	change *store.Change

	backupSeq  int64 // of the backup's last audit record
	mirrorSize int64 // by its checkpoint, whether or not that is sound
	erased     int   // events
	rows       Applied
	past       past
}

// Run does the job within the first change of a database.
func (j Job) Run(ctx context.Context, c *store.Change) (Result, error) {
	r := &run{Job: j, change: c}
	for _, step := range []func(context.Context) error{r.loadBackup, r.loadMirror, r.upgrade, r.eraseAgain, r.readPast, r.restoreLedger, r.refuseKnownLoss} {
		if err := step(ctx); err != nil {
			return Result{}, err
		}
	}
	// The record must come before those of the keys, so the rest of its detail is added afterwards.
	detail := store.Detail{"acceptLoss": strconv.FormatBool(j.AcceptLoss), "acceptLedgerLoss": strconv.FormatBool(j.AcceptLedgerLoss)}
	brokenChain, err := store.AcceptChain(c.Tx, detail)
	if err != nil {
		return Result{}, err
	}
	if brokenChain != nil {
		r.Damage = append(r.Damage, brokenChain)
	}
	c.Record(acl.AllProjects, store.ActionRestored, "store", detail)
	if err := r.restoreKeys(ctx); err != nil {
		return Result{}, err
	}
	if !r.current() {
		report.NoteLostEntries(detail, r.entriesUntil(), time.Time{})
		if err := store.Suspend(c, "restore"); err != nil {
			return Result{}, err
		}
	}
	detail["ledgerName"], detail["ledgerSize"] = r.Ledger.Name, strconv.FormatInt(r.Ledger.Size, 10)
	if err := r.writeReport(); err != nil {
		return Result{}, err
	}
	return r.Result, r.remember(detail)
}

func (r *run) loadBackup(context.Context) error {
	if r.From == nil {
		return nil
	}
	c := r.change
	r.Backup = r.From.Header
	if err := r.DB.RequireKnown("the backup", r.Backup.Schema); err != nil {
		return err
	}
	err := r.From.Load(c.Key.BackupMAC(), func(rows iter.Seq2[db.Row, error]) error { return r.DB.Load(c.Tx.Tx, counted(rows, r.Progress)) })
	if err != nil {
		return err
	}
	if err := c.Resume(r.Backup.Serial); err != nil {
		return err
	}
	r.backupSeq, err = store.LastAuditSeq(c.Tx)
	return err
}

// upgrade comes after the mirror's rows, so that it records nothing about a row that those replace.
func (r *run) upgrade(context.Context) error {
	if r.From == nil {
		return nil
	}
	return r.Upgrade(r.change, r.Backup.Schema)
}

// eraseAgain keeps the backup from bringing back an event whose erasure is in the mirror's audit log.
func (r *run) eraseAgain(context.Context) (err error) {
	r.erased, err = queue.EraseAsAudited(r.change)
	return err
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

func (r *run) loadMirror(ctx context.Context) (err error) {
	if r.Mirror == nil {
		return nil
	}
	r.rows, err = ApplyMirror(ctx, r.change, r.DB, *r.Mirror)
	switch {
	case err == nil && r.From == nil && r.rows.Saved == nil:
		return fmt.Errorf("cannot restore from the mirror alone, so give a backup too: %w", cmp.Or(r.rows.Flaw, mirror.ErrNotSaved))
	case !errors.Is(err, ErrFork):
		return err
	case !r.rows.whole:
		return fmt.Errorf("%w; use an earlier backup, or restore without the mirror", err)
	case !r.AcceptLedgerLoss:
		return fmt.Errorf("%w; use an earlier backup, or add --accept-ledger-loss to take the mirror's in place of the backup's", err)
	}
	r.Report.Lose("The changes that only the backup had, since its audit log and the mirror's went different ways.")
	r.backupSeq = 0
	return r.rows.Replace(ctx, r.change, r.DB)
}

func (r *run) restoreLedger(ctx context.Context) (err error) {
	opts := ledger.RestoreOptions{Name: r.LedgerName, AcceptLoss: r.AcceptLedgerLoss, Progress: r.Progress}
	if r.Mirror != nil {
		opts.Mirror = r.Mirror.Source(ctx)
		_, tree, _ := opts.Mirror.Checkpoint()
		r.mirrorSize = tree.N
	}
	if r.rows.Saved != nil {
		opts.Label = &r.rows.Saved.Label
		opts.Mirror.MendLabel(r.change.Key, r.rows.Saved.Label)
	}
	r.Ledger, err = ledger.Restore(r.change.Tx, opts)
	if err != nil {
		return err
	}
	return queue.Restored(r.change.Tx, r.change.At)
}

// behind reports whether the rows are known to lack a change.
func (r *run) behind() bool { return r.Ledger.Ahead != nil || r.past.gap || r.past.stale != nil }

// refuseKnownLoss lets one loss pass: a mirror that never had the store's rows is not expected to have its changes.
func (r *run) refuseKnownLoss(context.Context) error {
	cause := r.past.stale
	if r.behind() && r.rows.Flaw != nil {
		cause = r.rows.Flaw
	}
	if cause == nil || r.AcceptLoss {
		return nil
	}
	return fmt.Errorf("some changes are lost (%w); give a backup or a copy of the mirror that has them, "+
		"or add --accept-loss to go on without them, and with the keys that the key lists have", cause)
}

// current reports whether the operator says that nothing has changed since, and nothing shows otherwise.
func (r *run) current() bool {
	return r.Current && !r.behind() && r.Ledger.Damage == nil && !r.listsAdded()
}
