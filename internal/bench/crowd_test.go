package bench

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/host/wait"
)

// addEndpoints makes n endpoints for one tenant, and returns their ids.
func (s sender) addEndpoints(n int, url, tenant string) []string {
	ids := make([]string, n)
	var all sync.WaitGroup
	for first := range 20 {
		all.Go(func() {
			for i := first; i < n; i += 20 {
				ids[i] = s.addEndpoint(url, tenant)
			}
		})
	}
	all.Wait()
	return ids
}

// bystander is another project on a sender, with one healthy endpoint.
type bystander struct {
	sender
	b  *testing.B
	to receiver

	publish, delivery, revocation time.Duration // the worst of each
}

const inOther = "/api/projects/other"

func newBystander(b *testing.B, s sender) *bystander {
	o := &bystander{sender: s, b: b, to: startReceiver(b, 0)}
	s.Post("/api/projects", `{"name":"other"}`).Want(http.StatusCreated)
	s.Post(inOther+"/endpoints", map[string]string{"url": o.to.url, "environment": "development", "tenantId": "t"}).Want(http.StatusCreated)
	return o
}

// try publishes an event and waits for it, then revokes a key over HTTP and a token by command.
func (o *bystander) try() {
	began := time.Now()
	o.Post(inOther+"/events", event("t")).Want(http.StatusAccepted)
	o.publish = max(o.publish, time.Since(began))
	o.delivery = max(o.delivery, o.to.await(o.b, 1).Sub(began))

	tokenID := o.Post("/api/tokens", `{"name":"stolen","scopes":["publish"]}`).Want(http.StatusCreated).Text("id")
	began = time.Now()
	o.site.Run("token", "revoke", tokenID, "--cascade").OK()
	o.revocation = max(o.revocation, time.Since(began))

	time.Sleep(time.Second) // a key cannot be replaced in its first second
	keyID := o.Get(inOther + "/keys").Text("active")
	began = time.Now()
	o.Post(inOther+"/keys/"+keyID+"/revoke", `{"reason":"a drill"}`).Want(http.StatusOK)
	o.revocation = max(o.revocation, time.Since(began))
}

// while keeps trying for as long as deliveries of the default project are pending, or busy says so.
func (o *bystander) while(r *report, busy func() bool) {
	for o.try(); busy() || o.has("status=pending"); {
		o.try()
	}
	r.atMost("another project's publish, worst s", o.publish.Seconds(), 2)
	r.atMost("a revocation, worst s", o.revocation.Seconds(), 2)
	r.atMost("peak memory, MB", peakMB(o.PID()), 200)
}

func (s sender) has(filter string) bool {
	return !strings.Contains(string(s.Get(inProject+"/deliveries?limit=1&"+filter).Want(http.StatusOK).Body), `"items":[]`)
}

// BenchmarkFanOut publishes 64 events at once for 5,000 endpoints. A producer that gets 503 tries again.
func BenchmarkFanOut(b *testing.B) {
	const events, endpoints = 64, 5000
	onEachDatabase(b, func(b *testing.B, newDatabase func() string) {
		r, to, s := newReport(b), startReceiver(b, 0), startSender(b, newDatabase())
		s.addEndpoints(endpoints, to.url, "t")
		other, began := newBystander(b, s), time.Now()
		accepted := make(chan bool, events)
		for i := range events {
			go func() {
				body := fmt.Sprintf(`{"id":"%d",%s`, i, event("t")[1:])
				for b.Context().Err() == nil {
					if reply, _ := s.Try(http.MethodPost, inProject+"/events", body); reply.Status == http.StatusAccepted {
						accepted <- true
						return
					}
					time.Sleep(time.Second)
				}
			}()
		}
		other.while(r, func() bool { return len(accepted) < events })
		r.figure("until all had arrived, s", to.await(b, events*endpoints).Sub(began).Seconds())
		r.figure("another project's delivery, worst s", other.delivery.Seconds())
	})
}

// BenchmarkMassDeletion deletes 100 endpoints that have 1,000 deliveries waiting each. The server is
// stopped for three quarters of the time, which leaves it at most half of one of two cores.
func BenchmarkMassDeletion(b *testing.B) {
	onEachDatabase(b, func(b *testing.B, newDatabase func() string) {
		r, s := newReport(b), startSender(b, newDatabase())
		ids := s.addPaused(b, 100, 1000)
		other, began := newBystander(b, s), time.Now()
		throttling, stop := context.WithCancel(b.Context())
		defer stop()
		go func() {
			for wait.For(throttling, 10*time.Millisecond) {
				_ = syscall.Kill(s.PID(), syscall.SIGSTOP)
				time.Sleep(30 * time.Millisecond)
				_ = syscall.Kill(s.PID(), syscall.SIGCONT)
			}
		}()
		other.while(r, func() bool {
			for _, id := range ids {
				s.Do(http.MethodDelete, inProject+"/endpoints/"+id, nil).Want(http.StatusNoContent)
			}
			ids = nil
			return false
		})
		r.figure("until all were cancelled, s", time.Since(began).Seconds())
	})
}

// addPaused makes paused endpoints, for each of which some events wait.
func (s sender) addPaused(b *testing.B, endpoints, events int) (ids []string) {
	ids = s.addEndpoints(endpoints, startReceiver(b, 0).url, "t")
	for _, id := range ids {
		s.Post(inProject+"/endpoints/"+id+"/pause", `{}`).Want(http.StatusOK)
	}
	publish(b, s.Client, events, event("t"))
	return ids
}

// BenchmarkExpiry starts a server whose retention has passed for every waiting delivery, and takes
// the CPU time of all processes until each has failed and been deleted.
func BenchmarkExpiry(b *testing.B) {
	onEachDatabase(b, func(b *testing.B, newDatabase func() string) {
		r := newReport(b)
		expire := func(deliveries int) float64 {
			s := startSender(b, newDatabase())
			s.addPaused(b, 10, deliveries/10)
			s.Stop()
			server := s.site.Serve("--retention", "1s")
			defer server.Stop()
			cpu := familyCPUTime("self")
			for s.Client = server.Client(adminToken); s.has(""); {
				time.Sleep(200 * time.Millisecond)
			}
			cost := (familyCPUTime("self") - cpu).Seconds()
			r.figure(fmt.Sprint("CPU s for ", deliveries), cost)
			return cost
		}
		few := expire(20_000)
		r.atMost("200,000 ÷ 20,000", expire(200_000)/few, 12)
	})
}

// BenchmarkMassHang has 5,000 endpoints answer once, and never again.
func BenchmarkMassHang(b *testing.B) {
	const endpoints = 5000
	onEachDatabase(b, func(b *testing.B, newDatabase func() string) {
		r, to, s := newReport(b), startReceiver(b, 0), startSender(b, newDatabase())
		s.addEndpoints(endpoints, to.url, "t")
		other := newBystander(b, s)
		publish(b, s.Client, 1, event("t"))
		to.await(b, endpoints)
		to.delay.Store(int64(time.Hour))
		publish(b, s.Client, 4, event("t"))
		// This spans the moments at which the first attempts time out, and the next ones begin.
		for end := time.Now().Add(13 * time.Second); time.Now().Before(end); {
			other.try()
		}
		r.atMost("delay to another project's endpoint, worst s", other.delivery.Seconds(), 2)
		r.figure("peak memory, MB", peakMB(s.PID()))
	})
}

// BenchmarkCrash kills a server that has attempts in flight, and starts another.
func BenchmarkCrash(b *testing.B) {
	onEachDatabase(b, func(b *testing.B, newDatabase func() string) {
		const events = 100
		to, s := startReceiver(b, time.Hour), startSender(b, newDatabase())
		s.addEndpoint(to.url, "t")
		publish(b, s.Client, events, event("t"))
		to.await(b, 2) // all that a new endpoint gets at once
		s.Kill()
		killed := time.Now()
		to.delay.Store(0)
		s.site.Serve()
		newReport(b).atMost("until all had arrived, s", to.await(b, events).Sub(killed).Seconds(), 20)
	})
}
