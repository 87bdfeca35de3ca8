package bench

import (
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// BenchmarkSpeed measures what BenchmarkRecording leaves out: memory, the key list and growth.
// Each part is one fixed run, whatever -benchtime says.
func BenchmarkSpeed(b *testing.B) {
	b.Run("peers", besidePeers)
	b.Run("unrecorded", withTheLedgerOff)
	b.Run("tenfold", atTenTimesTheSize)
	b.Run("flood", underAFlood)
}

func besidePeers(b *testing.B) {
	site := bintest.New(b)
	site.Run("init").OK()
	site.Run("rotate").OK()
	r, s, v := newReport(b), startService(b, site), startVault(b)
	r.atMost("idle memory, MB", residentMB(b, s.PID()), 40)

	snapshots := randomSnapshots(1, kib)
	signing, vaultSigning := s.signing(project.Default, snapshots), v.signing(snapshots)
	alternate(b, signing, vaultSigning)
	r.load("sign 1 KiB, voidkeys", signing)
	r.load("sign 1 KiB, Vault", vaultSigning)
	r.atLeast("sign 1 KiB, Vault's p99 ÷ ours", vaultSigning.p99()/signing.p99(), 4)

	batch := randomSnapshots(100, kib) // which takes the most memory
	alternate(b, s.signing(project.Default, batch), v.signing(batch))

	ours := s.listing("/api/keys", 2)
	theirs := nginxListing(b, ours.want)
	alternate(b, ours, theirs)
	r.load("key list, voidkeys", ours)
	r.load("key list, nginx", theirs)
	r.atLeast("key list, nginx's CPU ÷ ours", theirs.cost()/ours.cost(), 0.42)

	r.atMost("peak memory, MB", peakMB(s.PID()), 60)
	r.figure("Vault's peak memory, MB", peakMB(v.PID()))
	r.figure("nginx's peak memory, MB", peakMB(theirs.pid))
}

// withTheLedgerOff compares two servers of which neither records what it signs.
func withTheLedgerOff(b *testing.B) {
	site := newStore(b, "")
	site.Run("project", "create", unrecorded, "--ledger-mode", "off").OK()
	r, snapshots := newReport(b), randomSnapshots(1, kib)
	off, bare := startService(b, site).signing(unrecorded, snapshots), startVault(b).signing(snapshots)
	alternate(b, off, bare)
	r.load("sign 1 KiB, voidkeys with the ledger off", off)
	r.load("sign 1 KiB, Vault", bare)
	r.atLeast("neither recording, Vault's CPU ÷ ours", bare.cost()/off.cost(), 3.5)
}

func atTenTimesTheSize(b *testing.B) {
	// sameCost is what counts as no growth, given the noise between turns.
	const sameCost = 1.1
	store := New(b, instance.Config{DataDir: b.TempDir()})
	store.Advance(-time.Hour) // so that the last key is active when the server starts
	for name, keys := range map[string]int{"hundred": 100, "thousand": 1000} {
		Must(store.Projects.Create(b.Context(), acl.Operator, project.Spec{Name: name}))
		for range keys - 1 {
			store.Advance(time.Second)
			Must(store.Projects.Rotate(b.Context(), acl.Operator, name, project.Now))
		}
	}
	r, s := newReport(b), startService(b, bintest.New(b, "VOIDKEYS_DATA_DIR="+store.Config.DataDir))
	compare := func(usualName string, usual *load, largeName string, large *load, target float64) {
		alternate(b, usual, large)
		r.load(usualName, usual)
		r.load(largeName, large)
		r.atMost("CPU for "+largeName+" ÷ "+usualName, large.cost()/usual.cost(), target)
	}
	signing := func(size, connections int) *load {
		l := s.signing("hundred", randomSnapshots(1, size))
		l.connections = connections
		return l
	}
	compare("16 KiB", signing(16*kib, usualConnections), "160 KiB", signing(160*kib, usualConnections), 10)
	compare("32 connections", signing(kib, usualConnections), "320 connections", signing(kib, 10*usualConnections), sameCost)
	compare("100 keys", s.listing("/api/projects/hundred/keys", 100), "1,000 keys", s.listing("/api/projects/thousand/keys", 1000), 10)
	r.figure("peak memory, MB", peakMB(s.PID()))
}
