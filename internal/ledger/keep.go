package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store"
)

// What a revocation asks of the ledger only reads it, and waits for no lock and no other request.

// TreeUntil returns the tree of the entries that were recorded up to and including a time.
func (l *Ledger) TreeUntil(ctx context.Context, until time.Time) (tree Tree, err error) {
	err = l.read(ctx, func(v *view, _ *checkpointKey) error {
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
	err = l.read(ctx, func(v *view, _ *checkpointKey) error {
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
func (l *Ledger) Extends(ctx context.Context, tree Tree) (extends bool, err error) {
	err = l.read(ctx, func(v *view, _ *checkpointKey) error {
		extends, err = v.extends(tree)
		return err
	})
	return extends, err
}

// Extends reports whether the ledger, as a transaction sees it, begins with a tree. It vouches for
// nothing, so it may be asked of a ledger that is not committed yet.
func Extends(tx *store.Tx, tree Tree) (bool, error) {
	h, err := readHead(tx)
	if errors.Is(err, errNoLedger) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	v, err := openView(tx, h, nil)
	if err != nil {
		return false, err
	}
	return v.extends(tree)
}

// Count returns how many entries some keys of a project have in the tree of a size, and how many after it.
func (l *Ledger) Count(ctx context.Context, project string, keyIDs []string, size int64) (within, after int64, err error) {
	for from, end := int64(0), int64(1); from < end && err == nil; from += searchStep {
		err = l.read(ctx, func(v *view, _ *checkpointKey) error {
			end = bundleCount(v.head.size)
			bundles, err := v.summaries(ofSigners, from, min(from+searchStep, end))
			if err != nil {
				return err
			}
			for _, keyID := range keyIDs {
				inTree, all, err := v.count(bundles, selector{project: project, keyID: keyID}, size)
				if err != nil {
					return err
				}
				within += inTree
				after += all - inTree
			}
			return nil
		})
	}
	return within, after, err
}

func (v *view) count(bundles []*summary, wanted selector, size int64) (inTree, all int64, err error) {
	term := wanted.term()
	for _, s := range bundles {
		n := s.count(term)
		all += n
		switch {
		case s.number < size/tileWidth:
			inTree += n
		case s.number == size/tileWidth:
			found, err := v.search(wanted, s.number*tileWidth, min(size, v.head.size), tileWidth)
			if err != nil {
				return 0, 0, err
			}
			inTree += int64(len(found))
		}
	}
	return inTree, all, nil
}
