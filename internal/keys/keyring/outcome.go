package keyring

import (
	"crypto/ed25519"
	"slices"
)

// Kind is what happened to a key.
type Kind string

// The kinds of change.
const (
	Created     Kind = "created"
	Adopted     Kind = "adopted"     // taken from a published list, with its private half
	Imported    Kind = "imported"    // taken from a published list, without it
	Rescheduled Kind = "rescheduled" // either end of its window moved
	Withdrawn   Kind = "revoked"     // which also deletes its private half
	Ended       Kind = "ended"       // the due check found that its window had passed
	Erased      Kind = "erased"      // its private half was deleted
	KeptChanged Kind = "kept"        // what is kept of its past was set, moved or cleared
)

// Change is one thing that an operation did to a key.
type Change struct {
	Kind Kind
	Key  Key // after the change
}

func (c Change) fresh() bool { return c.Kind == Created || c.Kind == Adopted }

// Outcome is the result of an operation. With no Changes there is nothing to write.
//
// An operation adds at most one key that can sign, and cannot make its halves. If there is a Fresh
// key, the ring is complete only after Fill.
type Outcome struct {
	Ring    Ring
	Changes []Change
}

// Fresh returns the signing key that the operation added, if any.
func (o Outcome) Fresh() (Key, bool) {
	for _, c := range o.Changes {
		if c.fresh() {
			return c.Key, true
		}
	}
	return Key{}, false
}

// Fill returns the outcome with both halves of its fresh key, if it has one.
func (o Outcome) Fill(public ed25519.PublicKey, wrapped []byte) Outcome {
	for i, c := range o.Changes {
		if c.fresh() {
			c.Key.Public, c.Key.Wrapped = public, wrapped
			o.Changes, o.Ring.Keys = slices.Clone(o.Changes), slices.Clone(o.Ring.Keys)
			o.Changes[i], o.Ring.Keys[o.Ring.index(c.Key.ID)] = c, c.Key
		}
	}
	return o
}
