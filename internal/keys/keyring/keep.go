package keyring

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Kept names the tree of the ledger in which a revoked key's signatures still count.
type Kept struct {
	Until time.Time // no entry of the tree is later
	Size  int64
	Root  [sha256.Size]byte
}

// Equal reports whether two keys keep the same. Either may be nil.
func (k *Kept) Equal(other *Kept) bool {
	if k == nil || other == nil {
		return k == other
	}
	return k.Until.Equal(other.Until) && k.Size == other.Size && k.Root == other.Root
}

// ErrKeptTooLate is returned for a tree that reaches past the revocation.
var ErrKeptTooLate = errors.New("nothing later than the revocation can be kept")

// Keep adds to a revocation what is kept of the key's past, which nil clears. The same key under
// other ids gets the same, since a signature is valid under any of them.
//
// It is a change even if the ring keeps that already, since a server may know of a version that the
// store has lost.
func (o Outcome) Keep(id string, kept *Kept, now time.Time) (Outcome, error) {
	key, _ := o.Ring.Find(id)
	if !key.revoked() {
		return Outcome{}, fmt.Errorf("key %.80q is not revoked, so all of its signatures count", id)
	}
	if kept != nil && kept.Until.After(key.RevokedAt) {
		return Outcome{}, fmt.Errorf("%w: %s is after %s", ErrKeptTooLate, kept.Until.Format(time.RFC3339Nano), key.RevokedAt.Format(time.RFC3339))
	}
	d := o.Ring.begin(now)
	for i, k := range o.Ring.Keys {
		if k.revoked() && k.Public.Equal(key.Public) {
			k.Kept = kept
			d.put(KeptChanged, i, k)
		}
	}
	return Outcome{Ring: d.Ring, Changes: slices.Concat(o.Changes, d.changes)}, nil
}

// setKept takes what a published list keeps.
func (d *draft) setKept(i int, kept *Kept) {
	k := d.Keys[i]
	if k.revoked() && !k.Kept.Equal(kept) {
		k.Kept = kept
		d.put(KeptChanged, i, k)
	}
}
