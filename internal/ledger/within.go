package ledger

import (
	"context"

	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// Uncommitted answers as a Ledger does, about one that a transaction has yet to commit. It vouches for nothing.
type Uncommitted struct{ Tx *store.Tx }

func (u Uncommitted) read(fn func(*view) error) error {
	h, err := readHead(u.Tx)
	if err != nil {
		return err
	}
	return viewsOf(u.Tx, h)(fn)
}

// Extends is Ledger.Extends.
func (u Uncommitted) Extends(_ context.Context, tree Tree) (bool, error) { return Extends(u.Tx, tree) }

// KeptAt is Ledger.KeptAt.
func (u Uncommitted) KeptAt(_ context.Context, size int64) (*wire.Kept, error) {
	return keptAt(u.read, size)
}

// Matches is Ledger.Matches.
func (u Uncommitted) Matches(_ context.Context, except []wire.Exception) (map[Match]int64, error) {
	return matches(u.read, except)
}
