package delivery

import (
	"flag"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
)

const (
	waves     = 10
	producers = 32
)

var waveSize = flag.Int("wave", 200, "how many events are published around each fault")

// flood publishes waves of events, and calls disturb in the middle of each. Every wave has an endpoint
// of its own, since one whose leases were cut off is idle until they end.
func (c *cluster) flood(disturb func(wave int, s *sink, publishMore func())) (sinks []*sink) {
	for wave := range waves {
		tenant, s := fmt.Sprint("tenant-", wave), newSink(c.t)
		sinks = append(sinks, s)
		c.aim(tenant, s.url)
		var next atomic.Int64
		var running sync.WaitGroup
		c.t.Cleanup(running.Wait)
		publishUpTo := func(last int) {
			for range producers {
				running.Go(func() {
					for n := next.Add(1); n <= int64(last); n = next.Add(1) {
						c.publish(tenant, fmt.Sprint(wave, "-", n), int(n))
					}
				})
			}
		}
		publishUpTo(*waveSize / 2)
		running.Wait()
		next.Store(int64(*waveSize / 2))
		disturb(wave, s, func() { publishUpTo(*waveSize) })
		running.Wait()
	}
	c.finished()
	if failed := c.deliveries("status=failed&limit=1"); len(failed) > 0 {
		c.t.Errorf("%+v", failed)
	}
	return sinks
}

func TestWithoutFaultsEachEventArrivesExactlyOnceAcrossRestarts(t *testing.T) {
	eachCluster(t, func(t *testing.T, c *cluster) {
		sinks := c.flood(func(wave int, s *sink, publishMore func()) {
			if wave%4 != 1 {
				publishMore()
				return
			}
			replica := wave / 4 % len(c.servers)
			s.during(t, publishMore, func() { c.servers[replica].Signal(syscall.SIGTERM) })
			c.servers[replica].OK()
			c.start(replica)
		})
		for wave, s := range sinks {
			if events, requests := s.tally(); events != *waveSize || requests != *waveSize || s.cut > 0 {
				t.Errorf("wave %d: %d events came in %d requests, and %d were cut off", wave, events, requests, s.cut)
			}
		}
	})
}

func TestNoAcceptedEventIsLostToCrashes(t *testing.T) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		c := newCluster(t, "", 1)
		survived(t, c.flood(func(wave int, s *sink, publishMore func()) { c.crash(wave, s, publishMore, 0) }))
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		database := pgtest.Start(t)
		c := newCluster(t, database.URL(t), 2)
		survived(t, c.flood(func(wave int, s *sink, publishMore func()) {
			if wave != waves/2 {
				c.crash(wave, s, publishMore, [][]int{{0, 1}, {0}, {1}}[wave%3]...)
				return
			}
			s.during(t, publishMore, database.Crash)
			database.Recover(t)
		}))
	})
}

// crash kills replicas and starts them again: in odd waves with requests in flight, and in even ones
// wherever the work happens to be.
func (c *cluster) crash(wave int, s *sink, publishMore func(), replicas ...int) {
	kill := func() {
		for _, replica := range replicas {
			c.servers[replica].Kill()
		}
	}
	if wave%2 == 1 {
		s.during(c.t, publishMore, func() {
			kill()
			if len(replicas) == len(c.servers) {
				bintest.Eventually(c.t, "a request to be cut off", s.hasCut)
			}
		})
	} else {
		publishMore()
		bintest.Eventually(c.t, "more deliveries", func() bool { events, _ := s.tally(); return events > *waveSize/2 })
		kill()
	}
	for _, replica := range replicas {
		c.start(replica)
	}
}

// survived times the last wave alone. The lease of an earlier one may be renewed and cut off again.
func survived(t *testing.T, sinks []*sink) {
	var cut, repeats int
	var resumed []time.Duration
	for wave, s := range sinks {
		events, requests := s.tally()
		if events != *waveSize {
			t.Errorf("wave %d: %d of %d events arrived", wave, events, *waveSize)
		}
		cut, repeats, resumed = cut+s.cut, repeats+requests-events, append(resumed, s.longest.Round(time.Second))
	}
	t.Logf("%d requests were cut off, and %d repeated; by wave, the slowest came again after %v", cut, repeats, resumed)
	if last := sinks[waves-1]; last.cut == 0 || last.longest > 45*time.Second {
		t.Error("want the last crash to cut off some requests, and each of them made again within 45 s, even on a busy machine")
	}
}
