package keyring

import (
	"fmt"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/wire"
)

// Kept names a tree of the ledger.
type Kept = wire.Kept

// Keeping says which of a revoked key's signatures still count. With the zero value, none does.
type Keeping struct {
	Kept *Kept `json:"kept,omitzero"` // those in this tree
}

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
