package webhook_test

import (
	"bytes"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// pass lets simulated time go by in steps, and after each waits until nothing more can be sent.
func (r *rig) pass(total, step time.Duration, each func()) {
	r.t.Helper()
	for range total / step {
		each()
		r.idle()
		r.Advance(step)
	}
	r.idle()
}

func (r *rig) idle() {
	r.t.Helper()
	bintest.Eventually(r.t, "the queue to rest", func() bool {
		return Must(db.Value[int](r.Store.DB().Direct(r.t.Context()), `
			SELECT count(*) FROM outbox JOIN lanes USING (endpoint_id) JOIN endpoints ON id = endpoint_id
			WHERE leased OR (due_at <= $1 AND held_until <= $1 AND next_turn <= $1 * 1000 AND status = 'active')`, r.Now().UnixMilli())) == 0
	})
}

// drain lets time pass until no delivery is pending, and returns how long that took.
func (r *rig) drain(step time.Duration) (took time.Duration) {
	r.t.Helper()
	for r.idle(); len(r.list(queue.Filter{Status: queue.Pending})) > 0; r.idle() {
		r.Advance(step)
		took += step
	}
	return took
}

func TestReceiverThatIsDownForFiveMinutesGetsEverythingAfterwards(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		s.Freeze()
		r := start(t, s)
		rec := r.receiver(502, endpoint.Spec{})
		r.pass(5*time.Minute, 3*time.Second, func() { r.publish(plain) })
		e := r.endpoint(rec)
		if tried := len(rec.got()); e.Status != endpoint.Active || tried > 20 || e.Health.Waiting != 100 {
			t.Fatalf("after %d requests: %+v", tried, e)
		}
		rec.status.Store(200)
		r.drain(30 * time.Second)
		r.await(100, queue.Delivered)
	})
}

func TestReceiverThatStaysDownIsTriedAtGrowingWaitsAndThenPaused(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		s.Freeze()
		r := start(t, s)
		rec := r.receiver(0, endpoint.Spec{}) // it hangs up
		var holds []time.Duration
		for range queue.PauseAfter - 1 {
			r.publish(plain)
			r.idle()
			if until := r.endpoint(rec).Health.HeldUntil; !until.IsZero() {
				holds = append(holds, until.Sub(s.Now()).Round(time.Second))
				s.Advance(until.Sub(s.Now()) + time.Millisecond)
			}
			if r.endpoint(rec).Status != endpoint.Active {
				break
			}
		}
		for i, seconds := range []int{1, 2, 4, 8, 16, 30, 30} {
			if holds[i] != time.Duration(seconds)*time.Second {
				t.Fatalf("held for %v", holds)
			}
		}
		r.publish(plain)
		r.awaitPause(rec)
		if n := len(rec.got()); n != queue.PauseAfter {
			t.Errorf("paused after %d requests", n)
		}
	})
}

func TestRateLimitedReceiverGetsAllOfABurst(t *testing.T) {
	for name, retryAfter := range map[string]string{"that says when": "10", "that does not": ""} {
		t.Run(name, func(t *testing.T) {
			Each(t, func(t *testing.T, s *Fixture) {
				s.Freeze()
				producer := start(t, s, storeOnly)
				rec := producer.receiver(200, endpoint.Spec{})
				var mu sync.Mutex
				taken := map[time.Time]int{}
				rec.answer(func(w http.ResponseWriter, _ request) {
					mu.Lock()
					defer mu.Unlock()
					window := s.Now().Truncate(10 * time.Second)
					taken[window]++
					if taken[window] > 10 {
						w.Header().Set("Retry-After", retryAfter)
						w.WriteHeader(http.StatusTooManyRequests)
					}
				})
				for range 80 {
					producer.publish(plain)
				}
				r := start(t, s)
				r.drain(10 * time.Second)
				r.await(80, queue.Delivered)
				if len(rec.got()) > 2*80 {
					t.Errorf("80 events took %d requests", len(rec.got()))
				}
			})
		})
	}
}

func TestRetryAfterHoldsForAtMostAnHourAndOnlyPostpones(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		s.Freeze()
		r := start(t, s)
		for _, c := range []struct {
			status     int
			retryAfter string
			hold       time.Duration
		}{
			{429, "5", 5 * time.Second}, {429, "soon", time.Second / 2}, {503, "99999999999999999999", time.Hour},
			{503, "Thu, 01 Jan 2026 00:02:00 GMT", 2 * time.Minute}, {503, "", 0}, {500, "60", 0},
		} {
			rec := r.receiver(200, endpoint.Spec{})
			rec.answer(func(w http.ResponseWriter, _ request) {
				w.Header().Set("Date", "Thu, 01 Jan 2026 00:00:00 GMT")
				w.Header().Set("Retry-After", c.retryAfter)
				w.WriteHeader(c.status)
			})
			d := r.attempted(r.only(Must(r.SendTest(t.Context(), acl.Operator, "void", rec.ID))), 1)
			at := d.Attempts[0].At
			if held := max(r.endpoint(rec).Health.HeldUntil.Sub(at), 0); held != c.hold || d.NextAttemptAt.Sub(at) < max(c.hold, 30*time.Second) {
				t.Errorf("%+v: held for %s, and due at %s", c, held, d.NextAttemptAt)
			}
			Must(r.Retry(t.Context(), acl.Operator, "void", d.ID, false))
			r.attempted(d.ID, 2)
		}
	})
}

func TestEventsThatAreAlwaysRefusedHoldUpNoOthers(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		s.Freeze()
		r := start(t, s)
		rec := r.receiver(200, endpoint.Spec{})
		rec.answer(func(w http.ResponseWriter, got request) {
			if bytes.Contains(got.body, []byte("poison")) {
				w.WriteHeader(http.StatusInternalServerError)
			}
		})
		for range 8 {
			r.publish(`{"type":"poison"}`)
			r.idle()
		}
		s.Advance(time.Millisecond)
		r.publish(plain)
		r.pass(2*time.Second, time.Second, func() {})
		r.await(1, queue.Delivered)
		// Those that were held back have their first attempt, and then the receiver accepts another event.
		r.pass(8*time.Second, time.Second, func() {})
		r.publish(plain)
		r.pass(8*time.Second, time.Second, func() {})
		r.await(2, queue.Delivered)
		// Each has all its retries, and through them all the endpoint is neither held nor paused.
		for range 6 {
			s.Advance(3 * time.Hour)
			r.idle()
			if e := r.endpoint(rec); e.Status != endpoint.Active || e.Health.HeldUntil.Sub(s.Now()) > time.Second {
				t.Fatalf("%+v", e)
			}
			s.Advance(time.Second)
			r.attempted(r.only(r.publish(plain)), 1)
			r.idle()
		}
		r.await(8, queue.Failed)
	})
}

func TestAttemptsInFlightTogetherCountAsOneFailure(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		rec := r.receiver(200, noRetries)
		const together = 30
		for range together { // which widens its lane
			r.publish(plain)
		}
		r.await(together, queue.Delivered)
		var arrived sync.WaitGroup
		arrived.Add(together)
		rec.answer(func(w http.ResponseWriter, _ request) {
			arrived.Done()
			arrived.Wait()
			w.WriteHeader(http.StatusBadGateway)
		})
		for range together {
			r.publish(plain)
		}
		r.await(together, queue.Failed)
		r.staysActive(rec, 1)
	})
}

func TestOutageBehindAShortRetryAfterPausesNothingInFiveMinutes(t *testing.T) {
	t.Parallel()
	s := New(t, instance.Config{DataDir: t.TempDir()})
	s.Freeze()
	r := start(t, s)
	rec := r.receiver(200, endpoint.Spec{})
	rec.answer(func(w http.ResponseWriter, _ request) {
		w.Header().Set("Retry-After", "5")
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	r.pass(5*time.Minute, 5*time.Second, func() { r.publish(plain) })
	// The first failure counts, and then one in each half minute.
	if e := r.endpoint(rec); e.Status != endpoint.Active || e.Health.ConsecutiveFailures != 11 {
		t.Errorf("%s, with %+v", e.Status, e.Health)
	}
}
