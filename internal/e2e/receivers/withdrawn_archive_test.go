package receivers

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/receivertest"
)

// writeLeakMirror writes the leak as tiles, in the folder "mirror".
func writeLeakMirror(t *testing.T, site *bintest.Site) {
	t.Helper()
	var bundle, hashes []byte
	for _, entry := range leak.entries {
		hash := tlog.RecordHash(entry)
		bundle = append(binary.BigEndian.AppendUint16(bundle, uint16(len(entry))), entry...)
		hashes = append(hashes, hash[:]...)
	}
	err := os.CopyFS(site.Path("mirror"), fstest.MapFS{
		"checkpoint": {Data: []byte(signCheckpoint(ledgerName, leak.tree(leakSize), ledgerSigner))},
		fmt.Sprint("tile/entries/000.p/", leakSize): {Data: bundle},
		fmt.Sprint("tile/0/000.p/", leakSize):       {Data: hashes},
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestMirrorGivesAnEntryThatStands(t *testing.T) {
	t.Parallel()
	site := bintest.New(t)
	writeLeakMirror(t, site)
	for _, c := range withdrawalCases() {
		if c.list != afterWithdrawal && !strings.HasPrefix(c.name, "no kept") {
			continue
		}
		call := snapshotCall(receivertest.Options{SavedList: c.list}, contentAt(c.entry), "")
		cause := strings.Replace(c.online, notKept, "does not keep this signature", 1)
		expectCause(t, c.name, runVerify(site, call, "--ledger", "mirror"), codeFor(cause, "revoked_key"), cause)
	}
}

// lookUpLeak answers lookups, and fails a request for a single receipt.
func lookUpLeak(w http.ResponseWriter, r *http.Request) {
	var asked struct {
		Sigs []string `json:"sigs"`
		Size int64    `json:"size"`
	}
	if json.UnmarshalRead(r.Body, &asked) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	receipts := make([]any, len(asked.Sigs))
	for i, sig := range asked.Sigs {
		if receipt := leakReceipt(sig, asked.Size); receipt != "" {
			receipts[i] = receipt
		}
	}
	reply(http.StatusOK, string(encode(object{"receipts": receipts})))(w, r)
}

func TestManifestLosesOnlyWhatWasWithdrawn(t *testing.T) {
	t.Parallel()
	site, s := bintest.New(t), startSender(t)
	s.publish(afterWithdrawal)
	s.answer(lookUpLeak)
	server, _, _ := strings.Cut(s.KeysURL, "/api/")
	writeLeakMirror(t, site)
	site.Write("keys", []byte(afterWithdrawal))

	var lines []byte
	held := map[int64]int64{beforeLeak: cleanSize, firstForgery: laterSize, sharedByThief: laterSize, copied: leakSize}
	for index := range int64(leakSize) {
		name, content := fmt.Sprint("article-", index), contentAt(index)
		site.Write(name, content)
		line := object{
			"path": name, "size": len(content),
			"sha256": fmt.Sprintf("%x", sha256.Sum256(content)), "signature": revoked.signSnapshot(content),
		}
		if size := held[index]; size > 0 {
			line["receipt"] = leak.receipt(index, size)
		}
		lines = fmt.Appendf(lines, "%s\n", encode(line))
	}
	site.Write("manifest", lines)

	verify := func(flags ...string) {
		t.Helper()
		command := site.Run(append([]string{"verify", "--unsealed", "--manifest", "manifest"}, flags...)...)
		out := command.Stdout()
		for _, index := range []int{firstForgery, wrongArticle, secondForgery, afterRevocation} {
			if !strings.Contains(out, fmt.Sprint("article-", index)) {
				t.Errorf("%v: article %d is not refused", flags, index)
			}
		}
		if command.ExitCode() != 1 || !strings.Contains(out, "verified: 6 of 10 files") || strings.Count(out, "has withdrawn") != 3 {
			t.Errorf("%v: %s", flags, command.Output())
		}
	}
	verify("--keys", server+"/api/projects/void/keys")
	s.expectAsked(t, "a manifest", projectPath+"receipts/lookup")
	verify("--keys", "keys", "--ledger", "mirror")
	site.Run("receipt", "--url", server, "--project", "void", "--manifest", "manifest", "--size", fmt.Sprint(laterSize)).Exits(1, "article-9")
	verify("--keys", "keys")
}
