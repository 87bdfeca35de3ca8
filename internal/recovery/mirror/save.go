package mirror

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/voidkeys/voidkeys/internal/host/wait"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

const (
	// pieceSize bounds a piece of a whole, and a part. Changes that are too many for a part make a new whole.
	pieceSize = 4 << 20
	// maxLacks keeps a table that is damaged throughout from filling every mark.
	maxLacks = 100
)

// errNeedsWhole means that no part can go on from the last one.
var errNeedsWhole = errors.New("the changes do not fit in a part")

// saver writes the saved store. One goroutine uses it at a time.
type saver struct {
	vault
	store *store.Store
	// vet returns an IntegrityFailure for a project whose rows are authentic, but were rolled back or built on rows that were.
	vet func(ctx context.Context, project string) error

	mended func(error) // hears of a head that was bad

	last  mark           // as it was after the latest commit
	saved store.Position // up to which the mirror is known to have every change
}

// newSaver returns a saver that trusts every authentic project. The caller must have held them to the audit chain.
func newSaver(p Place, s *store.Store) *saver {
	return &saver{vault: vault{p, s.Key()}, store: s, mended: logMended(s), vet: func(context.Context, string) error { return nil }}
}

// forget makes the next save look at the mirror, even if the store has not changed.
func (s *saver) forget() { s.saved = store.Position{} }

// save brings the saved store up to date. It makes no request if nothing has changed since the last time.
func (s *saver) save(ctx context.Context) error {
	position, err := store.ReadPosition(s.store.DB().Direct(ctx))
	if err != nil || position == s.saved {
		return err
	}
	if err := s.commit(ctx, func(end) bool { return false }); err != nil {
		return err
	}
	if len(s.last.Lacks) == 0 {
		s.saved = position
	}
	return nil
}

// commit writes the next part, after a new whole if that is asked for or needed. A whole takes long to write,
// so it is kept when another process wins the race for the part.
func (s *saver) commit(ctx context.Context, wantWhole func(end) bool) (err error) {
	var fresh *mark
	var mayBeNamed bool // a write that failed may have landed all the same
	defer func() {
		if fresh != nil && !mayBeNamed {
			s.discard(ctx, fresh.Whole)
		}
	}()
	for range maxRaces {
		e, err := s.end(ctx)
		if err != nil {
			return err
		}
		if fresh != nil && e.Whole.ID == fresh.Whole.ID {
			fresh, wantWhole = nil, func(end) bool { return false }
		}
		next, err := part{}, errNeedsWhole
		if fresh != nil || !wantWhole(e) {
			next, err = s.nextPart(ctx, e, fresh)
		}
		if errors.Is(err, errNeedsWhole) {
			if fresh, err = s.writeWhole(ctx, e); err != nil {
				return err
			}
			continue
		}
		if err != nil {
			return err
		}
		if next.Number > e.taken {
			mayBeNamed = true
			err = s.putPart(ctx, next)
		}
		if err == nil && (!e.headGood || e.headAt != next.Number) {
			err = s.putHead(ctx, next.mark, e.head.version)
			if err == nil && !e.headGood && e.Number > 1 {
				s.mended(badFile(headFile, e.head))
			}
		}
		if !errors.Is(err, errRaced) {
			s.last = next.mark
			return err
		}
		wait.For(ctx, racePause)
	}
	return fmt.Errorf("cannot write %s: %w", headFile, errRaced)
}

// nextPart returns what has changed since the last part, or since a fresh whole. If there is nothing to write, it
// returns the last part's mark.
func (s *saver) nextPart(ctx context.Context, e end, fresh *mark) (next part, err error) {
	err = readSnapshot(ctx, s.store, func(now *snapshot) error {
		renamed, err := now.compare(e.mark)
		if err != nil {
			return err
		}
		last := e.mark
		switch {
		case fresh != nil:
			last = *fresh
			last.Whole.First = e.taken + 1
		case renamed, e.Number == 0, e.Number < e.taken:
			return errNeedsWhole
		}
		if !now.hasName(last) || now.countsAgain(last.Reach) {
			return errNeedsWhole
		}
		next.mark = last
		changed, err := s.changes(ctx, now, &next.mark)
		if err != nil {
			return err
		}
		if fresh == nil && len(changed) == 0 && now.reach.AuditSeq == last.Reach.AuditSeq {
			next.mark = last
			return nil
		}
		next.Number, next.Schema, next.From, next.Reach = e.taken+1, now.schema, last.Reach, now.reach
		var rows boundedBuffer
		err = now.write(&rows, next.wrapping, changed, last.Reach.AuditSeq)
		next.rows = rows.data.Bytes()
		return err
	})
	return next, err
}

// countsAgain reports whether the counter of changes was set back, so that serials do not show what is new.
func (s *snapshot) countsAgain(since Reach) bool {
	return s.reach.AuditSeq > since.AuditSeq && s.reach.Serial <= since.Serial
}

// changes returns the good rows that changed after a mark, and brings its wrapping and its lacks up to date.
// A row that was put back has an old serial, and so is never among them.
func (s *saver) changes(ctx context.Context, now *snapshot, m *mark) (versions, error) {
	changed, lacks := versions{}, map[rowName]int64{}
	vet := func(project string) error { return s.vet(ctx, project) }
	for table := range db.Mirrored {
		bad, err := now.rows(changed, vet, table, `WHERE changed_serial > $1 AND changed_serial <= $2`, m.Reach.Serial, now.reach.Serial)
		if err != nil {
			return nil, err
		}
		for _, name := range bad {
			lacks[name] = m.Reach.Serial
		}
	}
	for _, l := range m.Lacks { // the damage may have been undone
		clause := `WHERE CAST(` + db.Mirrored[l.Table] + ` AS TEXT) = $1 AND changed_serial > $2`
		if _, err := now.rows(changed, vet, l.Table, clause, l.ID, l.After); err != nil {
			return nil, err
		}
		if changed[l.rowName] == nil {
			lacks[l.rowName] = cmp.Or(lacks[l.rowName], l.After)
		}
	}
	header := versions{}
	present, err := now.header(header, *m)
	if !present.equal(m.wrapping) {
		changed.update(header)
	}
	m.wrapping, m.Lacks = present, listOf(lacks)
	return changed, err
}

func listOf(after map[rowName]int64) (lacks []lack) {
	for _, name := range slices.SortedFunc(maps.Keys(after), rowName.compare) {
		lacks = append(lacks, lack{name, after[name]})
	}
	return lacks[:min(len(lacks), maxLacks)]
}

// boundedBuffer refuses more than a part holds.
type boundedBuffer struct{ data bytes.Buffer }

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.data.Len()+len(p) > pieceSize {
		return 0, errNeedsWhole
	}
	return b.data.Write(p)
}
