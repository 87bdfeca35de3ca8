package ledger_test

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// mixedLedger records runs of signatures by two keys and four actors, some of them of one snapshot.
func mixedLedger(t *testing.T, s *Fixture, random *rand.Rand) (entries []ledger.Listed) {
	for range 30 {
		var run []ledger.Signature
		key, actor := fmt.Sprint("key", random.IntN(2)), fmt.Sprint("tok_", random.IntN(4))
		for range 1 + random.IntN(200) {
			digest := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, random.IntN(40_000))))
			run = append(run, ledger.Signature{Project: "void", KeyID: key, Actor: actor, SHA256: digest, Sig: key + digest})
		}
		check(t, s.Ledger.Write(t.Context(), func(*store.Tx) ([]ledger.Request, error) { return []ledger.Request{Unchecked(run)}, nil }))
		for i, signature := range run {
			entries = append(entries, ledger.Listed{Index: s.Ledger.Size() - int64(len(run)-i), Entry: ledger.Entry{Signature: signature}})
		}
	}
	check(t, s.Ledger.Index(t.Context()))
	return entries
}

func TestCountsListsAndReceiptsAgreeWithReadingEveryEntry(t *testing.T) {
	testenv.Exhaustive(t)
	t.Parallel()
	ctx, random := t.Context(), rand.New(rand.NewPCG(24, 1))
	s := New(t, instance.Config{DataDir: t.TempDir()})
	entries := mixedLedger(t, s, random)
	ofKey := slices.DeleteFunc(slices.Clone(entries), func(e ledger.Listed) bool { return e.KeyID != "key0" })
	var rescued int64
	for range 25 {
		kept := Must(s.Ledger.KeptAt(ctx, s.Ledger.Size()-random.Int64N(1000)))
		tree := wire.KeptTree{Size: kept.Size, Root: kept.Root}
		for _, actor := range random.Perm(4)[:random.IntN(3)] {
			tree.Except = append(tree.Except, wire.Exception{Actor: fmt.Sprint("tok_", actor), From: random.Int64N(tree.Size)})
		}
		for range random.IntN(3) {
			tree.Except = append(tree.Except, wire.Exception{SHA256: entries[random.IntN(len(entries))].SHA256})
		}
		l := ledger.New(s.Store, func(*store.Tx, string) (ledger.Keys, error) {
			return ledger.Keys{"key0": {RevokedAt: s.Now(), KeptLater: &tree}}, nil
		})

		standsBy, matches := map[string]int64{}, map[ledger.Match]int64{}
		for _, e := range slices.Backward(entries) {
			if e.KeyID == "key0" && tree.Holds(e.Index, e.Actor, e.SHA256) {
				standsBy[e.Sig] = e.Index
			}
			for _, except := range tree.Except {
				if except.Matches(e.Index, e.Actor, e.SHA256) {
					matches[ledger.Match{Project: "void", KeyID: e.KeyID, Exception: except}] = e.Index
				}
			}
		}
		if got := Must(l.Matches(ctx, tree.Except)); !maps.Equal(got, matches) {
			t.Fatalf("%v matches %v, want %v", tree.Except, got, matches)
		}

		want := ledger.Survey{LastKept: &ledger.Listed{}}
		for _, e := range ofKey {
			switch by, stands := standsBy[e.Sig]; {
			case tree.Holds(e.Index, e.Actor, e.SHA256):
				want.KeptSignatures, want.LastKept = want.KeptSignatures+1, &e
			case stands:
				want.KeptSignatures, want.Rescued = want.KeptSignatures+1, want.Rescued+1
				if receipt := Must(l.Receipt(ctx, "void", e.Sig, tree.Size)); !strings.Contains(receipt, fmt.Sprintf("\nindex %d\n", by)) {
					t.Fatalf("the receipt is not that of entry %d: %s", by, receipt)
				}
			default:
				if want.VoidedSignatures++; want.VoidedSignatures == 1 {
					want.FirstVoided = &e
				}
			}
		}
		got := Must(l.Survey(ctx, "void", []string{"key0"}, tree))
		if got.KeptSignatures != want.KeptSignatures || got.VoidedSignatures != want.VoidedSignatures || got.Rescued != want.Rescued || got.LastKept.Index != want.LastKept.Index ||
			want.VoidedSignatures > 0 && got.FirstVoided.Index != want.FirstVoided.Index || (len(got.AlsoSigned) > 0) != (want.Rescued > 0) {
			t.Fatalf("%+v gives %+v, want %+v", tree, got, want)
		}
		rescued += want.Rescued

		filter := ledger.Filter{KeyID: "key0", Actor: fmt.Sprint("tok_", random.IntN(4))}
		for _, e := range Must(l.Signatures(ctx, acl.Operator, "void", filter, db.Page{Limit: 200})).Items {
			if _, stands := standsBy[e.Sig]; e.Standing.Stands() != stands {
				t.Fatalf("entry %d is listed as %s", e.Index, e.Standing)
			}
		}
	}
	if rescued == 0 {
		t.Error("no signature had one entry that fell and one that stood")
	}
}
