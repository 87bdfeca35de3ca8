package receivers

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
)

func TestCommandSaysWhatAReceiptShows(t *testing.T) {
	t.Parallel()
	article := []byte("one\ntwo\n")
	bodyOf := func(content []byte) []byte {
		return encode(object{"document": object{
			"snapshotBytes": base64.StdEncoding.EncodeToString(content), "snapshotSignature": revoked.signSnapshot(content),
		}})
	}
	l := newLedger(entryOf(revoked, article), entryOf(revoked, article, object{"project": "news"}), entryOf(revoked, bodyOf(article)))
	receipt := l.receipt(0, 3)
	site := bintest.New(t)
	for name, content := range map[string]string{
		"article":    string(article),
		"crlf":       "one\r\ntwo\r\n",
		"body":       string(bodyOf(article)),
		"other-body": string(bodyOf(forgery)),
		"sig":        string(encode(revoked.signSnapshot(article))),
		"renamed":    string(encode(revoked.named("trusted").signSnapshot(article))),
		"receipt":    receipt,
		"utf-16":     must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(receipt, "\n", "\r\n"))),
		"reply":      string(encode(object{"receipt": receipt})),
		"news":       l.receipt(1, 3),
		"of-body":    l.receipt(2, 3),
		"empty":      "\n",
		"current":    keyList([]object{revoked.listed(1000, 2000)}),
		"keeping":    listKeeping(l.tree(3)),
		"voiding":    listRevoking(revoked.revokedEntry(nil)),
	} {
		site.Write(name, []byte(content))
	}
	says := func(outcome string, content []byte) string {
		return fmt.Sprintf("%s: a snapshot of %d bytes, SHA-256 %x, signed by revoked\n", outcome, len(content), sha256.Sum256(content))
	}
	only := func(list string) string {
		return "revocations: only those in " + list + ", which nothing signs or dates\n"
	}
	const (
		recorded  = "recorded: at 2026-06-15T10:00:00Z by the ledger's clock, for project void, in the ledger " + ledgerName + "\n"
		kept      = "kept: the key is revoked, but its revocation keeps this signature\n"
		undated   = "date: not proved; that takes --ledger-key, with a receipt, a mirror or evidence\n"
		datesOnly = "assumes: the ledger's key was never stolen; only the dates depend on that\n"
		unlisted  = recorded + "revocations: not known, so this may be a forgery that was voided since; add --keys, or use --evidence\n" +
			"assumes: the ledger's key was never stolen\n"
	)
	verified, matched := says("verified", article), says("matched", article)
	for _, c := range []struct {
		args           string
		status         int
		stdout, stderr string
	}{
		{"KEY --receipt receipt article", 0, matched + unlisted, ""},
		{"KEY --receipt utf-16 article", 0, matched + unlisted, ""},
		{"KEY --receipt reply article", 0, matched + unlisted, ""},
		{"KEY --receipt receipt --signature renamed article", 0, matched + unlisted, ""},
		{"KEY --receipt receipt body", 0, matched + unlisted, "Only the snapshot"},
		{"KEY --receipt of-body body", 0, says("matched", bodyOf(article)) + unlisted, ""},
		{"KEY --receipt news --project news article", 0, matched + strings.Replace(unlisted, "void", "news", 1), ""},
		{"KEY --receipt news article", 1, "", "name it with --project"},
		{"KEY --receipt receipt crlf", 1, "", "from LF to CRLF"},
		{"KEY --receipt receipt other-body", 1, "", wrongSnapshot},
		{"KEY --receipt sig article", 1, "", "sig: the receipt " + noHeader},
		{"KEY --receipt empty article", 1, "", "empty: this is empty"},
		{"KEY --receipt receipt --keys current article", 0, verified + recorded + only("current") + datesOnly, ""},
		{"KEY --receipt receipt --keys keeping article", 0, verified + recorded + kept + only("keeping") + datesOnly, ""},
		{"KEY --receipt receipt --keys voiding article", 1, "", "revoked_key"},
		{"KEY --receipt news --keys current article", 1, "", "name it with --project"},
		{"--receipt receipt --keys keeping article", 0, verified + kept + undated + only("keeping"), ""},
		{"--receipt receipt --keys keeping --signature sig crlf", 1, "", "from LF to CRLF"},
		{"--receipt receipt --keys current article", 0, verified + undated + only("current"), "The receipt is not verified"},
	} {
		command := site.Run(strings.Fields("verify " + strings.Replace(c.args, "KEY", "--ledger-key "+ledgerKey, 1))...)
		status, stdout, stderr := command.ExitCode(), command.Stdout(), command.Stderr()
		if status != c.status || stdout != c.stdout || !strings.Contains(stderr, c.stderr) || (c.stderr == "" && stderr != "") {
			t.Errorf("%s: got %d, %q and %q, want %d, %q and %q", c.args, status, stdout, stderr, c.status, c.stdout, c.stderr)
		}
	}
}

func TestEditedKeyListAndReceiptProveNoDate(t *testing.T) {
	t.Parallel()
	article := []byte("one\ntwo\n")
	backdated := newLedger(entryOf(revoked, article, object{"at": "2019-03-01T10:00:00.000Z"}))
	site := bintest.New(t)
	out := site.Run("verify", site.Write("article", article),
		"--keys", site.Write("keys", []byte(listKeeping(backdated.tree(1)))),
		"--receipt", site.Write("receipt", []byte(backdated.receipt(0, 1)))).OK()
	if strings.Contains(out, "2019-03") || !strings.Contains(out, "date: not proved") || !strings.Contains(out, "nothing signs or dates") {
		t.Errorf("got %s", out)
	}
}

func TestReceiptAloneDoesNotCallAVoidedForgeryVerified(t *testing.T) {
	t.Parallel()
	site := bintest.New(t)
	receipt := newLedger(entryOf(revoked, forgery)).receipt(0, 1)
	out := site.Run("verify", site.Write("forgery", forgery), "--ledger-key", ledgerKey, "--receipt", site.Write("receipt", []byte(receipt))).Wait().Stdout()
	if strings.Contains(out, "verified") || !strings.Contains(out, "may be a forgery that was voided") {
		t.Errorf("got %s", out)
	}
}
