package ledger

import (
	"context"
	"errors"
)

// outline is what the summaries say of one bundle on a walk through the ledger.
type outline struct {
	view      *view
	number    int64
	from, to  int64 // the entries of the bundle that the walk covers
	signers   *summary
	snapshots *summary // nil unless the walk asked for it
}

// whole reports whether the summaries count just the entries that the walk covers.
func (o outline) whole() bool { return o.to-o.from == tileWidth }

// signatures reads the bundle, and returns the signatures that the walk covers.
func (o outline) signatures() (found []Listed, err error) {
	leaves, err := o.view.leaves(o.number)
	for i, l := range leaves {
		if index := o.number*tileWidth + int64(i); l.Type == typeSnapshot && index >= o.from && index < o.to {
			found = append(found, Listed{Index: index, Entry: l.Entry})
		}
	}
	return found, err
}

// errEnough ends a walk early, and is no failure.
var errEnough = errors.New("the walk has found what it was for")

// walk visits the bundles that hold the entries from one index up to another, in order.
func (v *view) walk(from, to int64, withSnapshots bool, visit func(outline) error) error {
	for from < to {
		first := from / tileWidth
		end := min(first+searchStep, bundleCount(to))
		signers, err := v.summaries(ofSigners, first, end)
		snapshots := make([]*summary, len(signers))
		if withSnapshots && err == nil {
			snapshots, err = v.summaries(ofSnapshots, first, end)
		}
		for i := 0; i < len(signers) && err == nil; i++ {
			next := min((signers[i].number+1)*tileWidth, to)
			err = visit(outline{v, signers[i].number, from, next, signers[i], snapshots[i]})
			from = next
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// walk is that of a view, in a new transaction for each step. It waits for no lock and no other request.
func (l *Ledger) walk(ctx context.Context, from, to int64, withSnapshots bool, visit func(outline) error) (err error) {
	for from < to && err == nil {
		next := min((from/tileWidth+searchStep)*tileWidth, to)
		err = l.read(ctx, func(v *view, _ *checkpointKey) error { return v.walk(from, next, withSnapshots, visit) })
		from = next
	}
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// end returns the size of the latest tree.
func (l *Ledger) end(ctx context.Context) (size int64, err error) {
	err = l.read(ctx, func(v *view, _ *checkpointKey) error {
		size = v.head.size
		return nil
	})
	return size, err
}
