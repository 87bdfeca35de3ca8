package ledger

import (
	"context"

	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// Uncommitted answers as a Ledger does, about one that a transaction has yet to commit. It vouches for nothing.
type Uncommitted struct{ Tx *store.Tx }

func (u Uncommitted) view() (*view, error) {
	h, err := readHead(u.Tx)
	if err != nil {
		return nil, err
	}
	return openView(u.Tx, h, nil)
}

// Extends is Ledger.Extends.
func (u Uncommitted) Extends(_ context.Context, tree Tree) (bool, error) { return Extends(u.Tx, tree) }

// KeptAt is Ledger.KeptAt.
func (u Uncommitted) KeptAt(_ context.Context, size int64) (*wire.Kept, error) {
	v, err := u.view()
	if err != nil {
		return nil, err
	}
	return v.keptAt(size)
}

// Matches is Ledger.Matches.
func (u Uncommitted) Matches(_ context.Context, except []wire.Exception) (map[Match]int64, error) {
	v, err := u.view()
	if err != nil {
		return nil, err
	}
	m := newMatcher(except)
	return m.first, v.walk(0, v.head.size, len(m.snapshots) > 0, m.visit)
}
