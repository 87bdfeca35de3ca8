package keyring

import "time"

// clockTolerance is how far ring time may be ahead of a clock before one of the two counts as wrong.
const clockTolerance = time.Minute

// Ahead reports whether the ring's last change is dated well after now. Either a host with a fast
// clock made it, or the clock that gave now is slow.
func (r Ring) Ahead(now time.Time) bool { return r.Time.Sub(now) > clockTolerance }

// Rewound takes now to be right, and returns a ring on which the next operation acts at now even if
// the last change is dated later. It is the way back from a fast clock, which otherwise puts off
// every new key until the time that it wrote. Only a person's request should lead here: from a clock
// that is slow, it would date a key's start in the past.
func (r Ring) Rewound(now time.Time) Ring {
	if r.Ahead(now) {
		r.Time = now.UTC().Truncate(time.Second)
	}
	return r
}
