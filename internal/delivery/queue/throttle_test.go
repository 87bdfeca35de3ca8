package queue

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// A limiter says whether a receiver takes a request that comes some time after the start.
type limiter func(at time.Duration) bool

func perWindow(n int, window time.Duration) limiter {
	asked := map[time.Duration]int{}
	return func(at time.Duration) bool {
		asked[at/window]++
		return asked[at/window] <= n
	}
}

func bucket(perSecond, size float64) limiter {
	tokens, last := size, time.Duration(0)
	return func(at time.Duration) bool {
		tokens, last = min(tokens+(at-last).Seconds()*perSecond, size), at
		if tokens < 1 {
			return false
		}
		tokens--
		return true
	}
}

// simulate works off an endless backlog through a lane that is at its widest. Refusals come back sooner than successes.
func simulate(t *testing.T, length time.Duration, refusal int, takes limiter) (taken, refused int) {
	began, l := time.Unix(1e9, 0), &lane{width: maxWidth}
	var inFlight []*outcome
	for at := time.Duration(0); at < length; at += 2 * time.Millisecond {
		now := began.Add(at)
		inFlight = slices.DeleteFunc(inFlight, func(o *outcome) bool {
			ended := now.Sub(o.attempt.At).Milliseconds() >= o.attempt.DurationMS
			if ended {
				l.noteAttempt(o, now, 30*time.Second)
			}
			return ended
		})
		if l.mustPause(0) {
			t.Fatalf("paused after %s", at)
		}
		for range min(l.allowed(now)-int64(len(inFlight)), l.turns(now)) {
			l.takeTurn(now)
			a := &Attempt{At: now, StatusCode: 200, DurationMS: 40}
			if takes(at) {
				taken++
			} else {
				refused++
				a.StatusCode, a.DurationMS = refusal, 4
			}
			inFlight = append(inFlight, &outcome{attempt: a, failuresBefore: l.failures})
		}
	}
	return taken, refused
}

func TestRateLimitedReceiverGetsHalfOfWhatItCanTakeAndRefusesFew(t *testing.T) {
	const seconds = 180
	// It takes more refusals to tell a limit behind a 503 from a fault.
	for status, toLearn := range map[int]int{429: 2 * maxWidth, 503: 5 * maxWidth} {
		for _, rate := range []int{2, 20, 200} {
			for kind, takes := range map[string]limiter{
				"by the second": perWindow(rate, time.Second), "by the minute": perWindow(60*rate, time.Minute),
				"in bursts": bucket(float64(rate), float64(rate)), "evenly": bucket(float64(rate), 1),
			} {
				t.Run(fmt.Sprint(status, " past ", rate, " ", kind), func(t *testing.T) {
					taken, refused := simulate(t, seconds*time.Second, status, takes)
					if taken < rate*seconds/2 || refused > toLearn+taken/5 {
						t.Errorf("it took %d of %d, and refused %d", taken, rate*seconds, refused)
					}
				})
			}
		}
	}
}

func TestPacingDoesNotStallAFaultyReceiverOrOutlastALimit(t *testing.T) {
	for oneIn, leastPercent := range map[int]int{20: 90, 5: 10, 2: 10} {
		random := rand.New(rand.NewPCG(1, 2))
		flaky := func(time.Duration) bool { return random.IntN(oneIn) > 0 }
		as500, _ := simulate(t, 3*time.Minute, 500, flaky)
		as503, _ := simulate(t, 3*time.Minute, 503, flaky)
		if as503 < as500*leastPercent/100 {
			t.Errorf("with one fault in %d it took %d if that was a 503, and %d if a 500", oneIn, as503, as500)
		}
	}
	limit := bucket(20, 20)
	lifted := func(at time.Duration) bool { return at > time.Minute || limit(at) }
	if taken, _ := simulate(t, 3*time.Minute, 429, lifted); taken < 60*1000 {
		t.Errorf("it took %d in the two minutes after its limit was lifted", taken)
	}
}
