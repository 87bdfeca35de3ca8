package keyring

import "time"

// clockTolerance is how far ring time may be ahead of a clock before one of the two counts as wrong.
const clockTolerance = time.Minute

// farAhead is more than a clock loses by drifting, or by a wrong time zone.
const farAhead = 7 * 24 * time.Hour

// Ahead reports whether the ring's last change is dated well after now. Either a host with a fast
// clock made it, or the clock that gave now is slow.
func (r Ring) Ahead(now time.Time) bool { return r.Time.Sub(now) > clockTolerance }

// Rewound takes now to be right, and returns a ring on which the next operation acts at now even if
// the last change is dated later. It is the way back from a fast clock, which otherwise puts off
// every new key until the time that it wrote. From a clock that is slow, it would date a key's start
// in the past, so only a person's request or leftFarAhead should lead here.
func (r Ring) Rewound(now time.Time) Ring {
	if r.Ahead(now) {
		r.Time = now.UTC().Truncate(time.Second)
	}
	return r
}

// leftFarAhead reports whether a fast clock has changed the ring and been set right. A clock that is as far behind
// seldom finds a key that can sign, since those of its time have been erased.
func (r Ring) leftFarAhead(now time.Time) bool {
	return r.Time.Sub(now) > farAhead && r.active(now) != none
}
