package bench

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// BenchmarkReplay backfills a new endpoint with 100,000 events and then sends them all again, while it times live events to the same endpoint.
func BenchmarkReplay(b *testing.B) {
	const events = 100_000
	onEachDatabase(b, func(b *testing.B, newDatabase func() string) {
		to, s := startReceiver(b, 0), startSender(b, newDatabase())
		publish(b, s.Client, events, event("t"))
		id := s.addEndpoint(to.url, "t")
		for _, kind := range []string{"missed", "delivered"} {
			began := time.Now()
			s.site.Run("endpoint", "replay", id, "--since", "1d", "--include", kind, "--url", s.URL, "--token-file", tokenFile(b)).OK()
			b.ReportMetric(time.Since(began).Seconds(), kind+"-queued-s")
			b.ReportMetric(milliseconds(timeLiveEvent(s)), kind+"-live-ms")
			b.ReportMetric(float64(events-len(to.arrived)), kind+"-overtaken")
			for range events / 1000 {
				to.await(b, 1000)
			}
			b.ReportMetric(time.Since(began).Seconds(), kind+"-sent-s")
		}
		began := time.Now()
		s.Get(inProject + "/event-types").Want(http.StatusOK)
		b.ReportMetric(milliseconds(time.Since(began)), "types-ms")
		b.ReportMetric(peakMB(s.PID()), "peak-MB")
	})
}

// timeLiveEvent returns how long it takes until a new event is recorded as delivered.
func timeLiveEvent(s sender) time.Duration {
	began := time.Now()
	id := s.Post(inProject+"/events", event("t")).Want(http.StatusAccepted).Text("id")
	for !strings.Contains(string(s.Get(inProject+"/events/"+id).Want(http.StatusOK).Body), `"status":"delivered"`) {
		time.Sleep(time.Millisecond)
	}
	return time.Since(began)
}

func tokenFile(b *testing.B) string {
	path := filepath.Join(b.TempDir(), "token")
	if err := os.WriteFile(path, []byte(adminToken), 0o600); err != nil {
		b.Fatal(err)
	}
	return path
}
