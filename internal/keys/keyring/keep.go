package keyring

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/wire"
)

// Kept names a tree of the ledger.
type Kept = wire.Kept

// Keeping says which of a revoked key's signatures still count. With the zero value, none does.
type Keeping struct {
	// Kept is the longest start of the Tree in which none of the key's entries is excepted. It is nil if that is empty.
	Kept *Kept `json:"kept,omitzero"`
	// Later is the whole Tree, if there are exceptions.
	Later *Kept `json:"later,omitzero"`
	// Except stays in force whichever tree is kept, and while none is. It has one exception for a snapshot or an actor.
	Except []wire.Exception `json:"except,omitempty"`
	// Unfinished says that the Tree is to take in the signatures that were being recorded as the key was revoked.
	Unfinished bool `json:"unfinished,omitzero"`
}

// Tree returns the tree that is kept, exceptions aside, or nil.
func (k Keeping) Tree() *Kept { return cmp.Or(k.Later, k.Kept) }

// Hidden reports whether there are too many exceptions for the key list, which then shows only Kept.
func (k Keeping) Hidden() bool { return len(k.Except) > wire.MaxExceptions }

// KeptLater returns that member of the key list, or nil.
func (k Keeping) KeptLater() *wire.KeptTree {
	if k.Later == nil || k.Hidden() {
		return nil
	}
	return &wire.KeptTree{Size: k.Later.Size, Root: k.Later.Root, Except: k.Except}
}

// Equal reports whether two keys keep the same, in the same way.
func (k Keeping) Equal(other Keeping) bool {
	return k.Kept.Equal(other.Kept) && k.Later.Equal(other.Later) && slices.Equal(k.Except, other.Except) && k.Unfinished == other.Unfinished
}

// MoreThan reports whether the key was asked to keep something that it did not keep before.
// A tree that takes in the signatures that were still being recorded keeps only what was asked for already.
func (k Keeping) MoreThan(before Keeping) bool {
	tree, earlier := k.Tree(), before.Tree()
	switch {
	case !slices.Equal(Union(k.Except, before.Except), Union(k.Except, nil)):
		return true
	case tree == nil || before.Unfinished:
		return false
	}
	return earlier == nil || tree.Size > earlier.Size && !tree.Until.Equal(earlier.Until)
}

// KeepingOf returns what a key of a published list keeps. A list does not date its later tree, which ends with the revocation.
func KeepingOf(listed wire.Key) Keeping {
	k := Keeping{Kept: listed.Kept}
	if later := listed.KeptLater; later != nil {
		k.Later = &Kept{Until: listed.RevokedAt, Size: later.Size, Root: later.Root}
		k.Except = Union(nil, later.Except)
	}
	return k
}

// Union returns the exceptions that withdraw whatever either list does.
func Union(except, more []wire.Exception) []wire.Exception {
	all := slices.Concat(except, more)
	slices.SortFunc(all, func(a, b wire.Exception) int {
		return cmp.Or(cmp.Compare(a.SHA256, b.SHA256), cmp.Compare(a.Actor, b.Actor), cmp.Compare(a.From, b.From))
	})
	return slices.CompactFunc(all, SameTarget) // which keeps an actor's earliest
}

// SameTarget reports whether two exceptions are for one snapshot or one actor.
func SameTarget(a, b wire.Exception) bool { return a.SHA256 == b.SHA256 && a.Actor == b.Actor }

// Keep adds to a revocation what is kept of the key's past. The same key under other ids gets the same, since a
// signature is valid under any of them.
//
// It is a change even if the ring keeps that already, since a server may know of a version that the
// store has lost.
func (o Outcome) Keep(id string, keeping Keeping, now time.Time) (Outcome, error) {
	key, _ := o.Ring.Find(id)
	if !key.revoked() {
		return Outcome{}, fmt.Errorf("key %.80q is not revoked, so all of its signatures count", id)
	}
	d := o.Ring.begin(now)
	for i, k := range o.Ring.Keys {
		if k.revoked() && k.Public.Equal(key.Public) {
			k.Keeping = keeping
			d.put(KeptChanged, i, k)
		}
	}
	return Outcome{Ring: d.Ring, Changes: slices.Concat(o.Changes, d.changes)}, nil
}

// IDs returns every id under which the ring has a key.
func (r Ring) IDs(key Key) (ids []string) {
	for _, k := range r.Keys {
		if k.Public.Equal(key.Public) {
			ids = append(ids, k.ID)
		}
	}
	return ids
}
