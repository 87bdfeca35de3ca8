package mirror

import (
	"bytes"
	"context"
	"errors"
	"math"

	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store"
)

// checkTree compares each file that a tree needs with the ledger, and calls found for those that differ.
func (p Place) checkTree(ctx context.Context, l *ledger.Ledger, tree ledger.Tree, found func(want ledger.File, is stored) error) error {
	for path := range ledger.Paths(tree.N) {
		files, err := l.Files(ctx, path)
		if err != nil {
			return err
		}
		for _, want := range files {
			is, err := p.read(ctx, want.Path)
			if err == nil && want.Data != nil && !bytes.Equal(is.data, want.Data) {
				err = found(want, is)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// checkSaved returns an error for each bad file among those that a restore would read, but for the head.
func (v vault) checkSaved(ctx context.Context, e end) (bad []error, err error) {
	if e.taken > e.Number {
		bad = append(bad, &BadFile{Path: partPath(e.taken)})
	}
	if e.Number == 0 {
		return bad, nil
	}
	_, badParts, err := v.run(ctx, e.mark, 0, math.MaxInt64)
	if err != nil {
		return nil, err
	}
	for number := range e.Whole.Pieces {
		if _, err := v.open(ctx, e.Whole.piecePath(number)); isBadFile(err) {
			bad = append(bad, err)
		} else if err != nil {
			return nil, err
		}
	}
	return append(bad, badParts...), nil
}

// mend checks the files that advance and sync do not look at, and puts the bad ones right. It reads them from slowly,
// which is the same place at any pace.
func (w writer) mend(ctx context.Context, slowly Place, mended func(error)) error {
	tree, err := w.compared(ctx)
	if err != nil {
		return err
	}
	err = slowly.checkTree(ctx, w.ledger, tree, func(want ledger.File, is stored) error {
		// The check may have begun hours ago.
		if _, err := w.compared(ctx); err != nil {
			return err
		}
		err := w.put(ctx, want.Path, want.Data, is.version)
		if err == nil {
			mended(badFile(want.Path, is))
		}
		if errors.Is(err, errRaced) { // another process has mended it
			return nil
		}
		return err
	})
	if err != nil || w.saver == nil {
		return err
	}
	return w.saver.mend(ctx, slowly, mended)
}

// compared returns the mirror's tree, if the ledger extends it.
func (w writer) compared(ctx context.Context) (ledger.Tree, error) {
	s, err := w.state(ctx)
	if err != nil {
		return ledger.Tree{}, err
	}
	return s.tree(ctx, w.ledger)
}

// mend writes a new whole if a file is bad. A part cannot be made again, since its rows may have changed.
func (s *saver) mend(ctx context.Context, slowly Place, mended func(error)) error {
	e, err := s.end(ctx)
	if err != nil {
		return err
	}
	bad, err := vault{slowly, s.key}.checkSaved(ctx, e)
	if err != nil || len(bad) == 0 {
		return err
	}
	if err := s.commit(ctx, func(latest end) bool { return latest.Whole.ID == e.Whole.ID }); err != nil {
		return err
	}
	for _, file := range bad {
		mended(file)
	}
	return nil
}

func logMended(s *store.Store) func(error) {
	return func(bad error) { s.Log().Warn("mended a file of the mirror", "found", bad) }
}
