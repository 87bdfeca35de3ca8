package keyring

import (
	"cmp"
	"fmt"
	"slices"
	"time"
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
			k.ValidUntil = later(k.ValidFrom.Add(time.Duration(p.KeyLifetime)), d.at.Add(time.Duration(p.RenewBefore+p.PublishLead)))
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

// Merge brings a ring from a backup up to the list that was published last. It adds the keys that
// the ring lacks, without a private half, applies revocations and exceptions, and takes the list's windows.
// A key that the ring has revoked already is given a larger tree only by a list that is shown to be newer.
//
// It makes no key, so it may leave none active. A key that has ended by the ring's account loses its
// private half if the list extends it, since a list is not authenticated.
func (r Ring) Merge(published []Key, now time.Time) (Outcome, error) {
	if err := r.precedes(Ring{Keys: published}); err != nil {
		return Outcome{}, fmt.Errorf("the key list is older than the keys of project %s, or is another project's (%w); give the latest one", r.Project, err)
	}
	d := r.begin(now)
	newer := r.Follows(Ring{Keys: published}) != nil
	for _, listed := range oldestFirst(published) {
		keeping := listed.Keeping
		switch i := r.index(listed.ID); {
		case i == none:
			d.importKey(listed, published)
		case !r.Keys[i].revoked():
			d.follow(i, listed)
		case newer || sizeOf(keeping.Tree()) < sizeOf(r.Keys[i].Tree()):
			keeping = keeping.less(r.Keys[i].Keeping)
		default:
			keeping = r.Keys[i].less(keeping)
		}
		d.setKeeping(d.index(listed.ID), keeping)
	}
	return d.outcome(), nil
}

// less returns k with the exceptions of another too.
func (k Keeping) less(other Keeping) Keeping {
	except := Union(k.Except, other.Except)
	if slices.Equal(except, k.Except) {
		return k
	}
	k.Later, k.Except = k.Tree(), except
	if sizeOf(other.Kept) < sizeOf(k.Kept) {
		k.Kept = other.Kept // the shorter of the two holds nothing that either withdrew
	}
	return k
}

func sizeOf(tree *Kept) int64 {
	if tree == nil {
		return 0
	}
	return tree.Size
}

func (d *draft) setKeeping(i int, keeping Keeping) {
	if k := d.Keys[i]; k.revoked() && !k.Equal(keeping) {
		k.Keeping = keeping
		d.put(KeptChanged, i, k)
	}
}

// precedes returns nil if list can have been published after r. No operation puts off a start.
func (r Ring) precedes(list Ring) error {
	if err := list.Follows(r); err != nil {
		return err
	}
	listed := list.byID()
	for _, k := range r.Keys {
		if listed[k.ID].ValidFrom.After(k.ValidFrom) {
			return fmt.Errorf("key %q has since been given an earlier start", k.ID)
		}
	}
	return nil
}

// follow makes the unrevoked key at index i agree with its entry in a later list.
func (d *draft) follow(i int, listed Key) {
	k := d.Keys[i]
	if listed.ValidUntil.IsZero() {
		listed.ValidUntil = k.ValidUntil
	}
	revived := k.usable() && !k.ValidUntil.After(d.at) && listed.ValidUntil.After(d.at)
	if sooner := listed.ValidFrom.Before(k.ValidFrom); sooner || !listed.ValidUntil.Equal(k.ValidUntil) {
		// A list does not say when it changed, so notice counts from now.
		k.Unannounced = k.Unannounced || sooner && listed.ValidFrom.Before(d.afterNotice(d.at))
		k.ValidFrom, k.ValidUntil = listed.ValidFrom, listed.ValidUntil
		d.put(Rescheduled, i, k)
	}
	k.Wrapped = nil
	if listed.revoked() {
		k.RevokedAt, k.Reason = listed.RevokedAt, listed.Reason
		d.put(Withdrawn, i, k)
	} else if revived {
		d.put(Erased, i, k)
	}
}

// importKey adds a published key with no private half.
func (d *draft) importKey(k Key, published []Key) {
	if k.ValidUntil.IsZero() {
		k.ValidUntil = later(d.lastUse(k, published), k.ValidFrom.Add(time.Second))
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
