package project

import (
	"context"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// Keep says which of a revoked key's signatures still count. At most one field is set. With none, a
// revocation keeps nothing, and a key that is revoked already keeps what it did.
type Keep struct {
	// These set the tree anew, and leave the exceptions in force.
	Until      *time.Time   // those that were recorded up to this time
	All        bool         // every one that any caller was given
	Checkpoint *ledger.Tree // those in a tree that was saved elsewhere
	Nothing    bool

	// Except withdraws some signatures. A trusted key keeps all the rest, and a revoked one no more than it did.
	Except []wire.Exception
	// Undo takes back the exceptions for some snapshots or actors. Only someone who holds the store may ask for it.
	Undo []wire.Exception

	// exceptLater begins a withdrawal whose exceptions can be known only once the key has stopped signing.
	exceptLater bool
}

func (k Keep) withdraws() bool { return len(k.Except) > 0 || k.exceptLater }

// IsZero reports whether nothing is asked for.
func (k Keep) IsZero() bool {
	return k.Until == nil && !k.All && k.Checkpoint == nil && !k.Nothing && !k.withdraws() && len(k.Undo) == 0
}

// keeping works out what a key is to keep. A request that can never be met is an InvalidRequest.
func (ps *Projects) keeping(ctx context.Context, ring keyring.Ring, key keyring.Key, keep Keep, now time.Time) (k keyring.Keeping, err error) {
	if keep.IsZero() {
		return key.Keeping, nil
	}
	k.Unfinished = keep.All || keep.withdraws() && (key.RevokedAt.IsZero() || key.Unfinished)
	k.Except = slices.DeleteFunc(keyring.Union(key.Except, keep.Except), func(e wire.Exception) bool {
		return slices.ContainsFunc(keep.Undo, func(undone wire.Exception) bool { return keyring.SameTarget(e, undone) })
	})
	tree := key.Tree()
	switch {
	case k.Unfinished:
		tree, err = ps.ledger.KeptAt(ctx, ledger.Latest)
	case keep.Nothing:
		tree = nil
	case keep.Until != nil || keep.Checkpoint != nil:
		tree, err = ps.namedTree(ctx, key, keep, now)
	}
	if err != nil {
		return k, err
	}
	keeping, err := keepingOf(ctx, ps.ledger, ring, key, tree, k.Except)
	keeping.Unfinished = k.Unfinished
	return keeping, err
}

// keepingOf returns what a key keeps with a tree, which may be nil, and some exceptions.
func keepingOf(ctx context.Context, l trees, ring keyring.Ring, key keyring.Key, tree *keyring.Kept, except []wire.Exception) (keyring.Keeping, error) {
	if tree == nil || len(except) == 0 {
		return keyring.Keeping{Kept: tree, Except: except}, nil
	}
	kept, err := cleanStart(ctx, l, ring, key, tree, except)
	return keyring.Keeping{Kept: kept, Later: tree, Except: except}, err
}

// namedTree returns the tree that a time or a checkpoint stands for.
func (ps *Projects) namedTree(ctx context.Context, key keyring.Key, keep Keep, now time.Time) (_ *keyring.Kept, err error) {
	var tree ledger.Tree
	var until time.Time
	if keep.Until != nil {
		until = keep.Until.UTC().Truncate(time.Millisecond)
	} else {
		tree = *keep.Checkpoint
		until, err = ps.ledger.TimeOf(ctx, tree)
	}
	if err != nil {
		return nil, err
	}
	latest := now.UTC()
	if endOfSecond := key.RevokedAt.Add(time.Second - time.Millisecond); !key.RevokedAt.IsZero() && endOfSecond.Before(latest) {
		latest = endOfSecond // a revocation is dated in whole seconds
	}
	tooLate := until.After(latest) && (keep.Until == nil || !ps.endsATree(ctx, key, until))
	if tooLate || until.Unix() < 1 {
		return nil, acl.Refuse(acl.InvalidRequest, `signatures cannot be kept until %s; give "now", or a time or a checkpoint from before the theft, `+
			"after 1970 and no later than the revocation, %s", until.Format(time.RFC3339Nano), latest.Format(time.RFC3339))
	}
	if keep.Until != nil {
		tree, err = ps.ledger.TreeUntil(ctx, until)
	}
	return &keyring.Kept{Until: until, Size: tree.N, Root: tree.Hash}, err
}

// endsATree reports whether a time is that of the key's kept tree, or of an entry. A key list can show such a time
// although it is after the revocation, since other keys go on signing. Any other time that late is a slip of the
// hand or of the time zone, which would keep the forgeries.
func (ps *Projects) endsATree(ctx context.Context, key keyring.Key, until time.Time) bool {
	if kept := key.Tree(); kept != nil && kept.Until.Equal(until) {
		return true
	}
	tree, err := ps.ledger.TreeUntil(ctx, until)
	if err != nil {
		return false
	}
	kept, err := ps.ledger.KeptAt(ctx, tree.N)
	return err == nil && kept != nil && kept.Until.Equal(until)
}

// trees is what a ledger says of the trees that keys keep, whether or not it is committed.
type trees interface {
	Extends(context.Context, ledger.Tree) (bool, error)
	Matches(context.Context, []wire.Exception) (map[ledger.Match]int64, error)
	KeptAt(ctx context.Context, size int64) (*keyring.Kept, error)
}

// cleanStart returns the longest start of a tree in which none of a key's entries is excepted. It is nil if that
// is empty, or if the ledger lacks the tree and so cannot tell.
func cleanStart(ctx context.Context, l trees, ring keyring.Ring, key keyring.Key, tree *keyring.Kept, except []wire.Exception) (*keyring.Kept, error) {
	if ours, err := l.Extends(ctx, ledger.Tree{N: tree.Size, Hash: tree.Root}); !ours {
		return nil, err
	}
	matches, err := l.Matches(ctx, except)
	if err != nil {
		return nil, err
	}
	size, ids := tree.Size, ring.IDs(key)
	for match, first := range matches {
		if match.Project == ring.Project && slices.Contains(ids, match.KeyID) {
			size = min(size, first)
		}
	}
	if size == tree.Size && size > 0 {
		return tree, nil
	}
	return l.KeptAt(ctx, size)
}
