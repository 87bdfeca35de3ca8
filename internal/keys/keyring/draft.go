package keyring

import (
	"fmt"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/wire/times"
)

// draft is an operation in progress. It copies the ring's keys at the first change, so an operation
// that finds nothing to do allocates nothing.
type draft struct {
	Ring
	at      time.Time // the operation's ring time
	changes []Change
}

func (r Ring) begin(now time.Time) draft { return draft{Ring: r, at: r.timeAt(now)} }

func (d *draft) outcome() Outcome { return Outcome{Ring: d.Ring, Changes: d.changes} }

// put stores k at index i, or as a new key if i is none.
func (d *draft) put(kind Kind, i int, k Key) {
	if d.changes == nil {
		d.Keys, d.Time = slices.Clone(d.Keys), d.at
	}
	if i == none {
		d.Keys = append(d.Keys, k)
	} else {
		d.Keys[i] = k
	}
	d.changes = append(d.changes, Change{kind, k})
}

// handOver makes a successor start at start, and the active key end then. The successor is the
// pending key, which is never put off, or else a new one.
func (d *draft) handOver(start time.Time) {
	start = d.untied(start)
	switch i := d.pending(d.at); {
	case i == none:
		d.endActive(start)
		d.put(Created, none, d.starting(Key{ID: d.newID(start), CreatedAt: d.at}, start))
	case start.Before(d.Keys[i].ValidFrom):
		d.endActive(start)
		d.put(Rescheduled, i, d.starting(d.Keys[i], start))
	default:
		d.endActive(d.Keys[i].ValidFrom)
	}
}

// starting gives k one lifetime from start.
func (d *draft) starting(k Key, start time.Time) Key {
	k.ValidFrom, k.ValidUntil = start, start.Add(time.Duration(d.Policy.KeyLifetime))
	k.Unannounced = start.Before(d.afterNotice(d.at))
	return k
}

// endActive moves the end of the active key, if there is one, in either direction.
func (d *draft) endActive(end time.Time) {
	if i := d.active(d.at); i != none {
		d.endSuperseded(i)
		d.setEnd(i, end)
	}
}

// endSuperseded ends the keys that only the active key keeps from signing, so that none of them
// comes back when it goes. Only a ring that was adopted or restored can hold such keys.
func (d *draft) endSuperseded(active int) {
	for i := range d.Keys {
		if k := &d.Keys[i]; i != active && k.usable() && k.holds(d.at) {
			d.setEnd(i, times.Later(d.Keys[active].ValidFrom, k.ValidFrom.Add(time.Second)))
		}
	}
}

func (d *draft) setEnd(i int, end time.Time) {
	if k := d.Keys[i]; !k.ValidUntil.Equal(end) {
		k.ValidUntil = end
		d.put(Rescheduled, i, k)
	}
}

// untied returns the first second from start on in which no other key starts. A key that was revoked
// before its start never had a turn, so its replacement may take its place.
func (d *draft) untied(start time.Time) time.Time {
	for slices.ContainsFunc(d.Keys, func(k Key) bool {
		return k.ValidFrom.Equal(start) && (!k.revoked() || !k.RevokedAt.Before(start))
	}) {
		start = start.Add(time.Second)
	}
	return start
}

// newID names a key for the month of its start. No key ever leaves a ring, so no id is used twice.
func (d *draft) newID(start time.Time) string {
	taken := d.byID()
	month := d.Project + start.UTC().Format("-2006-01")
	id := month + d.mark()
	for n := 2; taken[id] != nil; n++ {
		id = fmt.Sprintf("%s-%d%s", month, n, d.mark())
	}
	return id
}
