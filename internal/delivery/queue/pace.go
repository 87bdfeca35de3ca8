package queue

import (
	"math/rand/v2"
	"time"
)

// PauseAfter is how many attempts must fail in a row before an endpoint is paused.
const PauseAfter = 25

// A lane starts narrow and widens by one with each success, so an endpoint that hangs ties up little.
const (
	minWidth    = 2
	slowWidth   = 16 // the most for an endpoint that succeeds, but slowly
	maxWidth    = 64
	slowAttempt = time.Second
)

// Holding an endpoint only postpones its deliveries, so that an outage or a rate limit uses few retries.
const (
	downAfter    = 3 // failures in a row with no reply or a 5xx
	shortestHold = time.Second
	longestHold  = time.Hour
)

// noteAttempt adjusts the lane's width, its count of failures and its hold. firstWait is that of the retry schedule.
func (l *lane) noteAttempt(o *outcome, now time.Time, firstWait time.Duration) {
	a := o.attempt
	l.slow = a.DurationMS >= slowAttempt.Milliseconds()
	if a.OK() {
		limit := int64(maxWidth)
		if l.slow {
			limit = slowWidth
		}
		l.width = min(l.width+1, limit)
		l.noteTaken(now)
		l.failures, l.downFailures, l.lastSuccess = 0, 0, now
		if !l.throttledUntil.After(now) {
			l.heldUntil = time.Time{}
		}
		return
	}
	l.width = max(l.width/2, minWidth)
	l.noteLimit(o, now, firstWait)
	throttled := o.throttled()
	if o.excused || (!throttled && l.refusesOnly(o)) {
		return
	}
	l.lastFailure = now
	if l.failures > o.failuresBefore {
		return // another attempt that was in flight with it has been counted
	}
	if throttled && now.Sub(l.failingSince) < time.Duration(l.failures)*firstWait {
		return // a receiver that asks for short rests is paused no sooner than one that is down
	}
	if l.failures == 0 {
		l.failingSince = now
	}
	l.failures++
	if throttled || (a.StatusCode != 0 && a.StatusCode < 500) {
		l.downFailures = 0
		return
	}
	l.downFailures++
	if l.down() {
		l.hold(now, min(shortestHold<<min(l.downFailures-downAfter, 12), firstWait))
	}
}

// refusesOnly reports whether a receiver has refused a delivery again, though it has accepted another
// since the first time. That says something about the event, and nothing about the receiver.
func (l *lane) refusesOnly(o *outcome) bool {
	return o.attempt.StatusCode != 0 && !o.firstRefused.IsZero() && l.lastSuccess.After(o.firstRefused)
}

func (l *lane) hold(now time.Time, wait time.Duration) {
	if until := now.Add(min(wait, longestHold)); !l.held(now) || until.After(l.heldUntil) {
		l.heldUntil = until
	}
}

// held ignores an end that is further off than any hold could be, since anyone may have written the row.
func (l *lane) held(now time.Time) bool {
	return l.heldUntil.After(now) && l.heldUntil.Sub(now) <= 2*longestHold
}

func (l *lane) down() bool { return l.downFailures >= downAfter }

// probing reports whether attempts only serve to find out if the receiver takes deliveries again.
func (l *lane) probing(now time.Time) bool { return l.down() || l.shutOut(now) }

// allowed is how many attempts the endpoint may have at once, over all replicas.
func (l *lane) allowed(now time.Time) int64 {
	switch {
	case l.held(now):
		return 0
	case l.probing(now):
		return 1
	}
	return l.width
}

func (l *lane) mustPause(grace time.Duration) bool {
	return l.failures >= PauseAfter && l.lastFailure.Sub(l.failingSince) >= grace
}

// retryWait is the wait after a delivery's latest failure. It is up to a tenth longer than the schedule
// says, so that deliveries that failed together do not come back together.
func (q *Queue) retryWait(d *Delivery) time.Duration {
	schedule := q.options.RetrySchedule
	wait := schedule[min(int(d.failures), len(schedule))-1]
	return wait + rand.N(wait/10+1)
}
