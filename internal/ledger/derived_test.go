package ledger_test

import (
	"slices"
	"testing"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/ledgertest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
)

var derivedDamage = map[string]func(*testing.T, *Fixture){
	"the index's root":     edit("ledger_index", "node", "prefix = ''", flip(0)),
	"an item of the index": edit("ledger_index", "node", "prefix = '3'", flip(520)),
	"a lost node":          run(`DELETE FROM ledger_index WHERE prefix = '5'`),
	"the snapshots' nodes": run(`DELETE FROM ledger_index WHERE prefix >= '8'`),
	"the index's head":     run(`UPDATE ledger_indexed SET size = size + 256`),
	"a summary":            edit("ledger_summaries", "terms", "number = 1 AND level = 0", flip(0)),
	"every summary":        run(`DELETE FROM ledger_summaries`),
}

// wantRightAnswers asks all that the index and the summaries help to answer.
func wantRightAnswers(t *testing.T, l *ledger.Ledger, signatures []ledger.Signature) {
	t.Helper()
	ctx, sigs := t.Context(), []string{made(-1, 0)[0].Sig}
	for i := 0; i < len(signatures); i += 15 {
		sigs = append(sigs, signatures[i].Sig)
	}
	key, receipts := Must(l.Info(ctx)).Key, Must(l.Lookup(ctx, "void", sigs, ledger.Latest))
	if receipts[0] != "" {
		t.Fatal("a signature that was never recorded has a receipt")
	}
	first := Must(ledgertest.Receipt(key, receipts[1])).Index
	for i, receipt := range receipts[1:] {
		if got := Must(ledgertest.Receipt(key, receipt)).Index; got-first != int64(15*i) {
			t.Fatalf("signature %d has the receipt of entry %d", 15*i, got)
		}
	}
	count := Must(l.Survey(ctx, "void", []string{signatures[0].KeyID}, wire.KeptTree{})).VoidedSignatures
	listed := Must(l.Signatures(ctx, acl.Operator, "void", ledger.Filter{SHA256: signatures[600].SHA256}, db.Page{})).Items
	if count != int64(len(signatures)) || len(listed) != 1 {
		t.Fatalf("counted %d, and listed %v", count, listed)
	}
}

func TestServerRepairsTheIndexAndSummariesWithNoWrongAnswerMeanwhile(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		signatures := made(0, 1400)
		fill(t, s, signatures)
		server := s.Replica()
		for name, damage := range derivedDamage {
			check(t, server.Ledger.Index(t.Context()))
			before := server.Ledger.Repairs()
			damage(t, s)
			wantRightAnswers(t, server.Ledger.Ledger, signatures)
			bintest.Eventually(t, "the repair of "+name, func() bool {
				summaries := Must(db.Value[int](s.Store.DB().Direct(t.Context()), `SELECT count(*) FROM ledger_summaries`))
				return server.Ledger.Repairs() > before && summaries == 5
			})
			Must(server.Signer.Snapshot(t.Context(), acl.Operator, "void", snapshot(name)))
			check(t, server.Ledger.Index(t.Context()))
			checker := ledger.New(s.Store, project.PublishedKeys)
			Must(verify(t, checker))
			if checker.Repairs() > 0 {
				t.Errorf("%s: the server left something to mend", name)
			}
		}
	})
}

func TestVerifyAndThePatrolMendWhatNoRequestHasMet(t *testing.T) {
	testenv.Exhaustive(t)
	Each(t, func(t *testing.T, s *Fixture) {
		fill(t, s, made(0, 1400))
		for name, damage := range derivedDamage {
			for finder, find := range map[string]func(*ledger.Ledger){
				"verify": func(l *ledger.Ledger) { Must(verify(t, l)) },
				"patrol": func(l *ledger.Ledger) { check(t, l.Patrol(t.Context(), 16)) },
			} {
				damage(t, s)
				first, second := ledger.New(s.Store, project.PublishedKeys), ledger.New(s.Store, project.PublishedKeys)
				find(first)
				Must(verify(t, second))
				if first.Repairs() == 0 || second.Repairs() > 0 {
					t.Errorf("%s: %s made %d repairs, and left %d", name, finder, first.Repairs(), second.Repairs())
				}
			}
		}
	})
}

func TestIndexThatIsFarBehindRefusesAndNeverSaysNotRecorded(t *testing.T) {
	testenv.Exhaustive(t)
	t.Parallel()
	s, ctx := New(t, instance.Config{DataDir: t.TempDir()}), t.Context()
	signatures := made(0, ledger.MaxUnindexed+1)
	fill(t, s, signatures)
	s.SQL(`DELETE FROM ledger_indexed`)
	_, err := s.Ledger.Receipt(ctx, "void", signatures[5].Sig, ledger.Latest)
	Refused(t, err, acl.Busy, "index")
	check(t, s.Ledger.Index(ctx))
	if slices.Contains(Must(s.Ledger.Lookup(ctx, "void", []string{signatures[5].Sig, signatures[ledger.MaxUnindexed].Sig}, ledger.Latest)), "") {
		t.Error("the index was built without a signature")
	}
}
