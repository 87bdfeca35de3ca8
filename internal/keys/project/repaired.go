package project

import (
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/seal"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// KeptTree is the tree that a revoked key keeps.
type KeptTree struct {
	Project, KeyID string
	Until          time.Time
	Tree           ledger.Tree
}

// KeptTrees returns those of every project that passes authentication.
func KeptTrees(tx *store.Tx) (found []KeptTree, err error) {
	rows, err := All(tx)
	for _, p := range seal.Good(rows) {
		for _, k := range p.Ring.Keys {
			if tree := k.Tree(); tree != nil && tree.Size > 0 {
				found = append(found, KeptTree{p.Name(), k.ID, tree.Until, ledger.Tree{N: tree.Size, Hash: tree.Root}})
			}
		}
	}
	return found, err
}

// WidenExceptions is for a ledger that had grown in two ways from an index on, and has been made one. An exception that
// begins later may count in the way that was given up, and so begin after a forgery. It is made to begin at that
// index, unless its key keeps a longer tree that the ledger extends. It returns the ids of the keys that were changed.
func WidenExceptions(c *store.Change, fork int64, extends func(ledger.Tree) (bool, error)) (widened []string, err error) {
	rows, err := All(c.Tx)
	if err != nil {
		return nil, err
	}
	for _, p := range seal.Good(rows) {
		outcome := keyring.Outcome{Ring: p.Ring}
		for _, k := range p.Ring.Keys {
			keeping, changed, err := widen(k.Keeping, fork, extends)
			if changed {
				widened = append(widened, k.ID)
				outcome, err = outcome.Keep(k.ID, keeping, c.At)
			}
			if err != nil {
				return nil, err
			}
		}
		if len(outcome.Changes) == 0 {
			continue
		}
		recordChanges(c, p.Ring, outcome)
		if _, err := save(c, *p, outcome.Ring); err != nil {
			return nil, err
		}
	}
	return widened, nil
}

func widen(k keyring.Keeping, fork int64, extends func(ledger.Tree) (bool, error)) (_ keyring.Keeping, changed bool, err error) {
	if !slices.ContainsFunc(k.Except, func(e wire.Exception) bool { return e.From > fork }) {
		return k, false, nil
	}
	if tree := k.Tree(); tree != nil && tree.Size > fork {
		if held, err := extends(ledger.Tree{N: tree.Size, Hash: tree.Root}); held || err != nil {
			return k, false, err
		}
	}
	k.Except = slices.Clone(k.Except)
	for i := range k.Except {
		k.Except[i].From = min(k.Except[i].From, fork)
	}
	if k.Kept != nil && k.Kept.Size > fork { // it may hold an entry that is now excepted
		k.Kept = nil
	}
	return k, true, nil
}
