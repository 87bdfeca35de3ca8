package webhook_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// mortal is a replica that can be killed.
type mortal struct {
	*rig
	kill func()
}

// startMortal starts a replica whose clock is behind. A kill takes its database away, so its attempts are never recorded.
func startMortal(t *testing.T, s *Fixture, behind time.Duration) mortal {
	config := s.Config
	config.Now = func() time.Time { return s.Now().Add(-behind) }
	in := Must(instance.Open(t.Context(), config))
	replica, stop, err := in.Start(t.Context(), runOptions(func(o *queue.Options) {
		o.RetrySchedule = []time.Duration{time.Second, time.Second, time.Second, time.Second, 24 * time.Hour}
	}))
	Must(0, err)
	var end sync.Once
	t.Cleanup(func() {
		end.Do(func() {
			stop()
			_ = in.Close()
		})
	})
	kill := func() {
		end.Do(func() {
			_ = in.Store.DB().Close()
			go stop() // it goes on trying to record for a while
		})
	}
	return mortal{&rig{Fixture: s, Webhooks: replica.Webhooks, replica: replica, t: t}, kill}
}

// newsdesk is a receiver that fails the test if it is sent a version before it has accepted the one before.
type newsdesk struct {
	t *testing.T

	mu       sync.Mutex
	accepted map[string]int    // how many versions, by key
	faults   map[edition][]int // the statuses to answer first; 0 hangs up
	stuck    string            // the key that it refuses
	stall    chan struct{}     // replies wait for this, unless it is nil
	stalled  int
}

func (n *newsdesk) with(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
}

func (n *newsdesk) judge(s edition) (status int, stall chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if s.Version > n.accepted[s.Key] {
		n.t.Errorf("%+v came when %d versions had been accepted", s, n.accepted[s.Key])
	}
	s.Sequence = 0
	switch faults := n.faults[s]; {
	case n.stall != nil:
		n.stalled++
		return http.StatusBadGateway, n.stall
	case s.Key == n.stuck:
		return http.StatusInternalServerError, nil
	case len(faults) > 0:
		n.faults[s] = faults[1:]
		return faults[0], nil
	}
	n.accepted[s.Key] = max(n.accepted[s.Key], s.Version+1)
	return http.StatusOK, nil
}

func (n *newsdesk) serve(w http.ResponseWriter, got request) {
	status, stall := n.judge(editionIn(got))
	if stall != nil {
		select {
		case <-stall:
		case <-n.t.Context().Done():
		}
	}
	if status == 0 {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Retry-After", "2") // which holds the endpoint after a 429 or a 503
	w.WriteHeader(status)
}

func TestNoKeyIsFirstDeliveredOutOfOrderThroughKillsFailuresHoldsAndPauses(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		const rounds, perRound, keys = 6, 20, 12
		random := rand.New(rand.NewPCG(29, 0))
		s.Freeze()
		s.Advance(time.Minute)
		replicas := make([]mortal, 3)
		revive := func(i int) { replicas[i] = startMortal(t, s, time.Duration(i)*time.Second) }
		for i := range replicas {
			revive(i)
		}
		anyReplica := func() mortal { return replicas[random.IntN(len(replicas))] }
		desk := &newsdesk{t: t, accepted: map[string]int{}, faults: map[edition][]int{}, stuck: "stuck"}
		rec := anyReplica().receiver(200, endpoint.Spec{Ordered: new(true), RetryLimit: new(int64(endpoint.MaxRetryLimit))})
		rec.answer(desk.serve)
		passUntil := func(what string, done func() bool) {
			bintest.Eventually(t, what, func() bool {
				if t.Failed() {
					t.FailNow()
				}
				s.Advance(time.Second)
				return done()
			})
		}

		published := map[string]int{}
		publish := func(key string) queue.Receipt {
			next := edition{Key: key, Version: published[key]}
			published[key]++
			if random.IntN(8) == 0 {
				desk.with(func() { desk.faults[next] = []int{[]int{0, 400, 429, 500, 503}[random.IntN(5)]} })
			}
			return anyReplica().publish(storyEvent(key, next.Version))
		}
		stuck := anyReplica().only(publish("stuck"))
		for round := range rounds {
			pause, kill := round%3 == 1, round%3 == 2
			if pause {
				Must(anyReplica().Pause(t.Context(), acl.Operator, "void", rec.ID, ""))
			}
			if kill {
				desk.with(func() { desk.stall, desk.stalled = make(chan struct{}), 0 })
			}
			for range perRound {
				publish(fmt.Sprint("story ", random.IntN(keys)))
			}
			publish("stuck")
			if pause {
				Must(anyReplica().Resume(t.Context(), acl.Operator, "void", rec.ID))
			}
			if kill {
				passUntil("an attempt in flight", func() (inFlight bool) {
					desk.with(func() { inFlight = desk.stalled > 0 })
					return inFlight
				})
				for i := range replicas { // so that the one which has it is among them
					replicas[i].kill()
					revive(i)
				}
				desk.with(func() { close(desk.stall); desk.stall = nil })
				s.Advance(15 * time.Second) // most of a lease
			}
			s.Advance(3 * time.Second)
		}

		r := anyReplica()
		passUntil("all but the stuck key", func() bool { return len(r.list(queue.Filter{Status: queue.Delivered})) == rounds*perRound })
		for _, d := range r.await(1+rounds, queue.Pending) {
			if d.ID != stuck && (d.WaitsFor != stuck || len(d.Attempts) > 0) {
				t.Errorf("%+v", d)
			}
		}
		desk.with(func() { desk.stuck = "" })
		passUntil("the stuck key", func() bool {
			if Must(r.Delivery(t.Context(), acl.Operator, "void", stuck)).Status == queue.Pending {
				Must(r.Retry(t.Context(), acl.Operator, "void", stuck, false))
			}
			return len(r.list(queue.Filter{Status: queue.Delivered})) == rounds*perRound+1+rounds
		})
	})
}
