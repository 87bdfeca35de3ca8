//go:build unix

package api_test

import (
	"bufio"
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/voidkeys/voidkeys/internal/host/source"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/server/api"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// BenchmarkSign1KiB compares the service with an Echo handler that only signs and logs. They take
// turns, so that other load on the machine meets both alike. The figures are this process's CPU
// time for a request, which includes a client that does one write and one read.
func BenchmarkSign1KiB(b *testing.B) {
	const turn = 200
	log := slog.New(slog.NewJSONHandler(io.Discard, nil))
	s := openStore(b, instance.Config{Log: slog.New(source.LogIDs(log.Handler()))}).serve(b, api.DefaultLimits())
	r := post("/api/sign", s.admin, typeBytes, strings.Repeat("x", kib))
	s.do(b, r).is(200)
	service, bare := repeater(b, listen(b, source.Proxies{}.Handler(s.api.Handler())), r), repeater(b, listen(b, bareSigner(b, log)), r)

	var serviceCPU, bareCPU time.Duration
	for b.Loop() {
		serviceCPU += service(turn)
		bareCPU += bare(turn)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(serviceCPU.Microseconds())/float64(b.N*turn), "service-cpu-µs")
	b.ReportMetric(float64(bareCPU.Microseconds())/float64(b.N*turn), "bare-cpu-µs")
	b.ReportMetric(100*float64(bareCPU)/float64(serviceCPU), "%-of-bare")
}

func bareSigner(b *testing.B, log *slog.Logger) http.Handler {
	_, key, err := ed25519.GenerateKey(nil)
	check(b, err)
	e := echo.New()
	e.POST("/api/sign", func(c echo.Context) error {
		snapshot := wire.NewSnapshot(int(c.Request().ContentLength))
		if _, err := io.ReadFull(c.Request().Body, snapshot.Bytes()); err != nil {
			return err
		}
		sum := sha256.Sum256(snapshot.Bytes())
		log.Info("signed snapshot", "token", "tok", "project", "void", "keyId", "key", "size", len(snapshot.Bytes()), "sha256", hex.EncodeToString(sum[:]))
		return c.JSON(http.StatusOK, wire.SignSnapshot("key", key, snapshot))
	})
	return e
}

// repeater returns a function that sends r n times on one connection, and returns the CPU time used.
func repeater(b *testing.B, to *httptest.Server, r request) func(n int) time.Duration {
	var text bytes.Buffer
	check(b, r.build(b, to.URL).Write(&text))
	conn, err := net.Dial("tcp", to.Listener.Addr().String())
	check(b, err)
	b.Cleanup(func() { _ = conn.Close() })
	replies := bufio.NewReader(conn)
	return func(n int) time.Duration {
		before := cpuTime(b)
		for range n {
			if _, err := conn.Write(text.Bytes()); err != nil {
				b.Fatal(err)
			}
			if got, err := replies.ReadSlice('}'); err != nil || !bytes.Contains(got, []byte(`"sig":`)) {
				b.Fatalf("got %s, %v", got, err)
			}
		}
		return cpuTime(b) - before
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
