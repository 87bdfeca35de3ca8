package keyring

import (
	"errors"
	"fmt"
	"time"
)

// ErrUnknownKey is returned for an id that is not in the ring.
var ErrUnknownKey = errors.New("no such key")

// Revoke withdraws trust from a key for good and deletes its private half. Revoking it again changes
// nothing.
//
// Whoever stole the active key could reach the keys waiting behind it, so those are revoked with it
// and a fresh key starts at once. A pending key's replacement gets a full lead of notice, and the
// active key is extended to meet it if need be.
//
// An adopted list may name one key pair under several ids. They are revoked together, since a thief
// could sign under any of them.
//
// With replace false no key is added, so a revocation need not wait for KMS. The next rotation or due
// check adds the missing key.
func (r Ring) Revoke(id, reason string, now time.Time, replace bool) (Outcome, error) {
	i := r.index(id)
	if i == none {
		return Outcome{}, fmt.Errorf("%w: project %s has no key %.80q", ErrUnknownKey, r.Project, id)
	}
	d := r.begin(now)
	if !r.Keys[i].revoked() {
		d.revoke(i, reason, replace)
		for _, twin := range r.Twins(r.Keys[i]) {
			d.revoke(r.index(twin.ID), fmt.Sprintf("the same key as %s: %s", id, reason), replace)
		}
	}
	return d.outcome(), nil
}

// Twins returns the unrevoked keys that have k's public half under another id.
func (r Ring) Twins(k Key) (twins []Key) {
	for _, other := range r.Keys {
		if other.ID != k.ID && !other.revoked() && other.Public.Equal(k.Public) {
			twins = append(twins, other)
		}
	}
	return twins
}

func (d *draft) revoke(i int, reason string, replace bool) {
	switch d.State(d.Keys[i], d.at) {
	case Revoked:
	case Retired:
		d.withdraw(i, reason)
	case Pending:
		d.withdraw(i, reason)
		start := d.plannedStart(d.at)
		if replace {
			d.handOver(start)
		} else {
			// Signing should not stop just because the replacement has to wait.
			d.endActive(start)
		}
	case Active:
		d.withdraw(i, reason)
		d.endSuperseded(i)
		for j, k := range d.Keys {
			if !k.revoked() && k.ValidFrom.After(d.at) {
				d.withdraw(j, fmt.Sprintf("pending when %s was revoked: %s", d.Keys[i].ID, reason))
			}
		}
		if replace {
			d.handOver(d.at)
		}
	}
}

// withdraw keeps the key's window, as a record of when it could have signed.
func (d *draft) withdraw(i int, reason string) {
	k := d.Keys[i]
	k.RevokedAt, k.Reason, k.Wrapped = d.at, reason, nil
	d.put(Withdrawn, i, k)
}
