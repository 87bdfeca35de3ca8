package evidencetest

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/voidkeys/voidkeys/internal/archive/evidence"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// Forge rewrites a file as if every signature had been recorded at a time, and no key ever revoked. The result is sound
// under the key that it returns, so to someone who pins that key it is what a thief of the ledger's key would write.
func Forge(t testing.TB, original []byte, at time.Time) (text []byte, ledgerKey string) {
	t.Helper()
	p := takeApart(t, original)
	name, project := p.header.Ledgers[len(p.header.Ledgers)-1].Name, p.header.Project
	list := Unrevoked(t, p.lists[len(p.lists)-1].Text)
	start := fmt.Sprintf(`"at":%q,"project":%q`, at.UTC().Format("2006-01-02T15:04:05.000Z"), project)

	entries := []string{fmt.Sprintf(`{"type":"keys",%s,"sha256":"%x"}`, start, sha256.Sum256([]byte(list)))}
	for _, s := range p.signed {
		entries = append(entries, fmt.Sprintf(`{"type":"snapshot",%s,"keyId":%q,"sha256":%q,"sig":%q,"actor":"tok_honest"}`,
			start, s.Signature.KeyID, s.SHA256, s.Signature.Sig))
	}
	receipts := receiptsOf(t, entries)
	p.lists = []evidence.List{{Text: list, Receipts: receipts[:1]}}
	for i := range p.signed {
		p.signed[i].Receipts = receipts[i+1 : i+2]
	}

	private, ledgerKey, err := note.GenerateKey(bytes.NewReader(make([]byte, 32)), name)
	check(t, err)
	signer, err := note.NewSigner(private)
	check(t, err)
	checkpoint, err := note.Sign(&note.Note{Text: fmt.Sprintf("%s\n%d\n%s\n", name, len(entries), receipts[0].Root)}, signer)
	check(t, err)
	p.header.Ledgers, p.checkpoints = []evidence.Ledger{{Name: name, Key: ledgerKey}}, [][]byte{checkpoint}
	return p.text(t), ledgerKey
}

// Unrevoked returns a key list with all of its keys trusted.
func Unrevoked(t testing.TB, text string) string {
	t.Helper()
	list, err := wire.ParseKeyList([]byte(text))
	check(t, err)
	return string(wire.KeyList{Active: list.Active, Keys: append(list.Keys, list.Revoked...)}.JSON())
}

// receiptsOf proves each entry in the tree of them all.
func receiptsOf(t testing.TB, entries []string) (receipts []evidence.Receipt) {
	t.Helper()
	var stored []tlog.Hash
	reader := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, index := range indexes {
			hashes = append(hashes, stored[index])
		}
		return hashes, nil
	})
	for i, entry := range entries {
		hashes, err := tlog.StoredHashes(int64(i), []byte(entry), reader)
		check(t, err)
		stored = append(stored, hashes...)
	}
	size := int64(len(entries))
	root, err := tlog.TreeHash(size, reader)
	check(t, err)
	for i, entry := range entries {
		hashes, err := tlog.ProveRecord(size, int64(i), reader)
		check(t, err)
		receipts = append(receipts, evidence.Receipt{Entry: entry, Index: int64(i), Size: size, Root: root, Hashes: hashes})
	}
	return receipts
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
