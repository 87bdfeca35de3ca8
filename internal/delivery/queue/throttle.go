package queue

import (
	"cmp"
	"maps"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/store"
)

// A receiver that limits its rate seldom says what the limit is, so the lane finds it. After a refusal it rests, and
// then spaces its attempts half as wide again as before. The spacing shrinks slowly at first, since each
// refusal costs a delivery a retry, and then ever faster, since the limit may be gone.
const (
	firstSpacing   = 5 * time.Millisecond
	leastSpacing   = 100 * time.Microsecond // below which there is none
	longestSpacing = time.Minute
	shortestRest   = 500 * time.Millisecond
	// The spacing is halved this long after a rest, or after this many attempts if that is later.
	halvingTime     = 16 * time.Second
	halvingAttempts = 16
	// lateness is how late a turn may be taken, so that a slow commit does not lower the rate.
	lateness = 50 * time.Millisecond
)

// A bare 503 may be a rate limit or a passing fault. Each adds to the lane's strain and each success
// takes one off, so the strain rises only while more than one attempt in six gets one.
const (
	strainOf503 = 5
	overloaded  = 80
	maxStrain   = 100
	// Up to this spacing the strain must build up anew for each step, so that a faulty receiver is seldom slowed further.
	provenSpacing = 100 * time.Millisecond
)

// throttled reports whether the receiver has plainly asked for fewer requests.
func (o *outcome) throttled() bool {
	status := o.attempt.StatusCode
	return status == http.StatusTooManyRequests || (status == http.StatusServiceUnavailable && o.retryAfter > 0)
}

// noteLimit slows the lane if a failed attempt shows that it is too fast.
func (l *lane) noteLimit(o *outcome, now time.Time, firstWait time.Duration) {
	known := l.spacingAt(now) > 0 && o.attempt.At.Before(l.throttledUntil) // it began before the last rest ended
	switch {
	case o.throttled() && (o.retryAfter > 0 || !known):
		l.hold(now, cmp.Or(o.retryAfter, l.rest(now, firstWait)))
		l.slowDown(now, l.heldUntil)
	case o.attempt.StatusCode != http.StatusServiceUnavailable || known:
	case l.shutOut(now):
		l.spacing, l.strain = 0, 0 // a rest did not help, so this is a fault, and going slower would only lose time
	default:
		l.strain = min(max(l.strain, 0)+strainOf503, maxStrain)
		if l.strain < overloaded {
			return
		}
		l.slowDown(now, now.Add(shortestHold))
		if l.spacingAt(now) < provenSpacing {
			l.strain = 0
		}
	}
}

// noteTaken is for a success. The turns that passed during a probe are not made up for.
func (l *lane) noteTaken(now time.Time) {
	l.strain = max(l.strain-1, 0)
	if l.shutOut(now) {
		l.nextTurn = max(l.nextTurn, now.UnixMicro())
	}
}

// rest is the hold after a refusal that names none. It doubles until the receiver takes a delivery.
func (l *lane) rest(now time.Time, firstWait time.Duration) time.Duration {
	if !l.shutOut(now) {
		return shortestRest
	}
	return max(min(now.Sub(l.failingSince), firstWait), shortestRest)
}

// slowDown widens the spacing once for each run of refusals, whose length says nothing of the rate.
func (l *lane) slowDown(now, restUntil time.Time) {
	spacing := l.spacingAt(now)
	switch {
	case spacing == 0:
		spacing = firstSpacing
	case !l.shutOut(now):
		spacing = min(spacing*3/2, longestSpacing)
	}
	l.spacing, l.throttledUntil, l.nextTurn = spacing.Microseconds(), restUntil, restUntil.UnixMicro()
}

// shutOut reports whether the receiver has taken nothing since it was last given a rest.
func (l *lane) shutOut(now time.Time) bool {
	return l.spacingAt(now) > 0 && l.lastSuccess.Before(l.throttledUntil)
}

// spacingAt is the time from one attempt to the next, or 0 if there is no limit. Anyone may have
// written the row, so values that no lane could have are no limit either.
func (l *lane) spacingAt(now time.Time) time.Duration {
	latest := now.Add(2 * longestHold)
	if l.spacing <= 0 || l.spacing > longestSpacing.Microseconds() || l.nextTurn > latest.UnixMicro() || l.throttledUntil.After(latest) {
		return 0
	}
	spacing := time.Duration(l.spacing) * time.Microsecond
	age := max(now.Sub(l.throttledUntil), 0).Seconds() / max(halvingTime, halvingAttempts*spacing).Seconds()
	spacing = time.Duration(float64(spacing) * math.Exp2(-age*age))
	if spacing < leastSpacing {
		return 0
	}
	return spacing
}

// firstTurn is when the next attempt of a lane with a spacing may begin.
func (l *lane) firstTurn(now time.Time) time.Time {
	return time.UnixMicro(max(l.nextTurn, now.Add(-lateness).UnixMicro()))
}

// turns is how many attempts the spacing lets begin now.
func (l *lane) turns(now time.Time) int64 {
	spacing, late := l.spacingAt(now), now.Sub(l.firstTurn(now))
	switch {
	case spacing == 0:
		return maxWidth
	case late < 0:
		return 0
	}
	return 1 + int64(late/spacing)
}

// takeTurn notes that an attempt begins, and reports whether that changed the lane.
func (l *lane) takeTurn(now time.Time) (changed bool) {
	spacing := l.spacingAt(now)
	if spacing > 0 {
		l.nextTurn = l.firstTurn(now).Add(spacing).UnixMicro()
	}
	return spacing > 0
}

// takeTurns charges leased deliveries to their lanes, which all replicas share.
func takeTurns(tx *store.Tx, now time.Time, lanes map[string]*lane, leased []*outcome) error {
	changed := map[*lane]bool{}
	for _, o := range leased {
		if l := lanes[o.delivery.EndpointID]; l.takeTurn(now) {
			changed[l] = true
		}
	}
	return saveLanes(tx, slices.Collect(maps.Keys(changed))...)
}

// awaitTurns wakes each endpoint for its next turn, which a poll would be too coarse for.
func (d *dispatcher) awaitTurns(served []*candidate) {
	now := d.now()
	for _, c := range served {
		l := d.lanes[c.ID]
		wait := l.firstTurn(now).Sub(now)
		if l.spacingAt(now) == 0 || wait <= 0 || wait > longestPoll {
			continue
		}
		if earlier := d.alarms[c.ID]; earlier != nil {
			earlier.Stop()
		}
		d.alarms[c.ID] = time.AfterFunc(wait.Truncate(time.Millisecond)+time.Millisecond, func() { d.Wake(c.Endpoint) })
	}
}
