package mirror

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

// A new whole is due after minParts parts, or one for each bytesPerPart of the last whole if that is more. So each
// change pays for the same share of a whole however long the history is, and a reader's requests stay in proportion
// to the size of the store.
const (
	minParts     = 256
	bytesPerPart = 16 << 10
)

func (m mark) wholeDue() bool {
	return m.Number-m.Whole.First >= max(minParts, m.Whole.Bytes/bytesPerPart)
}

// writeWhole writes the pieces of a whole, and returns a mark from which a part can go on. Where the store's row is
// damaged, gone or older than the mirror's, the whole has the mirror's.
func (s *saver) writeWhole(ctx context.Context, e end) (fresh *mark, err error) {
	ctx, cancel := db.WithLongTimeout(ctx)
	defer cancel()
	fresh = &mark{Number: e.taken + 1, Whole: whole{ID: rand.Text()}}
	err = readSnapshot(ctx, s.store, func(now *snapshot) error {
		if err := s.store.DB().AllowPauses(now.Tx.Tx); err != nil {
			return err
		}
		last, err := now.continued(e.mark)
		if err != nil {
			return err
		}
		past, err := readPast(now.Tx)
		if err != nil {
			return err
		}
		old, err := s.salvage(ctx, last, past)
		if err != nil {
			return err
		}
		if last.Number == 0 || old.torn || now.countsAgain(last.Reach) {
			// Only the audit chain is left to show a row that was put back.
			if err := past.check(now.Tx); err != nil {
				return fmt.Errorf("the store is not copied, because %v", err) //nolint:errorlint // the ledger may go on all the same
			}
		}
		rows, err := s.merge(ctx, now, old, last, fresh)
		if err != nil {
			return err
		}
		fresh.Label, fresh.Reach, fresh.Whole.Reach = now.label, now.reach, now.reach
		if now.label.Name == "" {
			fresh.Label = e.Label
		}
		out := bufio.NewWriterSize(s.pieceWriter(ctx, &fresh.Whole), pieceSize)
		return cmp.Or(now.write(out, fresh.wrapping, rows, 0, old.records...), out.Flush())
	})
	if err != nil {
		s.discard(ctx, fresh.Whole)
		return nil, err
	}
	return fresh, nil
}

// continued returns the last mark if the store goes on from it, and none if a restore has left it behind.
func (s *snapshot) continued(last mark) (mark, error) {
	renamed, err := s.compare(last)
	if err != nil || !renamed {
		return last, err
	}
	extends, err := s.extends(last.Reach)
	if extends || err != nil && !errors.Is(err, errUncompared) {
		return last, err
	}
	return mark{}, nil
}

// past is what the audit chain says.
type past struct {
	keys   project.History
	tokens token.History
	gaps   [][2]int64 // the first and the last of each run of records that are damaged or gone
}

func readPast(tx *store.Tx) (*past, error) {
	p := &past{keys: project.History{}, tokens: token.History{}}
	var last int64
	_, err := store.WalkAudit(tx, func(r store.Record) {
		if r.Seq > last+1 {
			p.gaps = append(p.gaps, [2]int64{last + 1, r.Seq - 1})
		}
		last = r.Seq
		p.keys.Add(r)
		p.tokens.Add(r)
	})
	return p, err
}

func (p *past) check(tx *store.Tx) error { return cmp.Or(p.keys.Check(tx), p.tokens.Check(tx)) }

// holdToPast refuses a store with a key or a token that is older than its audit records. It reads the whole chain.
func holdToPast(ctx context.Context, s *store.Store) (*past, error) {
	ctx, cancel := db.WithLongTimeout(ctx)
	defer cancel()
	return store.Get(ctx, s, func(tx *store.Tx) (*past, error) {
		p, err := readPast(tx)
		if err != nil {
			return nil, err
		}
		return p, p.check(tx)
	})
}

func (p *past) lacks(seq int64) bool {
	return slices.ContainsFunc(p.gaps, func(gap [2]int64) bool { return gap[0] <= seq && seq <= gap[1] })
}

// salvaged is what could be read of the saved store.
type salvaged struct {
	rows    versions
	records []db.Row // of the audit log, that the store lacks
	torn    bool     // a file was bad, so the rows may not be the latest
}

func (s *saver) salvage(ctx context.Context, last mark, p *past) (old salvaged, err error) {
	old.rows = versions{}
	if last.Number == 0 {
		return old, nil
	}
	saved, bad, err := s.run(ctx, last, 0, math.MaxInt64)
	if err != nil {
		return old, err
	}
	old.torn = len(bad) > 0
	keep := func(record db.Row) error {
		if p.lacks(number(record, "seq")) {
			old.records = append(old.records, record)
		}
		return nil
	}
	err = saved.eachBackup(ctx, old.rows, keep, func(err error) error {
		if isBadFile(err) {
			old.torn = true
			return nil
		}
		return err
	})
	return old, err
}

// merge returns the newest good version of each row, and sets a fresh mark's wrapping and lacks.
func (s *saver) merge(ctx context.Context, now *snapshot, old salvaged, last mark, fresh *mark) (rows versions, err error) {
	rows, lacks := versions{}, map[rowName]int64{}
	fresh.wrapping, err = now.header(rows, last)
	if err != nil {
		return nil, err
	}
	// A row that was damaged after its last change had been saved is not lacking.
	pending := last
	if _, err := s.changes(ctx, now, &pending); err != nil {
		return nil, err
	}
	for _, l := range pending.Lacks {
		lacks[l.rowName] = l.After
	}
	for table := range db.Mirrored {
		bad, err := now.rows(rows, func(project string) error { return s.vet(ctx, project) }, table, "")
		if err != nil {
			return nil, err
		}
		for _, name := range bad {
			if old.rows[name] == nil || old.torn {
				lacks[name] = old.rows.serial(name)
			}
		}
	}
	for name, version := range old.rows {
		if rows[name] == nil || rows.serial(name) < old.rows.serial(name) && !now.countsAgain(last.Reach) {
			rows[name] = version
		}
	}
	fresh.Lacks = listOf(lacks)
	return rows, nil
}

// writerFunc makes a function an io.Writer.
type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// pieceWriter makes a piece of each write.
func (v vault) pieceWriter(ctx context.Context, w *whole) writerFunc {
	return func(piece []byte) (int, error) {
		path := w.piecePath(w.Pieces)
		w.Pieces++
		w.Bytes += int64(len(piece))
		return len(piece), v.create(ctx, path, v.encrypt(path, piece), func() error { return errRaced })
	}
}

// discard removes a whole that no part names. One that stays, after a crash or for want of permission, does no harm.
func (v vault) discard(ctx context.Context, w whole) {
	for number := range w.Pieces {
		_ = v.remove(ctx, w.piecePath(number))
	}
}
