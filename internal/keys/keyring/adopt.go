package keyring

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/wire/times"
)

// Adopt returns a ring with the keys that another service published, their ids and windows kept.
// The policy must be valid, and the ids distinct. A zero ValidUntil is an open end, and is closed.
//
// The key named signer goes on signing, and is the outcome's Fresh key. No other listed key will ever
// sign here, whatever its window. With no signer, a new key starts at once.
func Adopt(project string, p Policy, published []Key, signer string, now time.Time) (Outcome, error) {
	d := Ring{Project: project, Policy: p}.begin(now)
	if signer != "" {
		if err := (Ring{Keys: published}).maySign(signer, d.at); err != nil {
			return Outcome{}, err
		}
	}
	for _, k := range oldestFirst(published) {
		if k.ID != signer {
			d.importKey(k, published)
			d.setKeeping(d.index(k.ID), k.Keeping)
			continue
		}
		if k.ValidUntil.IsZero() {
			// The lead leaves time to start the due check before the key is due.
			k.ValidUntil = times.Later(k.ValidFrom.Add(time.Duration(p.KeyLifetime)), d.at.Add(time.Duration(p.RenewBefore+p.PublishLead)))
		}
		k.CreatedAt = d.at
		d.put(Adopted, none, k)
	}
	if signer == "" {
		d.handOver(d.at)
	}
	return d.outcome(), nil
}

// maySign says why a published key cannot be the one that signs at t.
func (r Ring) maySign(id string, t time.Time) error {
	k, ok := r.Find(id)
	if !ok {
		return fmt.Errorf("%w in the key list", ErrUnknownKey)
	}
	for _, twin := range r.Keys {
		if twin.revoked() && twin.Public.Equal(k.Public) {
			return fmt.Errorf("this key was revoked as %s, and may never sign again", twin.ID)
		}
	}
	switch {
	case k.ValidFrom.After(t):
		return fmt.Errorf("key %s does not start until %s", id, k.ValidFrom.Format(time.RFC3339))
	case !k.ValidUntil.IsZero() && !k.holds(t):
		return fmt.Errorf("key %s ended at %s, and an expired key is never revived", id, k.ValidUntil.Format(time.RFC3339))
	}
	return nil
}

func (d *draft) setKeeping(i int, keeping Keeping) {
	if k := d.Keys[i]; k.revoked() && !k.Equal(keeping) {
		k.Keeping = keeping
		d.put(KeptChanged, i, k)
	}
}

// importKey adds a published key with no private half.
func (d *draft) importKey(k Key, published []Key) {
	if k.ValidUntil.IsZero() {
		k.ValidUntil = times.Later(d.lastUse(k, published), k.ValidFrom.Add(time.Second))
	}
	k.Wrapped, k.Keeping, k.CreatedAt = nil, Keeping{}, d.at
	d.put(Imported, none, k)
}

// lastUse returns when a key with an open end stopped signing: when its successor started, when it
// was revoked, or else now. A key that was revoked before its start succeeded none.
func (d *draft) lastUse(k Key, published []Key) time.Time {
	end := d.at
	if k.revoked() {
		end = k.RevokedAt
	}
	for _, next := range published {
		started := !next.revoked() || !next.RevokedAt.Before(next.ValidFrom)
		if started && next.ValidFrom.After(k.ValidFrom) && next.ValidFrom.Before(end) {
			end = next.ValidFrom
		}
	}
	return end
}

func oldestFirst(keys []Key) []Key {
	return slices.SortedFunc(slices.Values(keys), func(a, b Key) int {
		return cmp.Or(a.ValidFrom.Compare(b.ValidFrom), cmp.Compare(a.ID, b.ID))
	})
}
