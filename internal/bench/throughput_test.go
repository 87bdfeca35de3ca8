package bench

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
)

var (
	beside     = flag.String("beside", "", "the absolute path of another voidkeys binary, with which Throughput takes turns")
	turnEvents = flag.Int("events", 8000, "how many events Throughput and Ordered publish in a turn")
)

// score adds up the runs of one set of replicas.
type score struct {
	binary    string
	event     func(tenant string) string
	ordered   bool
	events    int
	wall, cpu time.Duration
}

// run times n events through each replica, from the first publish to the last arrival. Each replica has its own
// producers and endpoint. The CPU time is that of the servers and the database.
func (s *score) run(b *testing.B, databaseURL string, replicas, producers, n int) {
	to, senders := startReceiver(b, 0), startSenders(b, s.binary, databaseURL, replicas)
	everywhere := func(n int) time.Time {
		var all sync.WaitGroup
		for i, sender := range senders {
			all.Go(func() { publishFrom(b, sender.Client, producers, n, func() string { return s.event(fmt.Sprint(i)) }) })
		}
		all.Wait()
		return to.await(b, n*replicas)
	}
	for i, sender := range senders {
		id := sender.addEndpoint(to.url, fmt.Sprint(i))
		if s.ordered {
			sender.Do(http.MethodPatch, inProject+"/endpoints/"+id, `{"ordered":true}`).Want(http.StatusOK)
		}
		defer sender.Stop()
	}
	everywhere(64) // opens the connections
	childrensCPU := func() time.Duration { return familyCPUTime("self") - cpuTime(b, os.Getpid()) }
	cpu, began := childrensCPU(), time.Now()
	s.wall += everywhere(n).Sub(began)
	s.cpu += childrensCPU() - cpu
	s.events += n * replicas
}

func (s *score) report(r *report, name string) (rate float64) {
	rate = float64(s.events) / s.wall.Seconds()
	r.figure(name+", events a second", rate)
	r.figure(name+", CPU µs an event", float64(s.cpu.Microseconds())/float64(s.events))
	return rate
}

// BenchmarkThroughput publishes small events for one endpoint, through one replica. The targets are for -beside with release 0.2.
func BenchmarkThroughput(b *testing.B) {
	b.Run("plain", func(b *testing.B) { throughput(b, event, 1.25) })
	b.Run("snapshot", func(b *testing.B) { throughput(b, snapshotEvent, 1.8) })
}

func throughput(b *testing.B, event func(tenant string) string, targetOnPostgres float64) {
	onEachDatabase(b, func(b *testing.B, newDatabase func() string) {
		ours, theirs := &score{binary: bintest.Binary(b), event: event}, &score{binary: *beside, event: event}
		target := 1.25
		for _, s := range []*score{ours, theirs, theirs, ours} {
			if s.binary == "" {
				continue
			}
			databaseURL := newDatabase()
			if databaseURL != "" {
				target = targetOnPostgres
			}
			s.run(b, databaseURL, 1, producers, *turnEvents)
		}
		r := newReport(b)
		rate := ours.report(r, "this build")
		if theirs.events > 0 {
			r.atLeast("this build ÷ the other", rate/theirs.report(r, "the other"), target)
		}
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
	one := score{binary: bintest.Binary(b), event: event}
	three := one
	one.run(b, distant(), 1, 16, 1000)
	three.run(b, distant(), 3, 16, 1000)
	r := newReport(b)
	single := one.report(r, "one replica")
	r.atLeast("three replicas ÷ one", three.report(r, "three replicas")/single, 2.4)
}
