package ledger_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv"
	"github.com/voidkeys/voidkeys/internal/testenv/ledgertest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// The ledger grows past a tile of level 1, and its index to three levels.
func TestTransparencyDevAcceptsReceiptsCheckpointsAndTiles(t *testing.T) {
	testenv.Exhaustive(t)
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, random := t.Context(), rand.New(rand.NewPCG(1, 2))
		replicas := []*ledger.Recorder{s.Replica().Ledger, s.Replica().Ledger}
		key := Must(s.Ledger.Info(ctx)).Key
		var all []ledger.Signature
		var proved []ledgertest.Proved
		prove := func(receipt string, want ledger.Signature) ledgertest.Proved {
			t.Helper()
			p, err := ledgertest.Receipt(key, receipt)
			if err != nil || !bytes.Contains(p.Entry, []byte(want.Sig)) {
				t.Fatalf("%v, with the entry %s:\n%s", err, p.Entry, receipt)
			}
			proved = append(proved, p)
			return p
		}
		for i, n := range slices.Concat([]int{1, 1, 2, 247, 1, 255, 1, 256, 513}, slices.Repeat([]int{4000}, 16), []int{254, 300}) {
			batch := made(len(all), len(all)+n)
			receipts := Must(replicas[i%2].CommitWithReceipts(ctx, Unchecked(batch)))
			for _, j := range []int{0, random.IntN(n), n - 1} {
				prove(receipts[j], batch[j])
			}
			all = append(all, batch...)
		}
		log := download(t, s.Ledger)
		size := int64(len(log))
		for range 50 {
			signature := all[random.IntN(len(all))]
			index := prove(Must(s.Ledger.Receipt(ctx, "void", signature.Sig, ledger.Latest)), signature).Index
			for _, at := range []int64{index + 1, index + 1 + random.Int64N(size-index)} {
				if p := prove(Must(s.Ledger.Receipt(ctx, "void", signature.Sig, at)), signature); p.Checkpoint.Size != uint64(at) {
					t.Fatalf("asked for a tree of %d, and got one of %d", at, p.Checkpoint.Size)
				}
			}
			for _, at := range []int64{0, index, size + 1} {
				_, err := s.Ledger.Receipt(ctx, "void", signature.Sig, at)
				Refused(t, err, acl.NotRecorded)
			}
			_, err := s.Ledger.Receipt(ctx, "news", signature.Sig, ledger.Latest)
			Refused(t, err, acl.NotRecorded)
		}
		checkpoints := ledgertest.Checkpoints{Must(ledgertest.Checkpoint(key, Must(s.Ledger.Checkpoint(ctx))))}
		for _, p := range proved {
			checkpoints = append(checkpoints, p.Checkpoint)
		}
		check(t, log.Extends(checkpoints...))

		for _, tile := range []struct{ level, number, width int64 }{{0, 0, 256}, {0, 3, 17}, {0, size / 256, size % 256}, {1, 0, 256}, {1, 1, 1}, {2, 0, 1}} {
			var want []byte
			span := int64(1) << (8 * tile.level)
			for n := tile.number * 256; n < tile.number*256+tile.width; n++ {
				want = append(want, log[n*span:(n+1)*span].Root()...)
			}
			path := ledgertest.TilePath(strconv.FormatInt(tile.level, 10), tile.number, tile.width)
			if got := Must(s.Ledger.Tile(ctx, acl.Caller{}, path)); !bytes.Equal(got, want) {
				t.Errorf("%s is wrong", path)
			}
		}
		if got := Must(verify(t, s.Ledger)); got.Size != size {
			t.Errorf("verified %d entries of %d", got.Size, size)
		}
	})
}

func TestEntriesHaveTheirPublishedForm(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		s.Freeze()
		check(t, s.Ledger.CatchUp(t.Context()))
		list := sha256.Sum256(publishedList(t, s))
		caller, _ := s.Token(acl.Operator, "void", acl.Sign)
		signature, _, err := s.Replica().Signer.SnapshotWithReceipt(t.Context(), caller, "void", snapshot("abc"))
		check(t, err)
		chain, log := Must(s.Store.VerifyAudit(t.Context(), acl.Operator)), download(t, s.Ledger)
		got := regexp.MustCompile(`"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z"`).ReplaceAll(bytes.Join(log[len(log)-3:], []byte("\n")), []byte("T"))
		want := fmt.Sprintf(`{"type":"keys","at":T,"project":"void","sha256":"%x"}`+"\n", list)
		want += fmt.Sprintf(`{"type":"audit","at":T,"seq":%d,"head":"%s"}`+"\n"+`{"type":"snapshot","at":T,"project":"void","keyId":"%s",`+
			`"sha256":"ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad","sig":"%s","actor":"%s"}`,
			chain.Records, chain.Head, signature.KeyID, signature.Sig, caller.ID)
		if string(got) != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	})
}

func TestFirstEntryOfASignatureCounts(t *testing.T) {
	testenv.Exhaustive(t)
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, r, same := t.Context(), s.Replica().Ledger, made(0, 1)
		key := Must(r.Info(ctx)).Key
		check(t, r.Commit(ctx, Unchecked(same[:1])))
		first := Must(ledgertest.Receipt(key, Must(r.Receipt(ctx, "void", same[0].Sig, ledger.Latest)))).Index
		for _, again := range []int{1, 20 * ledger.NodeItems, 1} {
			for batch := range slices.Chunk(slices.Repeat(same, again), 4000) {
				check(t, r.Commit(ctx, Unchecked(batch)))
			}
			size := r.Size()
			check(t, r.Index(ctx))
			if got := Must(ledgertest.Receipt(key, Must(r.Receipt(ctx, "void", same[0].Sig, ledger.Latest)))).Index; got != first || r.Size() != size {
				t.Fatalf("after %d more, the receipt is of entry %d, want %d", again, got, first)
			}
		}
		if nodes := Must(db.Value[int](s.Store.DB().Direct(ctx), `SELECT count(*) FROM ledger_index WHERE prefix < '8'`)); nodes != 2 {
			t.Errorf("one signature has made %d nodes", nodes)
		}
	})
}

func TestOnlyTilesThatExistAreServedAndEntriesNeedReadOfEveryProject(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		check(t, s.Replica().Ledger.Commit(t.Context(), Unchecked(made(0, 300))))
		for _, path := range strings.Fields(`tile/0/001 tile/0/001.p/200 tile/0/002.p/1 tile/1/000.p/2 tile/2/000.p/1 tile/63/000 tile/0/0 tile/00/000
			tile/0/x000/000 tile/0/000.p/0 tile/0/000.p/256 tile/0/000.p/01 tile/data/000 tile/8/0/000 tile/-1/000 tile/0/000/ tile/entries/001
			tile/0/x999/x999/x999/x999/x999/x999/999 0/000`) {
			_, err := s.Ledger.Tile(t.Context(), acl.Operator, path)
			Refused(t, err, acl.TileNotFound)
		}
		reader, _ := s.Token(acl.Operator, "void", acl.Read)
		_, err := s.Ledger.Tile(t.Context(), reader, "tile/entries/000")
		Refused(t, err, acl.WrongProject)
	})
}

func TestSearchAndCountAgreeWithReadingEveryEntry(t *testing.T) {
	testenv.Exhaustive(t)
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, random, r := t.Context(), rand.New(rand.NewPCG(3, 4)), s.Replica().Ledger
		pick := func(values ...string) string { return values[random.IntN(len(values))] }
		for from := 0; from < 1500; from += 100 {
			batch, actor := made(from%1000, from%1000+100), pick("tok_a", "tok_b", "tok_c")
			for i := range batch {
				batch[i].Project, batch[i].KeyID, batch[i].Actor = pick("void", "news"), pick("k1", "k2"), actor
			}
			check(t, r.Commit(ctx, Unchecked(batch)))
			s.Advance(time.Minute)
		}
		all := entries(t, s.Ledger)
		near := func() time.Time {
			return Must(time.Parse(time.RFC3339, all[random.IntN(len(all))].At)).Add(time.Duration(random.IntN(3)-1) * time.Microsecond)
		}
		for range 40 {
			project := pick("void", "news", "*")
			f := ledger.Filter{Actor: pick("", "tok_a", "tok_z"), KeyID: pick("", "k1"), SHA256: pick("", "", strings.ToUpper(all[100].SHA256))}
			if random.IntN(2) == 0 {
				f.Since, f.Until = near(), near()
			}
			var want, got []int64
			for i, e := range slices.Backward(all) {
				at := Must(time.Parse(time.RFC3339, e.At))
				if e.Type == "snapshot" && (project == "*" || e.Project == project) && (f.Actor == "" || e.Actor == f.Actor) &&
					(f.KeyID == "" || e.KeyID == f.KeyID) && (f.SHA256 == "" || strings.EqualFold(e.SHA256, f.SHA256)) &&
					!at.Before(f.Since.Truncate(time.Millisecond)) && (f.Until.IsZero() || !at.After(f.Until)) {
					want = append(want, int64(i))
				}
			}
			for next := new(""); next != nil; {
				page := Must(s.Ledger.Signatures(ctx, acl.Operator, project, f, db.Page{Cursor: *next, Limit: 170}))
				for _, item := range page.Items {
					got = append(got, item.Index)
				}
				next = page.Next
			}
			if !slices.Equal(got, want) {
				t.Fatalf("%s %+v lists %v, want %v", project, f, got, want)
			}
		}
		for _, size := range []int{0, 1, 256, 700, len(all)} {
			count := func(some []ledger.Entry) int64 {
				return int64(len(slices.DeleteFunc(slices.Clone(some), func(e ledger.Entry) bool { return e.Project != "news" || e.KeyID != "k1" })))
			}
			survey, err := s.Ledger.Survey(ctx, "news", []string{"k1", "unused"}, wire.KeptTree{Size: int64(size)})
			within, after := survey.KeptSignatures-survey.Rescued, survey.VoidedSignatures+survey.Rescued
			if err != nil || within != count(all[:size]) || after != count(all[size:]) {
				t.Errorf("at %d: counted %d and %d (%v), want %d and %d", size, within, after, err, count(all[:size]), count(all[size:]))
			}
		}
	})
}

func FuzzParseTree(f *testing.F) {
	const checkpoint = "example.com/log\n7\n47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=\n\n— example.com/log AAAA\n"
	for _, saved := range []string{checkpoint, "c2sp.org/tlog-proof@v1\nextra e30=\nindex 0\n\n" + checkpoint} {
		for _, text := range []string{saved, "\ufeff" + strings.ReplaceAll(saved, "\n", "\r\n"), "\n" + strings.TrimSpace(saved)} {
			if tree, err := ledger.ParseTree([]byte(text)); err != nil || tree.N != 7 {
				f.Fatalf("%q gives %v (%v)", text, tree, err)
			}
			f.Add([]byte(text))
		}
	}
	f.Fuzz(func(t *testing.T, saved []byte) {
		tree, err := ledger.ParseTree(saved)
		if err != nil {
			Refused(t, err, acl.InvalidRequest)
		} else if again, err := ledger.ParseTree(fmt.Appendf(nil, "name\n%d\n%s\n", tree.N, tree.Hash)); err != nil || again != tree || tree.N < 0 {
			t.Fatalf("%v is read back as %v (%v)", tree, again, err)
		}
	})
}
