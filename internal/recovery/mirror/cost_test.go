package mirror_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/host/wait"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
	"github.com/voidkeys/voidkeys/internal/server/api"
	"github.com/voidkeys/voidkeys/internal/store"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// metered is a server on SQLite whose requests to a mirror in a folder are counted.
type metered struct {
	*Fixture
	b               *testing.B
	server          api.Backend
	keeper          *mirror.Keeper
	requests, bytes atomic.Int64
	signed          int
}

// newMetered has some hundreds of audit records and as many of signatures.
func newMetered(b *testing.B, hundreds int) *metered {
	m := &metered{Fixture: New(b, instance.Config{DataDir: b.TempDir()}), b: b}
	m.server = m.Replica()
	for range hundreds {
		Must(0, m.Store.Change(b.Context(), acl.Operator, func(c *store.Change) error {
			for range 100 {
				c.Record("void", "endpoint.updated", "an endpoint", store.Detail{"url": "https://example.com/hook"})
			}
			return nil
		}))
		m.sign(100)
	}
	place := Must(mirror.Open(b.Context(), b.TempDir())).Watched(func(_ bool, _ string, size int) error {
		m.requests.Add(1)
		m.bytes.Add(int64(size))
		return nil
	})
	m.keeper = mirror.NewKeeper(place, m.server.Store, m.server.Ledger.Ledger, m.server.View)
	Must(m.keeper.Pass(b.Context()))
	return m
}

func (m *metered) sign(count int) {
	signatures := make([]ledger.Signature, count)
	for i := range signatures {
		m.signed++
		signatures[i] = ledger.Signature{Project: "void", KeyID: "k", SHA256: strings.Repeat("0", 64), Sig: sigOf(m.signed), Actor: "tok_test"}
	}
	Must(0, m.server.Ledger.Commit(m.b.Context(), Unchecked(signatures)))
}

func (m *metered) count(work func()) float64 {
	before := m.requests.Load()
	work()
	return float64(m.requests.Load() - before)
}

// BenchmarkOneChange averages over one bundle's worth of changes, since the last bundle is written with each.
func BenchmarkOneChange(b *testing.B) {
	const changes = 256
	for _, size := range []struct {
		name     string
		hundreds int
	}{{"100 records and signatures", 1}, {"10,000 of each", 100}} {
		b.Run(size.name, func(b *testing.B) {
			m := newMetered(b, size.hundreds)
			m.requests.Store(0)
			m.bytes.Store(0)
			var took time.Duration
			for range changes {
				m.Token(acl.Operator, "void", acl.Read)
				Must(0, m.server.Ledger.CatchUp(b.Context()))
				began := time.Now()
				Must(m.keeper.Pass(b.Context()))
				took += time.Since(began)
			}
			b.ReportMetric(float64(took.Nanoseconds())/changes, "ns/op")
			b.ReportMetric(float64(m.requests.Load())/changes, "requests/op")
			b.ReportMetric(float64(m.bytes.Load())/changes, "written-B/op")
		})
	}
}

// BenchmarkRequestsAnHour scales up a few busy seconds, and one idle pass and patrol.
func BenchmarkRequestsAnHour(b *testing.B) {
	const busyFor = 5 * time.Second
	m, ctx := newMetered(b, 5), b.Context()
	pass := m.count(func() { Must(m.keeper.IdlePass(ctx)) })
	patrol := m.count(func() { Must(0, m.keeper.Mend(ctx, atOnce)) })
	b.ReportMetric(pass*float64(time.Hour/mirror.PassEvery)+patrol*float64(time.Hour/mirror.LeastRest), "idle-requests/h")

	defer m.keeper.Start()()
	wait.For(ctx, 2*time.Second) // for the first patrol
	busy := m.count(func() {
		for began := time.Now(); time.Since(began) < busyFor; wait.For(ctx, 50*time.Millisecond) {
			m.sign(1)
		}
	})
	b.ReportMetric(busy*float64(time.Hour/busyFor), "busy-requests/h")
	b.ReportMetric(0, "ns/op")
}
