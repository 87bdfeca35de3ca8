package verify_test

import (
	"bytes"
	"encoding/pem"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/archive/evidence"
	"github.com/voidkeys/voidkeys/internal/archive/verify"
	"github.com/voidkeys/voidkeys/internal/ledger/proof"
	. "github.com/voidkeys/voidkeys/internal/testenv/evidencetest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// judge gives the verdict on each snapshot that passes, and the error of each that does not.
func judge(t *testing.T, key string, text []byte) (passed map[string]verify.Verdict, failures []error) {
	f, err := evidence.Parse(bytes.NewReader(text))
	if err != nil {
		return nil, []error{err}
	}
	trust := verify.Trust{LedgerKey: new(Must(proof.ParseKey(key))), Project: "void"}
	e, err := trust.ReadEvidence(t.Context(), f, time.Now())
	if err != nil {
		return nil, []error{err}
	}
	passed = map[string]verify.Verdict{}
	for _, name := range snapshots {
		if v, err := e.Check(t.Context(), verify.Claim{Snapshot: Snapshot(name)}); err != nil {
			failures = append(failures, err)
		} else {
			passed[name] = v
		}
	}
	return passed, failures
}

// causes has what a failure must say, unless it is the withdrawal, by the name of its alteration. The first match counts.
var causes = []struct{ alteration, failure string }{
	{`^the project`, `is for project`},
	{`^(the ledgers|ledger \d)`, `names no ledger|lost its latest key list|does not vouch|lacks the receipt|not in the key list`},
	{`^checkpoint`, `CHECKPOINT.* is damaged|lacks the checkpoint|list's checkpoint|does not vouch|not in the key list`},
	{`^list \d is dropped`, `lost its latest key list`},
	{`^list \d loses|last list's .* an older|last list's .* a forgery`, `not the list that its receipt records`},
	{`^list.*receipt \d is dropped`, `has no receipt|lost its latest key list`},
	{`^list`, `key list that cannot be used: .* do not lead to its root|lost its latest key list`},
	{`^signature \d (is dropped|names the next one's snapshot)`, `no signature of this snapshot|does not match its signature`},
	{`^signature \d (is changed|is the next one's|names the next one's key)`, `does not match its signature|receipt is for another snapshot|does not keep`},
	{`names another key`, `unknown_key`},
	{`names another algorithm`, `unsupported_algorithm`},
	{`has the next one's receipts`, `receipt is for another snapshot`},
	{`^signature.*receipt \d is dropped`, `lacks the receipt|has no receipt|does not vouch`},
	{`^signature`, `do not lead to its root|lacks the checkpoint|lacks the receipt`},
	{`^the signatures are from`, `no signature of this snapshot|unknown_key|lacks the (receipt|checkpoint)`},
	{`another project`, `is for project|not the list that|lacks the checkpoint|list's checkpoint|no signature`},
	{``, `does not vouch|lacks the checkpoint|lost its latest key list|not the list that|not in the key list`},
}

func causeOf(alteration string) *regexp.Regexp {
	i := slices.IndexFunc(causes, func(c struct{ alteration, failure string }) bool {
		return regexp.MustCompile(c.alteration).MatchString(alteration)
	})
	return regexp.MustCompile(`has withdrawn|` + causes[i].failure)
}

func TestNoAlterationGainsAPassOrADate(t *testing.T) {
	t.Parallel()
	h := NewHistory(t)
	h.Gather("other.evidence", Genuine).OK()
	h.Run("project", "create", "news").OK()
	h.Write("news.txt", Snapshot(Withdrawn))
	h.Server.Await("the project", func() bool { return h.Admin.Get("/api/projects/news/keys").Status == http.StatusOK })
	h.Write("news.txt.sig", h.Admin.Post("/api/projects/news/sign", Snapshot(Withdrawn)).Want(http.StatusOK).Body)
	h.Run("evidence", "--keys", h.Server.URL+"/api/projects/news/keys", "--out", "news.evidence", "news.txt").OK()
	donors := map[string][]byte{"an older file": h.Before, "another file": h.Read("other.evidence"), "another project": h.Read("news.evidence")}
	keys := []string{h.Key, h.PQKey}

	for _, original := range [][]byte{h.After, restore(h)} {
		alterations := Alterations(t, original, donors)
		for _, key := range keys {
			want, _ := judge(t, key, original)
			if _, void := want[Withdrawn]; void || len(want) != len(snapshots)-1 {
				t.Fatalf("the original passes %v", want)
			}
			for _, a := range alterations {
				passed, failures := judge(t, key, a.Text)
				for name, got := range passed {
					was, stood := want[name]
					if !stood || got.Basis.ListedAt.After(was.Basis.ListedAt) || !got.Recorded.At.Equal(was.Recorded.At) || got.Kept != was.Kept {
						t.Errorf("%s: %s gains the verdict %q", a.Name, name, got.Lines())
					}
				}
				cause := causeOf(a.Name)
				for _, err := range failures {
					if !cause.MatchString(err.Error()) {
						t.Errorf("%s: the failure is: %v", a.Name, err)
					}
				}
			}
		}
	}
}

func TestPostQuantumKeyRefusesWhatOnlyEd25519Proves(t *testing.T) {
	t.Parallel()
	h := NewHistory(t)
	var text []byte
	for block, rest := pem.Decode(h.After); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "VOIDKEYS CHECKPOINT" {
			// Only an ML-DSA signature makes so long a line.
			block.Bytes = regexp.MustCompile(`— \S+ \S{1000,}\n`).ReplaceAll(block.Bytes, nil)
		}
		text = append(text, pem.EncodeToMemory(block)...)
	}
	if passed, failures := judge(t, h.Key, text); len(passed) != len(snapshots)-1 {
		t.Errorf("under the Ed25519 key: %v", failures)
	}
	if passed, failures := judge(t, h.PQKey, text); len(passed) > 0 || !strings.Contains(failures[0].Error(), "post-quantum") {
		t.Errorf("under the post-quantum key: %v, %v", passed, failures)
	}
}
