package bench

import (
	"os"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/withdrawal"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// BenchmarkWithdrawalPreview previews withdrawals from a key with a million entries.
func BenchmarkWithdrawalPreview(b *testing.B) {
	b.Run("sqlite", func(b *testing.B) { previewWithdrawals(b, "") })
	b.Run("postgres", func(b *testing.B) { previewWithdrawals(b, pgtest.URL(b)) })
}

func previewWithdrawals(b *testing.B, databaseURL string) {
	const entries, batch = 1_000_000, 2000
	const spacing = 100 // between the busy thief's entries, so that every bundle has some
	r := newReport(b)
	f := &filled{Fixture: New(b, instance.Config{DataDir: b.TempDir(), DatabaseURL: databaseURL}), b: b}
	newActor := func() string {
		caller, _ := f.Token(acl.Operator, "void", acl.Sign)
		return caller.ID
	}
	honest, forger, busy := newActor(), newActor(), newActor()
	keyID := Must(f.Projects.Get(b.Context(), acl.Operator, "void")).Ring.Keys[0].ID
	since, recorder := f.Now(), f.Replica().Ledger
	var forgeries []string
	var signatures []ledger.Signature
	for n := range entries {
		s, _ := f.signature(n)
		s.KeyID, s.Actor = keyID, honest
		switch {
		case n%(entries/3) == entries/6:
			s.Actor, forgeries = forger, append(forgeries, s.SHA256)
		case n%spacing == 0:
			s.Actor = busy
		}
		if signatures = append(signatures, s); len(signatures) == batch {
			Must(0, recorder.Commit(b.Context(), Unchecked(signatures)))
			signatures = nil
		}
	}
	for coreShare(b, os.Getpid(), time.Second) > 5 {
		b.Log("waiting for the index and the summaries")
	}

	preview := func(name string, request withdrawal.Request, voided int64) {
		request.DryRun = true
		cpu, began := cpuTime(b, os.Getpid()), time.Now()
		k := Must(f.Backend().Withdrawals().Withdraw(b.Context(), acl.Operator, "void", request)).Keys[0]
		r.atMost(name+", s", time.Since(began).Seconds(), 1)
		r.figure("  its CPU time, s", (cpuTime(b, os.Getpid()) - cpu).Seconds())
		if k.VoidedSignatures != voided || k.KeptSignatures != entries-voided {
			b.Errorf("%s keeps %d and voids %d", name, k.KeptSignatures, k.VoidedSignatures)
		}
	}
	preview("three forgeries, by token", withdrawal.Request{Actor: forger, Since: since}, 3)
	preview("three forgeries, by hash", withdrawal.Request{SHA256: forgeries}, 3)
	preview("a thief all through the ledger", withdrawal.Request{Actor: busy, Since: since}, entries/spacing)
	Must(f.Backend().Withdrawals().Withdraw(b.Context(), acl.Operator, "void", withdrawal.Request{SHA256: forgeries}))
	preview("the same, as a second leak", withdrawal.Request{Actor: busy, Since: since}, entries/spacing+3)
}
