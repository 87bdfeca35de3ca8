package keyring

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// List is a key list that was published at some time, before or after a backup.
type List struct {
	Keys []Key
	// Newer says that something other than its keys shows it to be newer than the backup.
	Newer bool
}

// Dispute is a revoked key to which a list gives another tree than it is left with, when nothing shows which came last.
type Dispute struct {
	KeyID         string
	List          int // the list's index
	Stays, Listed *Kept
}

// Narrower reports whether the list keeps less.
func (d Dispute) Narrower() bool { return sizeOf(d.Listed) < sizeOf(d.Stays) }

// Accepts refuses a list that gives one of the ring's ids to another key.
func (r Ring) Accepts(list List) error {
	for _, listed := range list.Keys {
		if k, found := r.Find(listed.ID); found && !k.Public.Equal(listed.Public) {
			return fmt.Errorf("its key %.80q is not the one that project %s has under that id, so it is damaged or another project's", listed.ID, r.Project)
		}
	}
	return nil
}

// Outdates reports whether the ring is shown to be later than a list.
func (r Ring) Outdates(list List) bool { return list.ring().before(r) }

// Merge brings a ring from a backup up to some lists, in whatever order they are given. Every key, revocation and
// exception of each counts, and a key that the ring lacks has no private half. Windows are those of the latest list.
//
// A kept tree can shrink and grow, so it is taken only from a list that is shown to be newer than the ring. Of several
// such lists that cannot be put in order, the one that keeps least counts.
//
// It makes no key, so it may leave none active. A key that has ended by the ring's account loses its
// private half if a list extends it, since a list is not authenticated.
func (r Ring) Merge(lists []List, now time.Time) (Outcome, []Dispute, error) {
	d := r.begin(now)
	for _, list := range slices.SortedStableFunc(slices.Values(lists), func(a, b List) int { return cmp.Compare(a.facts(), b.facts()) }) {
		if err := d.Accepts(list); err != nil {
			return Outcome{}, nil, fmt.Errorf("a key list does not fit: %w", err)
		}
		d.takeKeys(list)
	}
	var disputes []Dispute
	for i, k := range d.Keys {
		if k.revoked() {
			keeping, more := r.keepingAfter(lists, k.ID)
			d.setKeeping(i, keeping)
			disputes = append(disputes, more...)
		}
	}
	return d.outcome(), disputes, nil
}

func (l List) ring() Ring { return Ring{Keys: l.Keys} }

// facts counts the keys and the revocations, of which a later list never has fewer.
func (l List) facts() int {
	count := len(l.Keys)
	for _, k := range l.Keys {
		if k.revoked() {
			count++
		}
	}
	return count
}

// takeKeys takes all that a list says but what its keys keep.
func (d *draft) takeKeys(list List) {
	current := d.precedes(list.ring())
	for _, listed := range oldestFirst(list.Keys) {
		switch i := d.index(listed.ID); {
		case i == none:
			d.importKey(listed, list.Keys)
		case d.Keys[i].revoked():
		case current:
			d.follow(i, listed)
		default:
			listed.ValidFrom, listed.ValidUntil = d.Keys[i].ValidFrom, d.Keys[i].ValidUntil
			d.follow(i, listed)
		}
	}
}

// keepingAfter works out what a key keeps that the ring or one of the lists has revoked.
func (r Ring) keepingAfter(lists []List, id string) (_ Keeping, disputes []Dispute) {
	own, _ := r.Find(id)
	keeping, taken := own.Keeping, false
	for _, list := range lists {
		listed, counts := r.opinion(lists, list, id)
		newer := r.before(list.ring()) || list.Newer && r.precedes(list.ring())
		if counts && newer && (!taken || sizeOf(listed.shownTree()) < sizeOf(keeping.shownTree())) {
			keeping, taken = listed, true
			if sameTree(listed.shownTree(), own.shownTree()) {
				keeping = own.Keeping // which may know more than a list shows
			}
		}
	}
	shown := keeping.shownTree()
	keeping = keeping.less(own.Keeping)
	for i, list := range lists {
		listed, counts := r.opinion(lists, list, id)
		if counts && !sameTree(listed.shownTree(), shown) {
			disputes = append(disputes, Dispute{id, i, keeping.Tree(), listed.shownTree()})
		}
		keeping = keeping.less(listed)
	}
	return keeping, disputes
}

// opinion returns what a list says that a key keeps. That does not count if the ring or another list is shown to be later.
func (r Ring) opinion(lists []List, list List, id string) (_ Keeping, counts bool) {
	k, _ := list.ring().Find(id)
	outdated := r.Outdates(list) || slices.ContainsFunc(lists, func(other List) bool { return other.ring().Outdates(list) })
	return k.Keeping, k.revoked() && !outdated
}

// shownTree returns the largest tree that the key list shows.
func (k Keeping) shownTree() *Kept {
	if k.Hidden() {
		return k.Kept
	}
	return k.Tree()
}

// sameTree pays no heed to dates, which a list does not always have.
func sameTree(a, b *Kept) bool {
	return sizeOf(a) == sizeOf(b) && (sizeOf(a) == 0 || a.Root == b.Root)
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

// precedes reports whether other can have been published after r. No operation puts off a start.
func (r Ring) precedes(other Ring) bool {
	later := other.byID()
	return other.Follows(r) == nil && !slices.ContainsFunc(r.Keys, func(k Key) bool { return later[k.ID].ValidFrom.After(k.ValidFrom) })
}

// before reports whether other must have been published after r.
func (r Ring) before(other Ring) bool { return r.precedes(other) && !other.precedes(r) }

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
