package verifypage_test

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/archive/evidence"
	"github.com/voidkeys/voidkeys/internal/archive/verify"
	"github.com/voidkeys/voidkeys/internal/ledger/proof"
	"github.com/voidkeys/voidkeys/internal/testenv"
	"github.com/voidkeys/voidkeys/internal/testenv/evidencetest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

const refused = "refused"

func TestPageAndCommandAgreeOnEveryAlterationOfEvidence(t *testing.T) {
	t.Parallel()
	node := testenv.Program(t, "node")
	h := evidencetest.NewHistory(t)
	other := evidencetest.Start(t)
	other.Sign(evidencetest.Withdrawn)
	other.Gather("other.evidence", evidencetest.Withdrawn).OK()
	donors := map[string][]byte{"an older file": h.Before, "another service": other.Read("other.evidence")}
	table := append([]evidencetest.Alteration{{Name: "nothing is changed", Text: h.After}}, evidencetest.Alterations(t, h.After, donors)...)

	names := []string{evidencetest.Withdrawn, evidencetest.Kept, evidencetest.KeptLater, evidencetest.Genuine}
	var snapshots, files [][]byte
	for _, name := range names {
		snapshots = append(snapshots, evidencetest.Snapshot(name))
	}
	for _, row := range table {
		files = append(files, row.Text)
	}
	input := h.Write("table.json", Must(json.Marshal(map[string]any{"ledgerKey": h.Key, "snapshots": snapshots, "files": files})))
	var byPage [][]string
	if err := json.Unmarshal([]byte(h.Exec(node, Must(filepath.Abs("testdata/judge.mjs")), input).OK()), &byPage); err != nil {
		t.Fatal(err)
	}

	if slices.Contains(byPage[0][1:], refused) {
		t.Fatalf("with nothing changed, the page says of %q: %q", names, byPage[0])
	}
	trust := verify.Trust{LedgerKey: new(Must(proof.ParseKey(h.Key))), Project: "void"}
	for i, row := range table {
		if byPage[i][0] != refused {
			t.Errorf("when %s, the page passes the withdrawn snapshot", row.Name)
		}
		if want := byCommand(t, trust, row.Text, snapshots); !slices.Equal(byPage[i], want) {
			t.Errorf("when %s, the page says\n%q, and the command\n%q", row.Name, byPage[i], want)
		}
	}
	t.Log(len(table), "files")
}

// byCommand words each outcome as testdata/judge.mjs does.
func byCommand(t *testing.T, trust verify.Trust, text []byte, snapshots [][]byte) []string {
	outcomes := slices.Repeat([]string{refused}, len(snapshots))
	file, err := evidence.Parse(bytes.NewReader(text))
	if err != nil {
		return outcomes
	}
	read, err := trust.ReadEvidence(t.Context(), file, time.Now())
	if err != nil {
		return outcomes
	}
	for i, snapshot := range snapshots {
		if v, err := read.Check(t.Context(), verify.Claim{Snapshot: snapshot}); err == nil {
			outcomes[i] = fmt.Sprintf("recorded %d, known %d, kept %t", v.Recorded.At.UnixMilli(), v.Basis.ListedAt.UnixMilli(), v.Kept)
		}
	}
	return outcomes
}
