package bench

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
)

// BenchmarkRecording measures signing with the default settings, under which each signature is committed
// before it is given. Each part is one fixed run, whatever -benchtime says.
func BenchmarkRecording(b *testing.B) {
	b.Run("vault-1KiB", besideVaultRecording)
	b.Run("vault-16KiB", func(b *testing.B) { besideBareVault(b, "16 KiB", 1, 16*kib, 4) })
	b.Run("vault-batch", func(b *testing.B) { besideBareVault(b, "a batch of 100", 100, kib, 1.5) })
	b.Run("postgres-32", func(b *testing.B) { besideBaseline(b, pgtest.Start(b).URL, usualConnections) })
	b.Run("postgres-1", func(b *testing.B) { besideBaseline(b, pgtest.Start(b).URL, 1) })
	b.Run("sqlite-1", func(b *testing.B) { besideBaseline(b, func(testing.TB) string { return "" }, 1) })
	b.Run("replicas", threeReplicasBesideOne)
	b.Run("lookup-sqlite", func(b *testing.B) { lookupsBesideFetches(b, "") })
	b.Run("lookup-postgres", func(b *testing.B) { lookupsBesideFetches(b, pgtest.Start(b).URL(b)) })
}

// newStore makes a site with a store, which is in SQLite if the URL is empty.
func newStore(b *testing.B, databaseURL string) *bintest.Site {
	site := bintest.New(b, "VOIDKEYS_DATABASE_URL="+databaseURL)
	site.Run("init").OK()
	return site
}

func besideVaultRecording(b *testing.B) {
	r, snapshots := newReport(b), randomSnapshots(1, kib)
	ours := startService(b, newStore(b, "")).signing(project.Default, snapshots)
	audited := startVault(b).withAuditDevice().signing(snapshots)
	bare := startVault(b).signing(snapshots)
	alternate(b, ours, audited, bare)
	r.load("1 KiB, voidkeys", ours)
	r.load("1 KiB, Vault with a file audit device", audited)
	r.load("1 KiB, Vault with none", bare)
	r.atLeast("CPU of Vault with a file audit device ÷ ours", audited.cost()/ours.cost(), 4)
	r.atLeast("CPU of Vault with none ÷ ours", bare.cost()/ours.cost(), 2.4)
	r.atLeast("our rate ÷ that of Vault with a file audit device", ours.perSecond()/audited.perSecond(), 2.8)
}

func besideBareVault(b *testing.B, work string, count, size int, target float64) {
	r, snapshots := newReport(b), randomSnapshots(count, size)
	ours := startService(b, newStore(b, "")).signing(project.Default, snapshots)
	bare := startVault(b).signing(snapshots)
	alternate(b, ours, bare)
	r.load(work+", voidkeys", ours)
	r.load(work+", Vault with no audit device", bare)
	r.atLeast(work+", Vault's CPU ÷ ours", bare.cost()/ours.cost(), target)
}

func besideBaseline(b *testing.B, newDatabase func(testing.TB) string, connections int) {
	r, snapshots := newReport(b), randomSnapshots(1, kib)
	ours := startService(b, newStore(b, newDatabase(b))).signing(project.Default, snapshots)
	theirs := baselineSigning(b, newDatabase(b), snapshots[0])
	ours.connections, theirs.connections = connections, connections
	alternate(b, ours, theirs)
	r.load("1 KiB, voidkeys", ours)
	r.load("1 KiB, the baseline", theirs)
	r.atLeast("our rate ÷ the baseline's", ours.perSecond()/theirs.perSecond(), 0.7)
}

// baselineSigning starts the program in ./baseline, and returns a load that has it sign.
func baselineSigning(b *testing.B, databaseURL string, snapshot []byte) *load {
	program, address := bintest.Build(b, filepath.Join("internal", "bench", "baseline")), freeAddress()
	baseline := bintest.New(b).Exec(program, "-listen", address, "-database-url", databaseURL)
	client := bintest.NewClient(b, "http://"+address, "")
	baseline.Await("the baseline to answer", func() bool {
		_, err := client.Try(http.MethodGet, "/api/keys", nil)
		return err == nil
	})
	return singleSigning(baseline.PID(), client, "/sign", client.Keys(), snapshot)
}

// threeReplicasBesideOne adds 5 ms to each round trip to PostgreSQL, and gives each replica 32 clients.
func threeReplicasBesideOne(b *testing.B) {
	r, postgres := newReport(b), pgtest.Start(b)
	signingOn := func(replicas int) *load {
		url := postgres.URL(b)
		proxy := pgtest.NewProxy(b, url)
		proxy.Delay(5 * time.Millisecond)
		distant := newStore(b, url).With("VOIDKEYS_DATABASE_URL=" + proxy.URL)
		l := startService(b, distant).signing(project.Default, randomSnapshots(1, kib))
		for range replicas - 1 {
			l.addresses = append(l.addresses, strings.TrimPrefix(startService(b, distant).URL, "http://"))
		}
		l.connections = replicas * usualConnections
		return l
	}
	one, three := signingOn(1), signingOn(3)
	alternate(b, one, three)
	r.figure("one replica, requests a second", one.perSecond())
	r.figure("one replica, p99 in ms", one.p99())
	r.figure("three replicas, requests a second", three.perSecond())
	r.figure("three replicas, p99 in ms", three.p99())
	r.atLeast("three replicas ÷ one", three.perSecond()/one.perSecond(), 1)
}
