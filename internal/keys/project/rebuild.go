package project

import (
	"context"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/wrap"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// Salvage is a project of a lost store, as a new store is to take it over.
type Salvage struct {
	Name   string
	Policy keyring.Policy
	Keys   []SalvagedKey
}

// SalvagedKey is a public key as it was known, and what is to become of it.
type SalvagedKey struct {
	Was keyring.Key
	// Reason, if set, is why it is to be revoked.
	Reason string
	// Size is how many entries it is to keep once it is revoked, and Except is what is withdrawn from them.
	Size   int64
	Except []wire.Exception
}

// SalvagedKeys returns the keys of a list, each to stay as it is. hidden has what some keep in full, by id, where
// the list shows only a part.
func SalvagedKeys(list wire.KeyList, hidden map[string]keyring.Keeping) (keys []SalvagedKey) {
	for _, k := range listedKeys(list) {
		if keeping, has := hidden[k.ID]; has && k.Later == nil && k.Kept.Equal(keeping.Kept) {
			k.Keeping, k.Unfinished = keeping, false
		}
		keys = append(keys, salvaged(k))
	}
	return keys
}

// Revocation returns a listed key as the audit chain has it, if that revokes it or sets what it keeps. Its exceptions come from
// one of some versions of the project's keys. If none has them, it is not whole, and keeps only what came before the first.
func (h History) Revocation(name string, listed keyring.Key, versions []SalvagedKey) (key SalvagedKey, found, whole bool) {
	id := listed.ID
	revocation, kept := h[name][fact{id, keyring.Withdrawn}], h[name][fact{id, keyring.KeptChanged}]
	var keepings []keyring.Keeping
	for _, k := range versions {
		if k.Was.ID == id {
			keepings = append(keepings, k.Was.Keeping)
		}
	}
	keeping, whole := keepingIn(kept.Detail, keepings...)
	key = salvaged(keyring.Key{ID: id, Reason: revocation.Detail["reason"], Keeping: keeping})
	return key, kept.Seq != 0 || revocation.Seq != 0 && listed.RevokedAt.IsZero(), whole
}

func salvaged(k keyring.Key) SalvagedKey {
	key := SalvagedKey{Was: k, Except: k.Except}
	if tree := k.Tree(); tree != nil {
		key.Size = tree.Size
	}
	return key
}

// Revoked reports whether the key is revoked, or is to be.
func (k SalvagedKey) Revoked() bool { return k.Reason != "" || !k.Was.RevokedAt.IsZero() }

// Prepare does the slow part of taking the project over, which is to wrap its fresh key.
func (s Salvage) Prepare(ctx context.Context, wrapper wrap.Wrapper, now time.Time) (Draft, error) {
	published := make([]keyring.Key, len(s.Keys))
	for i, k := range s.Keys {
		published[i] = k.Was
		published[i].Keeping = keyring.Keeping{} // Insert sets it, once the ledger is there
	}
	outcome, err := keyring.Adopt(s.Name, s.Policy, published, "", now)
	if err != nil {
		return Draft{}, err
	}
	outcome = outcome.Marked()
	fresh, _ := outcome.Fresh()
	m, err := mint(ctx, wrapper, s.Name, fresh.ID)
	return Draft{outcome.Fill(m.public, m.wrapped), m.wrappedBy}, err
}

// InsertSalvage stores a draft from Salvage.Prepare, in a change that has adopted the lost store's ledger.
func (ps *Projects) InsertSalvage(ctx context.Context, c *store.Change, s Salvage, draft Draft) (Project, error) {
	for _, k := range s.Keys {
		if k.Reason == "" {
			continue
		}
		revoked, err := draft.outcome.Ring.Revoke(k.Was.ID, k.Reason, c.At, false)
		if err != nil {
			return Project{}, err
		}
		draft.outcome = keyring.Outcome{Ring: revoked.Ring, Changes: slices.Concat(draft.outcome.Changes, revoked.Changes)}
	}
	for _, k := range s.Keys {
		keeping, err := k.keeping(ctx, ledger.Uncommitted{Tx: c.Tx}, draft.outcome.Ring)
		if err == nil && !keeping.Equal(keyring.Keeping{}) {
			draft.outcome, err = draft.outcome.Keep(k.Was.ID, keeping, c.At)
		}
		if err != nil {
			return Project{}, err
		}
	}
	return ps.Insert(c, draft)
}

func (k SalvagedKey) keeping(ctx context.Context, l trees, ring keyring.Ring) (keeping keyring.Keeping, err error) {
	tree := k.Was.Tree()
	sameTree := tree != nil && tree.Size == k.Size
	if sameTree && slices.Equal(k.Except, k.Was.Except) {
		return k.Was.Keeping, nil
	}
	if !sameTree {
		tree, err = startOf(ctx, l, tree, k.Size)
	}
	if err != nil {
		return keeping, err
	}
	return keepingOf(ctx, l, ring, k.Was, tree, k.Except)
}

// startOf returns the first entries of a tree, or of the ledger for nil. Of a tree that the ledger lacks, it knows none.
func startOf(ctx context.Context, l trees, tree *keyring.Kept, size int64) (*keyring.Kept, error) {
	if tree != nil {
		if ours, err := l.Extends(ctx, ledger.Tree{N: tree.Size, Hash: tree.Root}); !ours {
			return nil, err
		}
	}
	return l.KeptAt(ctx, size)
}
