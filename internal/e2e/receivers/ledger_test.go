package receivers

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/receivertest"
)

const ledgerName = "keys.example.com/ledger"

var ledgerSigner, ledgerKey = newNoteKey(ledgerName, "the ledger")

func newNoteKey(name, seed string) (signer note.Signer, verifierKey string) {
	entropy := sha256.Sum256([]byte(seed))
	private, public, err := note.GenerateKey(bytes.NewReader(entropy[:]), name)
	return must(note.NewSigner(must(private, err))), public
}

// A ledger is built with x/mod's tlog and note, and so with no code of the verifiers or the service.
type ledger struct {
	entries [][]byte
	hashes  []tlog.Hash
}

func newLedger(entries ...[]byte) *ledger {
	l := &ledger{entries: entries}
	for n, entry := range entries {
		l.hashes = append(l.hashes, must(tlog.StoredHashes(int64(n), entry, l))...)
	}
	return l
}

func (l *ledger) ReadHashes(indexes []int64) (hashes []tlog.Hash, _ error) {
	for _, i := range indexes {
		hashes = append(hashes, l.hashes[i])
	}
	return hashes, nil
}

func (l *ledger) tree(size int64) tlog.Tree {
	return tlog.Tree{N: size, Hash: must(tlog.TreeHash(size, l))}
}

func (l *ledger) receipt(index, size int64) string {
	return formatReceipt(l.entries[index], index, must(tlog.ProveRecord(size, index, l)), signCheckpoint(ledgerName, l.tree(size), ledgerSigner))
}

func signCheckpoint(origin string, tree tlog.Tree, signers ...note.Signer) string {
	return string(must(note.Sign(&note.Note{Text: fmt.Sprintf("%s\n%d\n%s\n", origin, tree.N, tree.Hash)}, signers...)))
}

func formatReceipt(entry []byte, index int64, hashes []tlog.Hash, checkpoint string) string {
	text := fmt.Appendf(nil, "c2sp.org/tlog-proof@v1\nextra %s\nindex %d\n", base64.StdEncoding.EncodeToString(entry), index)
	for _, hash := range hashes {
		text = fmt.Appendln(text, hash)
	}
	return string(text) + "\n" + checkpoint
}

// entryOf is the ledger's record of k's signature, with any members changed.
func entryOf(k key, content []byte, changes ...object) []byte {
	entry := object{
		"type": "snapshot", "at": "2026-06-15T10:00:00.000Z", "project": "void", "keyId": k.id,
		"sha256": fmt.Sprintf("%x", sha256.Sum256(content)), "sig": k.signSnapshot(content)["sig"], "actor": "tok_1",
	}
	for _, change := range changes {
		maps.Copy(entry, change)
	}
	return encode(entry)
}

// Places in the history. Only the first keptSize entries are from before the theft.
const (
	otherSnapshot = iota
	otherSignature
	auditEntry
	otherType
	upperCaseMember
	honest
	otherKeyID
	newMember
	notJSON
	otherProject
	lastKept
	keptSize
	forged      = keptSize // a thief signed this with a token, so it is recorded
	historySize = forged + 1
)

var forgery = []byte("a forgery")

var history = newLedger([][]byte{
	otherSnapshot:   entryOf(revoked, []byte("another snapshot")),
	otherSignature:  entryOf(retired, snapshot),
	auditEntry:      []byte(`{"type":"audit","at":"2026-06-15T10:00:00.000Z","seq":41,"head":"00"}`),
	otherType:       entryOf(revoked, snapshot, object{"type": "draft"}),
	upperCaseMember: bytes.Replace(entryOf(revoked, snapshot), []byte(`"sha256"`), []byte(`"SHA256"`), 1),
	honest:          entryOf(revoked, snapshot),
	otherKeyID:      entryOf(revoked.named("twin"), snapshot),
	newMember:       entryOf(revoked, snapshot, object{"future": []any{1, object{}}}),
	notJSON:         []byte("\xff not JSON"),
	otherProject:    entryOf(revoked, snapshot, object{"project": "other"}),
	lastKept:        entryOf(revoked, snapshot),
	forged:          entryOf(revoked, forgery),
}...)

func keptOf(tree tlog.Tree) object {
	return object{"until": "2026-06-15T10:00:00Z", "size": tree.N, "root": tree.Hash.String()}
}

// revokedEntry is k's entry under "revoked".
func (k key) revokedEntry(kept any) object {
	entry := k.listed(1000, 2000)
	entry["revokedAt"], entry["reason"], entry["kept"] = "2026-06-16T00:00:00Z", "stolen", kept
	return entry
}

func listRevoking(entries ...object) string {
	return keyList([]object{active.listed(1000, 1<<32)}, entries...)
}

func listKeeping(tree tlog.Tree) string { return listRevoking(revoked.revokedEntry(keptOf(tree))) }

// snapshotCall verifies the revoked key's signature of content.
func snapshotCall(options receivertest.Options, content []byte, receipt string) receivertest.Call {
	call := receivertest.Call{Options: options, Body: content, Signature: encode(revoked.signSnapshot(content))}
	if receipt != "" {
		call.Receipt = []byte(receipt)
	}
	return call
}

// A verifier is a library or the command.
type verifier func(receivertest.Call) receivertest.Outcome

func withEachVerifier(t *testing.T, test func(*testing.T, verifier)) {
	withEachLibrary(t, func(t *testing.T, library *receivertest.Library) { test(t, library.Verify) })
	t.Run("command", func(t *testing.T) {
		t.Parallel()
		site := bintest.New(t)
		test(t, func(call receivertest.Call) receivertest.Outcome { return runVerify(site, call) })
	})
}

// runVerify makes a call with "voidkeys verify". A failure that names no code has the code "failed".
func runVerify(site *bintest.Site, call receivertest.Call, flags ...string) receivertest.Outcome {
	args := append([]string{"verify", site.Write("snapshot", call.Body), "--signature", site.Write("signature", call.Signature)}, flags...)
	if call.Receipt != nil {
		args = append(args, "--receipt", site.Write("receipt", call.Receipt))
	}
	if call.Options.KeysURL != "" {
		args = append(args, "--keys", call.Options.KeysURL)
	}
	if call.Options.SavedList != "" {
		args = append(args, "--keys", site.Write("keys", []byte(call.Options.SavedList)))
	}
	command := site.Run(args...)
	if command.ExitCode() == 0 && strings.Contains(command.Stdout(), ": a snapshot of ") {
		return receivertest.Outcome{}
	}
	if command.ExitCode() != 1 || command.Stdout() != "" {
		return receivertest.Outcome{Code: "crash", Message: command.Output()}
	}
	message, _, _ := strings.Cut(command.Stderr(), "\n")
	for code, status := range statuses {
		if strings.Contains(message, ": "+code+": ") {
			return receivertest.Outcome{Code: code, Status: status, Message: message}
		}
	}
	return receivertest.Outcome{Code: "failed", Message: message}
}

// expectCause is expect, and wants a refusal's message to name the cause and be fit for a log.
func expectCause(t *testing.T, what string, got receivertest.Outcome, code, cause string) {
	t.Helper()
	expect(t, what, got, code)
	if !strings.Contains(got.Message, cause) || !fitForLog(got.Message) {
		t.Errorf("%s: got the message %.600q, want one for a log that says %q", what, got.Message, cause)
	}
}
