package bench

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
)

const (
	inProject = "/api/projects/void"
	producers = 64
)

// onEachDatabase runs a benchmark on SQLite, where the URL of a new database is empty, and on
// PostgreSQL with durable commits. Each is one fixed run, whatever -benchtime says.
func onEachDatabase(b *testing.B, run func(b *testing.B, newDatabase func() string)) {
	b.Run("sqlite", func(b *testing.B) {
		run(b, func() string { return "" })
		b.ReportMetric(0, "ns/op")
	})
	b.Run("postgres", func(b *testing.B) {
		server := pgtest.Start(b)
		run(b, func() string { return server.URL(b) })
		b.ReportMetric(0, "ns/op")
	})
}

// sender is a server that may deliver to loopback, and its administrator.
type sender struct {
	*bintest.Process
	*bintest.Client
	site *bintest.Site
}

var adminToken = strings.Repeat("admin", 8)

func startSender(b *testing.B, databaseURL string) sender {
	return startSenders(b, bintest.Binary(b), databaseURL, 1)[0]
}

// startSenders starts replicas of a new store.
func startSenders(b *testing.B, binary, databaseURL string, replicas int) (senders []sender) {
	site := bintest.New(b, "VOIDKEYS_DATABASE_URL="+databaseURL, "VOIDKEYS_ADMIN_TOKEN="+adminToken, "VOIDKEYS_DEV_NETWORKS=127.0.0.0/8").Using(binary)
	site.Run("init").OK()
	for range replicas {
		server := site.Serve()
		senders = append(senders, sender{server.Process, server.Client(adminToken), site})
	}
	return senders
}

// addEndpoint has a tenant's events sent to a URL, and returns the endpoint's id.
func (s sender) addEndpoint(url, tenant string) string {
	return s.Post(inProject+"/endpoints", map[string]string{"url": url, "environment": "development", "tenantId": tenant}).
		Want(http.StatusCreated).Text("id")
}

// event returns an event of 1 KiB.
func event(tenant string) string {
	start := fmt.Sprintf(`{"type":"message.created","tenantId":%q,"data":"`, tenant)
	return start + strings.Repeat("x", 1024-len(start)-2) + `"}`
}

// snapshotEvent returns an event with a snapshot of 1 KiB that no other has.
func snapshotEvent(tenant string) string {
	snapshot := base64.StdEncoding.EncodeToString(randomSnapshots(1, kib)[0])
	return `{"type":"document.signed","tenantId":"` + tenant + `","document":{"snapshotBytes":"` + snapshot + `"}}`
}

// publish sends the same event n times, from producers that each wait for one answer at a time.
func publish(b *testing.B, client *bintest.Client, n int, body string) {
	publishFrom(b, client, producers, n, func() string { return body })
	if b.Failed() {
		b.FailNow()
	}
}

func publishFrom(b *testing.B, client *bintest.Client, producers, n int, body func() string) {
	client.Transport.MaxIdleConnsPerHost = producers
	var sent atomic.Int64
	var all sync.WaitGroup
	for range producers {
		all.Go(func() {
			for sent.Add(1) <= int64(n) {
				if reply, err := client.Try(http.MethodPost, inProject+"/events", body()); err != nil || reply.Status != http.StatusAccepted {
					b.Errorf("publishing: %v %d %s", err, reply.Status, reply.Body)
					return
				}
			}
		})
	}
	all.Wait()
}

// receiver accepts everything, after a delay.
type receiver struct {
	url     string
	delay   *atomic.Int64
	arrived chan time.Time // when each request had been read
}

func startReceiver(b *testing.B, delay time.Duration) receiver {
	arrived, current := make(chan time.Time, 1<<19), new(atomic.Int64)
	current.Store(int64(delay))
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		delay := time.Duration(current.Load())
		arrived <- time.Now()
		if delay > 0 {
			select {
			case <-time.After(delay):
			case <-b.Context().Done():
			}
		}
	}))
	b.Cleanup(server.Close)
	return receiver{server.URL, current, arrived}
}

// await returns the time of the last of the next n arrivals.
func (r receiver) await(b *testing.B, n int) (last time.Time) {
	limit := time.After(bintest.Patience)
	for i := range n {
		select {
		case last = <-r.arrived:
		case <-limit:
			b.Fatalf("%d of %d deliveries arrived", i, n)
		}
	}
	return last
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
