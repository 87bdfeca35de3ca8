// Package keyring holds the rules for a project's keys, as pure functions of a ring and a clock.
//
// The active key is the unrevoked key with a private half whose window [ValidFrom, ValidUntil) holds
// the present, the latest ValidFrom winning. It changes at a boundary with no write.
//
// Questions, such as [Ring.Active], are answered by the caller's clock. Operations, such as
// [Ring.Rotate], work in ring time: that clock in whole seconds, but never earlier than the ring's
// last change, unless it is [Ring.Rewound]. They leave their ring as it was and return an [Outcome], in which:
//
//   - no key has vanished, no id is reused, and a revocation is final;
//   - no window is empty, and a key starts at least a second after its predecessor;
//   - the active key ends exactly when its successor starts;
//   - a key starts a full lead after that start was published, or is marked Unannounced;
//   - a key whose window has ended stays ended;
//   - only a revoked key has its past kept.
package keyring

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"time"

	"github.com/voidkeys/voidkeys/internal/wire/times"
)

// Key is one key of a ring. Its times are UTC, in whole seconds.
type Key struct {
	ID      string
	Public  ed25519.PublicKey
	Wrapped []byte // the private half; nil once it is deleted, or if the ring never had it

	ValidFrom, ValidUntil time.Time
	CreatedAt             time.Time
	RevokedAt             time.Time // zero unless revoked
	Reason                string    // why it was revoked
	Keeping                         // zero unless it is revoked

	// Unannounced is set when ValidFrom was published less than a lead ahead, so that a receiver's
	// cached list may lack the key or show a later start.
	Unannounced bool
}

func (k *Key) revoked() bool { return !k.RevokedAt.IsZero() }

// usable reports whether the key may sign within its window.
func (k *Key) usable() bool { return len(k.Wrapped) > 0 && !k.revoked() }

func (k *Key) holds(t time.Time) bool { return !t.Before(k.ValidFrom) && t.Before(k.ValidUntil) }

// Ring is a project's keys and policy. It is shared between goroutines, so nothing in it is changed
// in place.
type Ring struct {
	Project string
	Policy  Policy
	Keys    []Key // in the order they were added

	// Time is the ring time of the last change.
	Time time.Time
	// NoticeUntil is when a lead that was shortened has passed once. No announced key is given an
	// earlier start.
	NoticeUntil time.Time
}

// State is where a key stands in its life.
type State string

// The states of a key.
const (
	Pending State = "pending" // published, and will sign
	Active  State = "active"  // signs
	Retired State = "retired" // verifies, but has ended or has no private half here
	Revoked State = "revoked" // no longer trusted
)

// none is the index of a key that is not there.
const none = -1

// Active returns the key that signs at now. It does not allocate.
func (r Ring) Active(now time.Time) (Key, bool) { return r.key(r.active(now)) }

// Pending returns the next key that will sign after now.
func (r Ring) Pending(now time.Time) (Key, bool) { return r.key(r.pending(now)) }

// Find returns the key with the given id, in whatever state.
func (r Ring) Find(id string) (Key, bool) { return r.key(r.index(id)) }

// State returns the state of one of the ring's keys at now.
func (r Ring) State(key Key, now time.Time) State {
	switch {
	case key.revoked():
		return Revoked
	case !key.usable():
		return Retired
	case key.ValidFrom.After(now):
		return Pending
	}
	if active, ok := r.Active(now); ok && active.ID == key.ID {
		return Active
	}
	return Retired
}

// Steady returns a span [from, until) around now in which Active does not change. With no boundary
// before now, from is the zero time; with none after, until is in the year 9999.
func (r Ring) Steady(now time.Time) (from, until time.Time) {
	until = time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)
	for i := range r.Keys {
		k := &r.Keys[i]
		if !k.usable() {
			continue
		}
		for _, boundary := range [...]time.Time{k.ValidFrom, k.ValidUntil} {
			if !boundary.After(now) {
				from = times.Later(from, boundary)
			} else if boundary.Before(until) {
				until = boundary
			}
		}
	}
	return from, until
}

// NextRotation returns when the next key takes over, if the due check runs from now on.
func (r Ring) NextRotation(now time.Time) time.Time {
	if next, ok := r.Pending(now); ok {
		return next.ValidFrom
	}
	return r.plannedStart(r.timeAt(now))
}

// Follows returns nil if r can have come from earlier: no key has vanished, changed its public half
// or stopped being revoked.
func (r Ring) Follows(earlier Ring) error {
	byID := r.byID()
	for _, was := range earlier.Keys {
		switch is := byID[was.ID]; {
		case is == nil:
			return fmt.Errorf("key %q was published and is now missing", was.ID)
		case !bytes.Equal(is.Public, was.Public):
			return fmt.Errorf("key %q was published with another public key", was.ID)
		case was.revoked() && !is.revoked():
			return fmt.Errorf("key %q was revoked and is now trusted again", was.ID)
		}
	}
	return nil
}

func (r Ring) key(i int) (Key, bool) {
	if i == none {
		return Key{}, false
	}
	return r.Keys[i], true
}

func (r Ring) active(t time.Time) int {
	found := none
	for i := range r.Keys {
		k := &r.Keys[i]
		if k.usable() && k.holds(t) && (found == none || !k.ValidFrom.Before(r.Keys[found].ValidFrom)) {
			found = i
		}
	}
	return found
}

func (r Ring) pending(t time.Time) int {
	found := none
	for i := range r.Keys {
		k := &r.Keys[i]
		if k.usable() && k.ValidFrom.After(t) && (found == none || k.ValidFrom.Before(r.Keys[found].ValidFrom)) {
			found = i
		}
	}
	return found
}

func (r Ring) index(id string) int {
	for i := range r.Keys {
		if r.Keys[i].ID == id {
			return i
		}
	}
	return none
}

func (r Ring) byID() map[string]*Key {
	keys := make(map[string]*Key, len(r.Keys))
	for i := range r.Keys {
		keys[r.Keys[i].ID] = &r.Keys[i]
	}
	return keys
}

// timeAt returns the ring time when the clock reads now.
func (r Ring) timeAt(now time.Time) time.Time {
	return times.Later(r.Time, now.UTC().Truncate(time.Second))
}

// afterNotice returns the time by which every receiver knows what is published at t.
func (r Ring) afterNotice(t time.Time) time.Time {
	return times.Later(t.Add(time.Duration(r.Policy.PublishLead)), r.NoticeUntil)
}

// plannedStart returns the start of a successor published at t, when nothing hurries it: the active
// key's end, but never short of a full lead. With no active key, waiting would only prolong an outage.
func (r Ring) plannedStart(t time.Time) time.Time {
	if active, ok := r.Active(t); ok {
		return times.Later(active.ValidUntil, r.afterNotice(t))
	}
	return t
}
