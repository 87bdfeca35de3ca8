package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// What a revocation asks of the ledger only reads it, and waits for no lock and no other request.

// TreeUntil returns the tree of the entries that were recorded up to and including a time.
func (l *Ledger) TreeUntil(ctx context.Context, until time.Time) (tree Tree, err error) {
	err = l.read(ctx, func(v *view) error {
		size, err := v.sizeAt(until)
		if err == nil {
			tree, err = v.prefix(size)
		}
		return err
	})
	return tree, err
}

// TimeOf returns when the last entry of a tree was recorded. It refuses a tree that the ledger does not extend.
func (l *Ledger) TimeOf(ctx context.Context, tree Tree) (at time.Time, err error) {
	if tree.N == 0 {
		return at, acl.Refuse(acl.InvalidRequest, "the checkpoint is of an empty ledger, so it would keep nothing; give a later one")
	}
	err = l.read(ctx, func(v *view) error {
		extends, err := v.extends(tree)
		if err != nil {
			return err
		}
		if !extends {
			return acl.Refuse(acl.InvalidRequest, "the ledger, which has %d entries, does not begin with the %d that the checkpoint names: "+
				"it is another ledger, or has been cut back or rewritten since", v.head.size, tree.N)
		}
		last, err := v.leaf(tree.N - 1)
		if err == nil {
			at, err = time.Parse(timeLayout, last.At)
		}
		return err
	})
	return at, err
}

// Extends reports whether the ledger begins with a tree.
func (l *Ledger) Extends(ctx context.Context, tree Tree) (bool, error) {
	return extends(l.reader(ctx), tree)
}

// Extends reports whether the ledger, as a transaction sees it, begins with a tree. It vouches for
// nothing, so it may be asked of a ledger that is not committed yet.
func Extends(tx *store.Tx, tree Tree) (bool, error) {
	ours, err := extends(Uncommitted{tx}.read, tree)
	if errors.Is(err, errNoLedger) {
		return false, nil
	}
	return ours, err
}

func extends(read reader, tree Tree) (ours bool, err error) {
	err = read(func(v *view) error {
		ours, err = v.extends(tree)
		return err
	})
	return ours, err
}

// KeptAt returns the tree of a size, or the Latest, with the time of its last entry. It is nil if that is empty.
func (l *Ledger) KeptAt(ctx context.Context, size int64) (*wire.Kept, error) {
	return keptAt(l.reader(ctx), size)
}

func keptAt(read reader, size int64) (kept *wire.Kept, err error) {
	err = read(func(v *view) error {
		if size == Latest {
			size = v.head.size
		}
		if size == 0 {
			return nil
		}
		tree, err := v.prefix(size)
		if err != nil {
			return err
		}
		last, err := v.leaf(size - 1)
		kept = &wire.Kept{Until: last.Time(), Size: size, Root: tree.Hash}
		return err
	})
	return kept, err
}

// IndexAt returns the index of the first entry that was recorded at a time or later, to the millisecond.
func (l *Ledger) IndexAt(ctx context.Context, since time.Time) (index int64, err error) {
	err = l.read(ctx, func(v *view) error {
		index, _, err = v.between(since, time.Time{})
		return err
	})
	return index, err
}

// Began returns the time of the first entry, or the present if there is none.
func (l *Ledger) Began(ctx context.Context) (at time.Time, err error) {
	err = l.read(ctx, func(v *view) error {
		if at = l.store.Now(); v.head.size == 0 {
			return nil
		}
		first, err := v.leaf(0)
		at = first.Time()
		return err
	})
	return at, err
}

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
