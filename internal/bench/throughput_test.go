package bench

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
)

// score adds up the runs of one set of replicas.
type score struct {
	events    int
	wall, cpu time.Duration
}

// run times n events through each replica, from the first publish to the last arrival. Each replica
// has its own producers and endpoint. The CPU time is that of everything: producers, senders, database and receiver.
func (s *score) run(b *testing.B, databaseURL string, replicas, producers, n int) {
	to, senders := startReceiver(b, 0), startSenders(b, databaseURL, replicas)
	everywhere := func(n int) time.Time {
		var all sync.WaitGroup
		for i, sender := range senders {
			all.Go(func() { publishFrom(b, sender.Client, producers, n, event(fmt.Sprint(i))) })
		}
		all.Wait()
		return to.await(b, n*replicas)
	}
	for i, sender := range senders {
		sender.addEndpoint(to.url, fmt.Sprint(i))
		defer sender.Stop()
	}
	everywhere(64) // opens the connections
	cpu, began := familyCPUTime("self"), time.Now()
	s.wall += everywhere(n).Sub(began)
	s.cpu += familyCPUTime("self") - cpu
	s.events += n * replicas
}

func (s *score) report(r *report, name string) (rate float64) {
	rate = float64(s.events) / s.wall.Seconds()
	r.figure(name+", events a second", rate)
	r.figure(name+", CPU µs an event", float64(s.cpu.Microseconds())/float64(s.events))
	return rate
}

// BenchmarkThroughput publishes small events for one endpoint, through one replica.
func BenchmarkThroughput(b *testing.B) {
	onEachDatabase(b, func(b *testing.B, newDatabase func() string) {
		var total score
		for range 2 {
			total.run(b, newDatabase(), 1, producers, 8000)
		}
		total.report(newReport(b), "one replica")
	})
}

// BenchmarkReplicas adds 5 ms to each round trip to PostgreSQL, and gives each replica 16 producers.
func BenchmarkReplicas(b *testing.B) {
	server := pgtest.Start(b)
	distant := func() string {
		proxy := pgtest.NewProxy(b, server.URL(b))
		proxy.Delay(5 * time.Millisecond)
		return proxy.URL
	}
	var one, three score
	one.run(b, distant(), 1, 16, 1000)
	three.run(b, distant(), 3, 16, 1000)
	r := newReport(b)
	single := one.report(r, "one replica")
	r.atLeast("three replicas ÷ one", three.report(r, "three replicas")/single, 2.4)
}
