package evidence_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/archive/evidence"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/ledger/proof"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/evidencetest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/testenv/witnesstest"
	"github.com/voidkeys/voidkeys/internal/wire"
)

func parse(text []byte) *evidence.File { return Must(evidence.Parse(bytes.NewReader(text))) }

func signaturesOf(f *evidence.File, name string) []evidence.Signed {
	return Must(f.Find(sha256.Sum256(evidencetest.Snapshot(name))))
}

func lastList(f *evidence.File) evidence.List { return f.Lists[len(f.Lists)-1] }

// vouched reports whether one of some receipts is for a checkpoint that passes a check.
func vouched(f *evidence.File, receipts []evidence.Receipt, check func([]byte) error) bool {
	return slices.ContainsFunc(receipts, func(r evidence.Receipt) bool {
		Must(r.Prove())
		return slices.ContainsFunc(f.CheckpointsOf(r.Tree()), func(c []byte) bool { return check(c) == nil })
	})
}

func wantProved(t *testing.T, f *evidence.File, ledgerKey string, names ...string) {
	t.Helper()
	check := Must(proof.ParseKey(ledgerKey)).Following(f.Handovers()).CheckCheckpoint
	if !vouched(f, lastList(f).Receipts, check) {
		t.Error("the key list is not proved")
	}
	for _, name := range names {
		if found := signaturesOf(f, name); len(found) == 0 || !vouched(f, found[0].Receipts, check) {
			t.Errorf("%s is not proved", name)
		}
	}
}

func wantNothingLost(t *testing.T, before, after *evidence.File) {
	t.Helper()
	begins := func(now, was []evidence.Receipt) bool {
		return len(was) == 0 || len(now) >= len(was) && reflect.DeepEqual(now[:len(was)], was)
	}
	if !reflect.DeepEqual(after.Checkpoints[:len(before.Checkpoints)], before.Checkpoints) {
		t.Error("a checkpoint is lost")
	}
	for i, list := range before.Lists {
		if after.Lists[i].Text != list.Text || !begins(after.Lists[i].Receipts, list.Receipts) {
			t.Errorf("list %d is lost", i)
		}
	}
	now := all(after)
	for _, was := range all(before) {
		if !slices.ContainsFunc(now, func(s evidence.Signed) bool { return s.Signature == was.Signature && begins(s.Receipts, was.Receipts) }) {
			t.Errorf("%s is lost", was.SHA256)
		}
	}
}

func all(f *evidence.File) (signatures []evidence.Signed) {
	for s, err := range f.All() {
		signatures = append(signatures, Must(s, err))
	}
	return signatures
}

func wantUnchanged(t *testing.T, s *evidencetest.Signer, name string, was []byte) {
	t.Helper()
	if !bytes.Equal(s.Read(name), was) {
		t.Errorf("%s was changed", name)
	}
}

func TestUpdateAddsBothKeptTreesAndLosesNothing(t *testing.T) {
	t.Parallel()
	h := evidencetest.NewHistory(t)
	after := parse(h.After)
	wantNothingLost(t, parse(h.Before), after)
	wantProved(t, after, h.PQKey, evidencetest.Kept, evidencetest.KeptLater, evidencetest.Withdrawn, evidencetest.Rotated, evidencetest.Genuine)
	key := Must(wire.ParseKeyList([]byte(lastList(after).Text))).Revoked[0]
	for name, sizes := range map[string][]int64{
		evidencetest.Kept: {key.Kept.Size, key.KeptLater.Size}, evidencetest.KeptLater: {key.KeptLater.Size},
	} {
		for _, size := range sizes {
			if !slices.ContainsFunc(signaturesOf(after, name)[0].Receipts, func(r evidence.Receipt) bool { return r.Size == size }) {
				t.Errorf("%s has no receipt for the tree of %d", name, size)
			}
		}
	}
	h.Gather("after.evidence").Exits(1, "void")
	wantUnchanged(t, h.Signer, "after.evidence", h.After)

	// Signing it again is the cure, and the old signature stays.
	h.Sign(evidencetest.Withdrawn)
	h.Gather("after.evidence", evidencetest.Withdrawn).OK()
	if n := len(signaturesOf(parse(h.Read("after.evidence")), evidencetest.Withdrawn)); n != 2 {
		t.Errorf("the file has %d signatures of the snapshot, want both", n)
	}
}

func TestFolderGivesEachKindOfInputAndNobodyElsesEntries(t *testing.T) {
	t.Parallel()
	s := evidencetest.Start(t)
	Must(0, os.MkdirAll(s.Path("in", ".git"), 0o700))
	s.Write("in/.git/config", []byte("hidden"))
	s.Sign("in/a.json")
	s.Sign("in/b.json")
	Must(0, os.Rename(s.Path("in/b.json.sig"), s.Path("in/b.sig")))
	stranger := s.Sign("stranger.json")
	document := map[string]any{"snapshotBytes": evidencetest.Snapshot("body"), "snapshotSignature": s.Sign("body")}
	s.Write("in/webhook.json", append([]byte("\uFEFF"), Must(json.Marshal(map[string]any{"document": document}))...))
	for range 2 { // The second run finds its own file in the folder.
		s.Gather("in/evidence.txt", "in").OK()
	}
	f := parse(s.Read("in/evidence.txt"))
	wantProved(t, f, s.PQKey, "in/a.json", "in/b.json", "body")
	if f.Len() != 3 || strings.Contains(fmt.Sprint(all(f)), "This is") {
		t.Errorf("the file holds %v", all(f))
	}

	s.Write("in/bare.json", evidencetest.Snapshot("stranger.json"))
	s.Write("in/altered.json", []byte("altered"))
	s.Write("in/altered.json.sig", Must(json.Marshal(stranger)))
	s.Gather("in/evidence.txt", "in", "absent").Exits(1, "bare.json: it has no .sig", "altered.json: it does not match", "absent: ", "3 of 6 failed")
	s.Gather("none.txt", "in/bare.json").Exits(1, "nothing was written")
}

func TestMirrorFindsBareSnapshotsAndNeverPutsBackAnOlderList(t *testing.T) {
	t.Parallel()
	s := evidencetest.Start(t)
	key := s.Sign("a.txt").KeyID
	Must(0, os.Remove(s.Path("a.txt.sig")))
	s.Run("ledger", "export", "old").OK()
	s.Revoke(key)
	s.Run("ledger", "export", "new").OK()
	s.Server.Stop()
	s.Run("evidence", "--ledger", "old", "--out", "e.txt", "a.txt").OK()
	before := parse(s.Read("e.txt"))
	s.Run("evidence", "--ledger", "new", "--out", "e.txt").OK()
	after := s.Read("e.txt")
	wantProved(t, parse(after), s.PQKey, "a.txt")
	wantNothingLost(t, before, parse(after))
	s.Run("evidence", "--ledger", "old", "--out", "e.txt").Exits(1, "has a later one")
	s.Run("evidence", "--ledger", "new", "--out", "e.txt", "--project", "news").Exits(1, "its own file")
	wantUnchanged(t, s, "e.txt", after)
}

func TestRestoreThatLostEntriesCostsTheFileNothing(t *testing.T) {
	t.Parallel()
	s := evidencetest.Start(t)
	pinned := s.PQKey
	key := s.Sign("saved.txt").KeyID
	s.Run("backup", "backup.jsonl").OK()
	s.Sign("lost.txt")
	s.Gather("e.txt", "saved.txt", "lost.txt").OK()
	before := parse(s.Read("e.txt"))
	s.Revoke(key)
	s.Gather("revoked.txt", "saved.txt").OK()
	revoked := s.Read("revoked.txt")

	s.Server.Stop()
	for _, entry := range Must(os.ReadDir(s.Data())) {
		if strings.Contains(entry.Name(), ".db") {
			Must(0, os.Remove(s.Data(entry.Name())))
		}
	}
	s.Run("restore", "backup.jsonl", "--current", "--yes").OK()
	s.Serve()
	s.Gather("e.txt").OK()
	after := parse(s.Read("e.txt"))
	wantNothingLost(t, before, after)
	wantProved(t, after, pinned, "saved.txt", "lost.txt")
	wantProved(t, after, s.PQKey, "saved.txt")
	s.Gather("new.txt", "lost.txt").Exits(1, "lost.txt: unrecorded")

	s.Gather("revoked.txt").Exits(1, "a revocation was lost")
	wantUnchanged(t, s, "revoked.txt", revoked)
}

func TestOtherFilesAndOtherSignersFilesAreLeftAlone(t *testing.T) {
	t.Parallel()
	s := evidencetest.Start(t)
	s.Sign("a.txt")
	good := Must(os.ReadFile(fixture))
	altered := parse(good)
	altered.Lists[0].Text += " "
	for cause, text := range map[string][]byte{
		"is damaged":       rewrite(altered),
		"not a file that":  evidencetest.Snapshot("a.txt"),
		"cut short":        good[:len(good)-100],
		"another signer's": good,
	} {
		s.Write("out", text)
		s.Gather("out", "a.txt").Exits(1, cause, "left as it is")
		wantUnchanged(t, s, "out", text)
	}
	s.Gather(".", "a.txt").Exits(1, "not a regular file")
	s.Run("evidence", "--keys", "keys.json", "--out", "e.txt", "a.txt").Exits(2, "/api/keys")
}

func TestListIsProvedInTheCheckpointOfABusyLedger(t *testing.T) {
	t.Parallel()
	s := evidencetest.Start(t)
	s.Sign("a.txt")
	var broken atomic.Bool
	proxy := httputil.NewSingleHostReverseProxy(Must(url.Parse(s.Server.URL)))
	busy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if broken.Load() && r.Method == http.MethodPost {
			http.NotFound(w, r)
			return
		}
		Must(s.Admin.Try("POST", "/api/projects/void/sign/batch", map[string]any{"snapshots": slices.Repeat([]string{"b25l"}, ledger.MaxLookup)}))
		proxy.ServeHTTP(w, r)
	}))
	defer busy.Close()
	s.KeysURL = busy.URL + "/api/projects/void/keys"
	s.Gather("e.txt", "a.txt").OK()
	first := s.Read("e.txt")
	wantProved(t, parse(first), s.PQKey, "a.txt")
	if size := lastList(parse(first)).Receipts[0].Size; size < 3*ledger.MaxLookup {
		t.Errorf("the tree has only %d entries", size)
	}

	broken.Store(true)
	s.Sign("b.txt")
	s.Gather("e.txt", "b.txt").Exits(1, "404")
	wantUnchanged(t, s, "e.txt", first)
}

func TestManifestsFilesGetTheirCosignatures(t *testing.T) {
	t.Parallel()
	s := evidencetest.Start(t)
	names := []string{"a.txt", "b.txt", "c.txt"}
	for _, name := range names {
		s.Write(name, evidencetest.Snapshot(name))
	}
	s.With("VOIDKEYS_URL="+s.Server.URL, "VOIDKEYS_TOKEN="+s.AdminToken()).Run(append([]string{"sign", "--manifest", "m.jsonl"}, names...)...).OK()
	s.Sign("later.txt")
	s.Gather("e.txt", "--manifest", "m.jsonl").OK()
	s.Sign("last.txt")
	s.Server.Stop()
	witness := witnesstest.Start(t)
	s.Serve("--witness", witness.Flag())
	bintest.Eventually(t, "a cosignature", func() bool { return bytes.Contains(s.Admin.Get("/api/ledger").Body, []byte(witnesstest.Name)) })
	s.Gather("e.txt").OK()
	f := parse(s.Read("e.txt"))
	wantProved(t, f, s.PQKey, names...)
	cosigned := func(checkpoint []byte) error {
		_, err := Must(proof.ParseWitness(witness.Key)).Find(checkpoint)
		return err
	}
	for _, name := range names {
		if !vouched(f, signaturesOf(f, name)[0].Receipts, cosigned) {
			t.Errorf("%s has no cosignature", name)
		}
	}
}
