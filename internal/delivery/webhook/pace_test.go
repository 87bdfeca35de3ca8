package webhook_test

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func TestReceiverThatOnlySays429GetsHalfOfWhatItCanTakeFromTwoReplicas(t *testing.T) {
	const perSecond, seconds = 20, 3
	Each(t, func(t *testing.T, s *Fixture) {
		s.Freeze()
		producer := start(t, s, storeOnly)
		rec := producer.receiver(200, endpoint.Spec{})
		var mu sync.Mutex
		asked := map[int64]int{}
		rec.answer(func(w http.ResponseWriter, _ request) {
			mu.Lock()
			defer mu.Unlock()
			asked[s.Now().Unix()]++
			if asked[s.Now().Unix()] > perSecond {
				w.WriteHeader(http.StatusTooManyRequests)
			}
		})
		for range 2 * perSecond {
			producer.publish(plain)
		}
		replicas, turn := []*rig{start(t, s), start(t, s)}, 0
		producer.pass(seconds*time.Second, time.Second/perSecond, func() {
			turn++
			replicas[turn%2].publish(plain)
		})
		taken := len(producer.list(queue.Filter{Status: queue.Delivered}))
		if taken <= perSecond*seconds/2 || len(rec.got()) > 2*taken {
			t.Errorf("it took %d of %d requests in %d s", taken, len(rec.got()), seconds)
		}
	})
}

func TestHeldEndpointIsProbedWithTheDeliveriesThatWereTriedLeast(t *testing.T) {
	for name, status := range map[string]int64{"down": 502, "throttled": 429} {
		t.Run(name, func(t *testing.T) {
			Each(t, func(t *testing.T, s *Fixture) {
				s.Freeze()
				r := start(t, s, func(o *queue.Options) { o.RetrySchedule = []time.Duration{time.Second} })
				rec := r.receiver(status, endpoint.Spec{RetryLimit: new(int64(1))})
				r.pass(10*time.Millisecond, time.Millisecond, func() { r.publish(plain) })
				r.pass(12*time.Second, 2*time.Second, func() { r.publish(plain) })
				if failed := r.list(queue.Filter{Status: queue.Failed}); len(failed) > 0 || len(rec.got()) < 6 {
					t.Errorf("%d of 16 failed for good in %d requests", len(failed), len(rec.got()))
				}
			})
		})
	}
}
