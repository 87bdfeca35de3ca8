package project

import (
	"context"
	"fmt"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store"
)

// Unprovable is a revoked key that keeps a tree which the ledger lacks. Receivers who hold a receipt for
// that very tree still accept its snapshots. No other can be given one.
type Unprovable struct {
	Project, KeyID string
	Size           int64
}

func (u Unprovable) String() string {
	return fmt.Sprintf("key %s of project %s keeps a tree of %d entries that the ledger lacks, so no receipt for it can be given", u.KeyID, u.Project, u.Size)
}

func unprovable(tx *store.Tx, ring keyring.Ring) (found []Unprovable, err error) {
	for _, k := range ring.Keys {
		tree := k.Tree()
		if tree == nil || tree.Size == 0 {
			continue
		}
		held, err := ledger.Extends(tx, ledger.Tree{N: tree.Size, Hash: tree.Root})
		if err != nil {
			return nil, err
		}
		if !held {
			found = append(found, Unprovable{ring.Project, k.ID, tree.Size})
		}
	}
	return found, nil
}

// FindUnprovable checks the kept trees of every project that passes authentication.
func FindUnprovable(tx *store.Tx) (found []Unprovable, err error) {
	rows, err := All(tx)
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		if row.Err != nil {
			continue
		}
		more, err := unprovable(tx, row.Value.Ring)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	return found, nil
}

// requireKeptTrees refuses to adopt a list that keeps a tree which this store's ledger lacks.
func (ps *Projects) requireKeptTrees(ctx context.Context, a *Adoption) error {
	if a == nil || a.AcceptLedgerLoss {
		return nil
	}
	found, err := store.Get(ctx, ps.store, func(tx *store.Tx) ([]Unprovable, error) {
		return unprovable(tx, keyring.Ring{Keys: listedKeys(a.List)})
	})
	if err == nil && len(found) > 0 {
		err = errKeptTreeLost(found[0].KeyID, found[0].Size)
	}
	return err
}

// CheckWithoutLedger is the same check for a store that has yet to be made.
func (a *Adoption) CheckWithoutLedger() error {
	if a == nil || a.AcceptLedgerLoss {
		return nil
	}
	for _, k := range a.List.Revoked {
		if size := k.Tree().Size; size > 0 {
			return errKeptTreeLost(k.ID, size)
		}
	}
	return nil
}

func errKeptTreeLost(keyID string, size int64) error {
	return acl.Refuse(acl.InvalidRequest, "the revoked key %s keeps a tree of %d entries that this store's ledger lacks, so its snapshots would "+
		"verify only with receipts that were saved for that tree; add --accept-ledger-loss to go on", keyID, size)
}
