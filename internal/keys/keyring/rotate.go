package keyring

import "time"

// New returns a ring whose first key starts at once. The policy must be valid.
func New(project string, p Policy, now time.Time) Outcome {
	return Ring{Project: project, Policy: p}.RotateNow(now)
}

// RotateIfDue is the scheduled check. It gives a successor to an active key that ends within
// renew-before, extending that key if less than a lead is left, and starts a key at once if none is
// active. It also deletes the private half of keys that ended more than a lead ago.
//
// Running it again changes nothing, and it does not allocate when nothing is due.
func (r Ring) RotateIfDue(now time.Time) Outcome {
	d := r.begin(now)
	if r.due(d.at) {
		d.handOver(r.plannedStart(d.at))
	}
	d.eraseRetired(now)
	return d.outcome()
}

// Rotate has the successor start one lead from now, or sooner if that is already planned.
// If no key is active, it starts at once.
func (r Ring) Rotate(now time.Time) Outcome {
	d := r.begin(now)
	if r.active(d.at) == none {
		d.handOver(d.at)
	} else {
		d.handOver(r.afterNotice(d.at))
	}
	return d.outcome()
}

// RotateNow has the successor start at once, or in the next second if a key started in this one.
// Receivers with a cached list fail until they fetch it again.
func (r Ring) RotateNow(now time.Time) Outcome {
	d := r.begin(now)
	d.handOver(d.at)
	return d.outcome()
}

// due reports whether signing has stopped at t, or would stop within renew-before.
func (r Ring) due(t time.Time) bool {
	active, ok := r.Active(t)
	if !ok {
		return true
	}
	if active.ValidUntil.After(t.Add(time.Duration(r.Policy.RenewBefore))) {
		return false
	}
	next, ok := r.Pending(t)
	return !ok || next.ValidFrom.After(active.ValidUntil)
}

// eraseRetired waits a lead, so that a replica with a slow clock can finish a key's window. It goes by
// the clock, not ring time: one operation run with a fast clock must not make others erase a key in use.
func (d *draft) eraseRetired(now time.Time) {
	if now.Before(d.NoticeUntil) {
		return
	}
	cutoff := now.Add(-time.Duration(d.Policy.PublishLead))
	for i := range d.Keys {
		if len(d.Keys[i].Wrapped) > 0 && d.Keys[i].ValidUntil.Before(cutoff) {
			k := d.Keys[i]
			k.Wrapped = nil
			d.put(Erased, i, k)
		}
	}
}

// Overdue reports whether no key is active, or half of renew-before has passed with no successor.
func (r Ring) Overdue(now time.Time) bool {
	active, ok := r.Active(now)
	if !ok {
		return true
	}
	_, pending := r.Pending(now)
	return !pending && active.ValidUntil.Sub(now) <= time.Duration(r.Policy.RenewBefore)/2
}
