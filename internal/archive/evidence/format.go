// Package evidence makes and reads the file that proves snapshots offline. docs/evidence-format.md specifies it.
//
// The file is a series of blocks in the style of PEM: a [Header], and then checkpoints, each [List] and each
// [Signed], in any order. Anyone can write one, so nothing that this package reads is known to be true.
// Package verify judges it.
package evidence

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

// Version is that of the format.
const Version = 1

// The labels of blocks.
const (
	labelPrefix     = "VOIDKEYS "
	labelHeader     = labelPrefix + "EVIDENCE"
	labelCheckpoint = labelPrefix + "CHECKPOINT"
	labelList       = labelPrefix + "KEY LIST"
	labelSigned     = labelPrefix + "SIGNATURE"
)

// Header says what a file claims to be about.
type Header struct {
	Version int      `json:"version"`
	Project string   `json:"project"`
	Ledgers []Ledger `json:"ledgers"` // in the order in which the file learnt of them
}

// Ledger is a name that the ledger has had, with its keys.
type Ledger struct {
	Name     string `json:"name"`
	Key      string `json:"key"`
	PQKey    string `json:"pqKey,omitzero"`
	Handover string `json:"handover,omitzero"` // the note in which these keys name the next
}

// Handovers returns those of all the names.
func (h Header) Handovers() (notes []string) {
	for _, l := range h.Ledgers {
		if l.Handover != "" {
			notes = append(notes, l.Handover)
		}
	}
	return notes
}

// List is a key list, with the receipts of "keys" entries that name it.
type List struct {
	Text     string    `json:"list"` // exactly as it was hashed
	Receipts []Receipt `json:"receipts"`
}

// Signed is one signature of one snapshot. It has no receipt if the ledger never recorded it.
type Signed struct {
	SHA256    string             `json:"sha256"` // of the snapshot, in hex; only to find the block by
	Signature receiver.Signature `json:"signature"`
	Receipts  []Receipt          `json:"receipts"`
}

// Receipt claims that an entry is in a tree. Any checkpoint or key list that names the tree can vouch for it.
type Receipt struct {
	Entry  string      `json:"entry"` // exactly as it was hashed
	Index  int64       `json:"index"`
	Size   int64       `json:"size"`
	Root   tlog.Hash   `json:"root"`
	Hashes []tlog.Hash `json:"hashes"` // from the entry's sibling up
}

// maxSize is the largest whole number that every JSON parser reads exactly.
const maxSize = 1<<53 - 1

// ParseReceipt splits a c2sp.org/tlog-proof text into a receipt and its checkpoint.
func ParseReceipt(text string) (r Receipt, checkpoint []byte, err error) {
	parsed, err := receiver.ParseReceipt([]byte(text))
	if err != nil {
		return r, nil, err
	}
	r = Receipt{Entry: string(parsed.Entry), Index: parsed.Index, Size: parsed.Tree.Size, Root: parsed.Tree.Root}
	for _, hash := range parsed.Hashes {
		r.Hashes = append(r.Hashes, hash)
	}
	return r, parsed.Checkpoint, nil
}

// Tree is the tree that the receipt names.
func (r Receipt) Tree() ledger.Tree { return ledger.Tree{N: r.Size, Hash: r.Root} }

// Prove returns the entry, of any type, if it is in the receipt's own tree. The caller must have a reason to trust that tree.
func (r Receipt) Prove() (entry ledger.Entry, err error) {
	if r.Size > maxSize || tlog.CheckRecord(r.Hashes, r.Size, r.Root, r.Index, tlog.RecordHash([]byte(r.Entry))) != nil {
		return entry, errors.New("the receipt's entry, index and hashes do not lead to its root")
	}
	if json.Unmarshal([]byte(r.Entry), &entry) != nil {
		return ledger.Entry{}, errors.New("the receipt's entry cannot be read")
	}
	return entry, nil
}

// Text returns the receipt as a c2sp.org/tlog-proof text. Given no checkpoint it makes an unsigned one,
// which is enough for a kept tree.
func (r Receipt) Text(checkpoint []byte) []byte {
	text := base64.StdEncoding.AppendEncode([]byte("c2sp.org/tlog-proof@v1\nextra "), []byte(r.Entry))
	text = fmt.Appendf(text, "\nindex %d\n", r.Index)
	for _, hash := range r.Hashes {
		text = append(base64.StdEncoding.AppendEncode(text, hash[:]), '\n')
	}
	if checkpoint == nil {
		return fmt.Appendf(text, "\nunsigned\n%d\n%s\n", r.Size, r.Root)
	}
	return append(append(text, '\n'), checkpoint...)
}

// withReceipts adds those that are not there yet.
func withReceipts(held []Receipt, more ...Receipt) []Receipt {
	for _, r := range more {
		same := func(h Receipt) bool {
			return h.Tree() == r.Tree() && h.Index == r.Index && h.Entry == r.Entry && slices.Equal(h.Hashes, r.Hashes)
		}
		if !slices.ContainsFunc(held, same) {
			held = append(held, r)
		}
	}
	return held
}
