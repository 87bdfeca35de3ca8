package keyring

import (
	"time"

	"github.com/voidkeys/voidkeys/internal/wire/times"
)

// eraseRetired deletes private halves in two steps, since a clock that is far ahead takes the active key for
// retired. First some change must record a time past the key's end. The key is then kept until ErasureTime, so
// a clock that is set right meanwhile finds it still able to sign.
//
// It goes by the clock, not ring time: one operation run with a fast clock must not make others erase a key in use.
func (d *draft) eraseRetired(before Ring, now time.Time) {
	for i, k := range before.Keys {
		if len(k.Wrapped) == 0 || k.ValidUntil.After(now) {
			continue
		}
		seen, recorded := before.firstReached(k.ValidUntil)
		switch {
		case !recorded && len(d.changes) == 0: // any change records the time
			d.put(Ended, i, k)
		case recorded && now.After(d.Policy.ErasureTime(k.ValidUntil, seen)) && !now.Before(d.NoticeUntil):
			k.Wrapped = nil
			d.put(Erased, i, k)
		}
	}
}

// firstReached returns the earliest time from t on that a change to the ring shows to have come. A change
// that was made within clockTolerance before t will do, since a key that ended then is no loss.
func (r Ring) firstReached(t time.Time) (_ time.Time, found bool) {
	first, from := r.Time, t.Add(-clockTolerance)
	for i := range r.Keys {
		if made := r.Keys[i].CreatedAt; !made.Before(from) && made.Before(first) {
			first = made
		}
	}
	return times.Later(first, t), !first.Before(from)
}

// ErasureTime returns when a key loses its private half, given its end and when that was first seen to have passed.
// A lead lets a replica with a slow clock finish the key's window. The later the end was seen, the likelier it is
// that the clock has jumped, so the key is kept as much longer again, up to renew-before.
func (p Policy) ErasureTime(end, seen time.Time) time.Time {
	doubt := min(seen.Sub(end), time.Duration(p.RenewBefore))
	return seen.Add(time.Duration(p.PublishLead) + doubt)
}
