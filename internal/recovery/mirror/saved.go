package mirror

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"

	"golang.org/x/sync/errgroup"

	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store/backup"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// Saved is the store as a mirror has it.
type Saved struct {
	Reach
	Schema int64
	Label  ledger.Label // a copy of the mirror's, for Source.MendLabel
	// Missing says why some changes may be absent, or is nil. Each row is authentic all the same, but may not be the latest.
	Missing error
	// LastAuditSeq is how far the mirror is known to have come. It is past Reach if its last parts are lost.
	LastAuditSeq int64

	vault vault
	whole whole // with no pieces if it is not wanted
	parts []part
	upTo  int64 // the last audit record that is wanted
}

// Saved reads the saved store and checks all of it. A place without one gives ErrNotSaved.
func (p Place) Saved(ctx context.Context, key *seal.Key) (*Saved, error) {
	return p.saved(ctx, key, 0, math.MaxInt64)
}

// SavedAfter is Saved for someone who has the store up to an audit record, from a backup. It has at least the rows
// that changed later, and does not depend on the files that hold only earlier ones.
func (p Place) SavedAfter(ctx context.Context, key *seal.Key, auditSeq int64) (*Saved, error) {
	return p.saved(ctx, key, auditSeq, math.MaxInt64)
}

// SavedAsOf is Saved with the audit log up to a record, and the other rows as they were last saved no later than that.
// Reach says when that was. It is zero, and there are no other rows, if the mirror was begun after the record.
func (p Place) SavedAsOf(ctx context.Context, key *seal.Key, auditSeq int64) (*Saved, error) {
	return p.saved(ctx, key, 0, auditSeq)
}

func (p Place) saved(ctx context.Context, key *seal.Key, after, auditSeq int64) (*Saved, error) {
	// This comes first, since parts are written before the checkpoint that has their entries.
	recorded, unknown := p.Source(ctx).LastAuditSeq()
	v := vault{p, key}
	e, err := v.end(ctx)
	switch {
	case err != nil:
		return nil, err
	case !e.exists():
		return nil, ErrNotSaved
	case e.Number == 0:
		return nil, errors.New("the mirror's copy of the store is damaged, or is another store's")
	}
	last := e.mark
	for last.Whole.Reach.AuditSeq > auditSeq && last.Whole.First > 1 {
		earlier, err := v.part(ctx, last.Whole.First-1)
		if err != nil {
			return nil, err
		}
		if earlier.Reach.AuditSeq < auditSeq { // the records in between are only in the later whole
			break
		}
		last = earlier.mark
	}
	saved, bad, err := v.run(ctx, last, after, auditSeq)
	if err != nil {
		return nil, err
	}
	if _, err := io.Copy(io.Discard, v.pieces(ctx, saved.whole)); err != nil {
		return nil, err
	}
	if auditSeq > e.Reach.AuditSeq {
		bad = append(bad, e.doubt(min(recorded, auditSeq), unknown))
	}
	saved.Missing, saved.LastAuditSeq = errors.Join(append(bad, saved.Missing)...), e.Reach.AuditSeq
	return saved, nil
}

// doubt says why there may have been later parts, given the last audit record that the mirror's ledger knows of.
func (e end) doubt(recorded int64, unknown error) error {
	switch {
	case e.taken > e.Number:
		return &BadFile{Path: partPath(e.taken)}
	case recorded > e.Reach.AuditSeq:
		return fmt.Errorf("the mirror's copy of the store ends at audit record %d, and its ledger knows of record %d", e.Reach.AuditSeq, recorded)
	case !e.headGood:
		return unknown
	}
	return nil
}

// run reads the parts that go on from a mark's whole, up to that mark or the first that reaches an audit record.
// It passes over those that are bad, since the later ones may hold revocations.
func (v vault) run(ctx context.Context, last mark, after, auditSeq int64) (s *Saved, bad []error, err error) {
	parts := make([]part, last.Number-last.Whole.First+1)
	failures := make([]error, len(parts))
	var group errgroup.Group
	group.SetLimit(writers)
	for i := range parts {
		group.Go(func() error {
			parts[i], failures[i] = v.part(ctx, last.Whole.First+int64(i))
			return nil
		})
	}
	_ = group.Wait() // each keeps its own error

	s = &Saved{Schema: last.Schema, Label: last.Label, vault: v, whole: last.Whole, upTo: auditSeq}
	if last.Whole.Reach.AuditSeq <= auditSeq {
		s.Reach = last.Whole.Reach
	}
	if last.Whole.Reach.AuditSeq <= after {
		s.whole.Pieces = 0
	}
	reached, afterGap := last.Whole.Reach, false
	for i, p := range parts {
		if reached.AuditSeq >= auditSeq {
			break
		}
		failure := failures[i]
		if failure == nil && (p.Whole.ID != last.Whole.ID || !afterGap && !bytes.Equal(p.From.AuditHead, reached.AuditHead)) {
			failure = &BadFile{Path: partPath(p.Number)}
		}
		if afterGap = isBadFile(failure); afterGap {
			bad = append(bad, failure)
			continue
		}
		if failure != nil {
			return nil, nil, failure
		}
		if p.From.AuditSeq <= after { // the reader has all that came before
			s.parts, bad = nil, nil
		}
		s.parts, reached = append(s.parts, p), p.Reach
		if reached.AuditSeq <= auditSeq {
			s.Reach, s.Missing = reached, lacking(p.Lacks)
		}
	}
	return s, bad, nil
}

func lacking(lacks []lack) (err error) {
	for _, l := range lacks {
		err = errors.Join(err, fmt.Errorf("row %.100q of table %s was damaged before its last change reached the mirror", l.ID, l.Table))
	}
	return err
}

// errStopped ends a reading whose caller has had enough.
var errStopped = errors.New("no more rows are wanted")

// Rows yields each row once: the audit log, and then the last version of every other row, with each project before
// its keys. Only those others are held in memory.
func (s *Saved) Rows(ctx context.Context) iter.Seq2[db.Row, error] {
	return func(yield func(db.Row, error) bool) {
		emit := func(row db.Row) error {
			if !yield(row, nil) {
				return errStopped
			}
			return nil
		}
		latest := versions{}
		err := s.eachBackup(ctx, latest, emit, func(err error) error { return err })
		if err == nil {
			err = latest.each(emit)
		}
		if err != nil && !errors.Is(err, errStopped) {
			yield(db.Row{}, err)
		}
	}
}

// eachBackup reads the whole and then the parts. It hands audit records on, and collects the other rows.
// onWholeError says what becomes of a failure to read the whole.
func (s *Saved) eachBackup(ctx context.Context, latest versions, audit func(db.Row) error, onWholeError func(error) error) error {
	take := func(reach Reach, from io.Reader) error {
		found := versions{}
		err := readBackup(from, s.vault.key, func(row db.Row) error {
			if row.Table != auditTable {
				found.add(row)
			} else if number(row, "seq") <= s.upTo {
				return audit(row)
			}
			return nil
		})
		if err == nil && reach.AuditSeq <= s.upTo {
			latest.update(found)
		}
		return err
	}
	if s.whole.Pieces > 0 {
		if err := onWholeError(take(s.whole.Reach, s.vault.pieces(ctx, s.whole))); err != nil {
			return err
		}
	}
	for _, p := range s.parts {
		if err := take(p.Reach, bytes.NewReader(p.rows)); err != nil {
			return err
		}
	}
	return nil
}

func readBackup(from io.Reader, key *seal.Key, fn func(db.Row) error) error {
	r, err := backup.NewReader(from)
	if err != nil {
		return err
	}
	return r.Load(key.BackupMAC(), func(rows iter.Seq2[db.Row, error]) error {
		for row, err := range rows {
			if err == nil {
				err = fn(row)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// readerFunc makes a function an io.Reader.
type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// pieces reads a whole, with one piece in memory at a time.
func (v vault) pieces(ctx context.Context, w whole) io.Reader {
	var next int
	var rest []byte
	return readerFunc(func(into []byte) (n int, err error) {
		if len(rest) == 0 {
			if next == w.Pieces {
				return 0, io.EOF
			}
			rest, err = v.open(ctx, w.piecePath(next))
			if err != nil {
				return 0, err
			}
			next++
		}
		n = copy(into, rest)
		rest = rest[n:]
		return n, nil
	})
}
