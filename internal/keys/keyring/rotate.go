package keyring

import "time"

// New returns a ring whose first key starts at once. The policy must be valid.
func New(project string, p Policy, now time.Time) Outcome {
	return Ring{Project: project, Policy: p}.RotateNow(now)
}

// RotateIfDue is the scheduled check. It gives a successor to an active key that ends within
// renew-before, extending that key if less than a lead is left, and starts a key at once if none is
// active. It also deletes the private half of keys that an earlier change has found ended.
//
// Running it again changes nothing, and it does not allocate when nothing is due.
func (r Ring) RotateIfDue(now time.Time) Outcome {
	if r.leftFarAhead(now) {
		r = r.Rewound(now)
	}
	d := r.begin(now)
	if r.lapsesWithin(time.Duration(r.Policy.RenewBefore), d.at) {
		d.handOver(r.plannedStart(d.at))
	}
	d.eraseRetired(r, now)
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

// lapsesWithin reports whether signing has stopped at t, or would stop within a span.
func (r Ring) lapsesWithin(span time.Duration, t time.Time) bool {
	active, ok := r.Active(t)
	if !ok {
		return true
	}
	if active.ValidUntil.After(t.Add(span)) {
		return false
	}
	next, ok := r.Pending(t)
	return !ok || next.ValidFrom.After(active.ValidUntil)
}

// Overdue reports whether no key is active, or half of renew-before has passed with no successor.
func (r Ring) Overdue(now time.Time) bool {
	return r.lapsesWithin(time.Duration(r.Policy.RenewBefore)/2, now)
}
