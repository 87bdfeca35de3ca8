package restore

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"maps"
	"slices"

	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

// ErrFork means that a store and a mirror each have changes that the other lacks.
var ErrFork = errors.New("the mirror's audit log has gone another way than this copy of the store, so one of them was written after a rollback")

// Applied is what came of a mirror's copy of the store.
type Applied struct {
	Saved *mirror.Saved // nil if it has none that can be used
	Taken bool          // it was no older than the store
	Flaw  error         // why it may lack some changes, which the store may have all the same

	whole bool // Saved does not count on the store for earlier rows
	cut   bool // the mirror had later changes than either has now
}

// ApplyMirror brings a store's rows up to a mirror's, unless the store is the newer. It moves the change's serial
// past the mirror's.
//
// After ErrFork the change holds rows of both, and must be given up or go on with Replace.
func ApplyMirror(ctx context.Context, c *store.Change, d *db.DB, place mirror.Place) (a Applied, err error) {
	lastSeq, err := store.LastAuditSeq(c.Tx)
	if err != nil {
		return a, err
	}
	a = readSaved(ctx, c, place, lastSeq)
	if a.Saved == nil {
		return a, nil
	}
	if ours, err := ledger.ReadLabel(c.Tx); ours.Had(a.Saved.Label.Name) || err != nil {
		return a, err
	}
	a.cut = a.Saved.LastAuditSeq > max(lastSeq, a.Saved.AuditSeq)
	// The last record that both should have.
	shared, err := store.AuditHeads(c.Tx, 0, a.Saved.AuditSeq, 1)
	switch {
	case err != nil:
		return a, err
	case len(shared) > 0 && shared[0].Seq == a.Saved.AuditSeq && !bytes.Equal(shared[0].MAC, a.Saved.AuditHead):
		return a, ErrFork
	case lastSeq > a.Saved.AuditSeq && c.Serial-1 > a.Saved.Serial:
		return a, nil
	}
	a.Taken = true
	rows := agreeing(a.Saved.Rows(ctx), shared)
	if a.Flaw != nil {
		return a, load(c, d, a.Saved, newerThan(c.Serial-1, rows))
	}
	// A copy with no flaw also makes good the rows that are damaged, or were put back.
	if err := clearMirrored(c); err != nil {
		return a, err
	}
	return a, load(c, d, a.Saved, rows)
}

// readSaved makes do with the changes after an audit record, if the earlier ones cannot be read.
func readSaved(ctx context.Context, c *store.Change, place mirror.Place, after int64) Applied {
	saved, flaw := place.Saved(ctx, c.Key)
	switch {
	case flaw == nil:
		return Applied{Saved: saved, Flaw: saved.Missing, whole: true}
	case errors.Is(flaw, mirror.ErrNotSaved):
		return Applied{}
	}
	saved, err := place.SavedAfter(ctx, c.Key, after)
	if err != nil {
		return Applied{Flaw: flaw}
	}
	return Applied{Saved: saved, Flaw: errors.Join(flaw, saved.Missing)}
}

// Replace drops a store's audit log and all else that a mirror keeps, and takes the mirror's.
func (a *Applied) Replace(ctx context.Context, c *store.Change, d *db.DB) error {
	if !a.whole {
		return a.Flaw
	}
	if err := clearMirrored(c, "audit"); err != nil {
		return err
	}
	a.Taken = true
	return load(c, d, a.Saved, a.Saved.Rows(ctx))
}

func clearMirrored(c *store.Change, more ...string) error {
	for _, table := range slices.Concat(slices.Sorted(maps.Keys(db.Mirrored)), []string{"keys"}, more) {
		if _, err := c.Exec(`DELETE FROM ` + table); err != nil {
			return err
		}
	}
	return nil
}

// ApplyRows is ApplyMirror for a store that is in use, with rows that were read before its write lock was taken. The mirror
// must have every audit record that the store has, and the rows only those that it lacks.
func ApplyRows(c *store.Change, d *db.DB, saved *mirror.Saved, rows []db.Row) error {
	all := func(yield func(db.Row, error) bool) {
		for i := 0; i < len(rows) && yield(rows[i], nil); {
			i++
		}
	}
	if saved.Missing != nil {
		return load(c, d, saved, newerThan(c.Serial-1, all))
	}
	return load(c, d, saved, all)
}

func load(c *store.Change, d *db.DB, saved *mirror.Saved, rows iter.Seq2[db.Row, error]) error {
	if err := d.RequireKnown("the mirror", saved.Schema); err != nil {
		return err
	}
	if err := d.LoadOver(c.Tx.Tx, rows); err != nil {
		return err
	}
	if err := queue.ForgetLanesSince(c.Tx, c.Serial-1); err != nil {
		return err
	}
	return c.Resume(max(c.Serial-1, saved.Serial))
}

// agreeing ends the rows with ErrFork at an audit record that has another head than the store's.
func agreeing(rows iter.Seq2[db.Row, error], heads []store.AuditHead) iter.Seq2[db.Row, error] {
	return func(yield func(db.Row, error) bool) {
		for row, err := range rows {
			mac, _ := row.Values["mac"].([]byte)
			differs := func(h store.AuditHead) bool { return row.Values["seq"] == h.Seq && !bytes.Equal(mac, h.MAC) }
			if row.Table == "audit" && slices.ContainsFunc(heads, differs) {
				err = ErrFork
			}
			if !yield(row, err) {
				return
			}
		}
	}
}

// newerThan leaves out the rows that were written up to a serial. A mirror that lacks a part may have those only in
// an older version than the store's.
func newerThan(serial int64, rows iter.Seq2[db.Row, error]) iter.Seq2[db.Row, error] {
	return func(yield func(db.Row, error) bool) {
		var older bool
		for row, err := range rows {
			if row.Table != "keys" { // which follow their project
				changed, has := row.Values["changed_serial"].(int64)
				older = has && changed <= serial
			}
			if (err != nil || !older) && !yield(row, err) {
				return
			}
		}
	}
}
