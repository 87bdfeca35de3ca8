package ledger

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/voidkeys/voidkeys/internal/store"
)

// reader runs a function on a view. Long work calls it for each step, and so takes turns with others.
type reader func(func(*view) error) error

// readStep is the most bundles that one step reads.
const readStep = 256

// reader waits for no lock and no other request.
func (l *Ledger) reader(ctx context.Context) reader {
	return func(fn func(*view) error) error { return l.read(ctx, fn) }
}

// callersReader takes its turn with the other requests that have a token.
func (l *Ledger) callersReader(ctx context.Context) reader {
	return func(fn func(*view) error) error { return l.readWithin(ctx, l.authenticated, fn) }
}

// viewsOf reads the ledger with a head within one transaction.
func viewsOf(tx *store.Tx, h head) reader {
	return func(fn func(*view) error) error {
		v, err := openView(tx, h, nil)
		if err != nil {
			return err
		}
		return fn(v)
	}
}

// itself is the reader that stays in one view.
func (v *view) itself(fn func(*view) error) error { return fn(v) }

// toEnd, as the end of a range, is that of the ledger.
const toEnd = math.MaxInt64

// walk goes through a range of entries, and reads only the bundles for which no summary will do. A summary is
// only a shortcut: where one is missing or damaged, the walk goes on to what lies below it.
type walk struct {
	from, to int64 // what is left of the range
	backward bool
	of       string // the type of the entries to visit, or "" for any
	// settle is offered the summary of a span within the range, and reports whether that was all it needed. It may be nil.
	settle func(*summary) bool
	// visit is given the entries of each bundle that is not settled, in the walk's order.
	visit func(*view, []Listed) error

	bundles int // that this step has read
}

var (
	errEnough = errors.New("the search has found what it was for") // ends it early, and is no failure
	errPause  = errors.New("the walk goes on in another step")
)

func unlessEnough(err error) error {
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

func (w *walk) run(read reader) (err error) {
	for w.from < w.to && err == nil {
		err = read(func(v *view) error {
			w.to, w.bundles = min(w.to, v.head.size), 0
			if err := w.enter(v, wholeSpan); !errors.Is(err, errPause) {
				return err
			}
			return nil
		})
	}
	return unlessEnough(err)
}

func (w *walk) enter(v *view, p span) error {
	from, to := max(p.from(), w.from), min(p.to(), w.to)
	if from >= to {
		return nil
	}
	settled, err := w.trySummary(v, p)
	switch {
	case err != nil || settled:
	case p.level == 0:
		err = w.readEntries(v, from, to)
	default:
		for _, part := range inOrder(w, p.parts()) {
			if err := w.enter(v, part); err != nil {
				return err
			}
		}
	}
	switch {
	case err != nil:
	case w.backward:
		w.to = from
	default:
		w.from = to
	}
	return err
}

func (w *walk) trySummary(v *view, p span) (settled bool, err error) {
	if w.settle == nil || p.from() < w.from || p.to() > w.to {
		return false, nil
	}
	s, err := v.summary(p)
	if s == nil && err == nil && p.to() <= v.upkeep.indexed.Load() {
		offer(v.upkeep.lackingSummaries, p)
	}
	return s != nil && w.settle(s), err
}

func (w *walk) readEntries(v *view, from, to int64) error {
	if w.bundles++; w.bundles > readStep {
		return errPause
	}
	entries, err := v.entries(w.of, from, to)
	if err != nil {
		return err
	}
	return w.visit(v, inOrder(w, entries))
}

func inOrder[T any](w *walk, list []T) []T {
	if w.backward {
		slices.Reverse(list)
	}
	return list
}

// each makes a walk's visitor of one that takes an entry at a time.
func each(visit func(Listed) error) func(*view, []Listed) error {
	return func(_ *view, entries []Listed) (err error) {
		for i := 0; i < len(entries) && err == nil; i++ {
			err = visit(entries[i])
		}
		return err
	}
}
