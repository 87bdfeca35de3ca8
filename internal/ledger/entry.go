package ledger

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The types of entry.
const (
	typeSnapshot = "snapshot"
	typeAudit    = "audit"
	typeKeys     = "keys"
)

// usualLength is room for an entry whose names are not long.
const usualLength = 352

// timeLayout has a fixed width, so times in UTC can be compared as text.
const timeLayout = "2006-01-02T15:04:05.000Z"

func formatTime(t time.Time) string { return t.UTC().Format(timeLayout) }

// Signature is what the ledger records of a snapshot's signature.
type Signature struct {
	Project string `json:"project,omitzero"`
	KeyID   string `json:"keyId,omitzero"`
	SHA256  string `json:"sha256,omitzero"` // of the snapshot without the signed prefix, in lower-case hex
	Sig     string `json:"sig,omitzero"`    // in padded standard base64
	Actor   string `json:"actor,omitzero"`  // the token that signed or published
	// CopyOf is the signature that the queue replaced with this one, because its key was revoked.
	CopyOf string `json:"copyOf,omitzero"`
}

// Entry is one entry of any type. That of a key list has only the Project and the SHA256 of a Signature.
type Entry struct {
	Type string `json:"type"`
	At   string `json:"at"`
	Signature
	Seq  int64  `json:"seq,omitzero"`  // of an audit record
	Head string `json:"head,omitzero"` // that record's MAC, in hex
	// Hidden is the SHA-256 of a project's withdrawals that its key list does not show, if it has any.
	Hidden string `json:"hidden,omitzero"`
}

// Time returns when the entry was recorded.
func (e Entry) Time() time.Time {
	at, _ := time.Parse(timeLayout, e.At) // the ledger wrote it, and its hash has been checked
	return at
}

// leaf is an entry with the bytes that are hashed.
type leaf struct {
	Entry
	line []byte
}

// newLeaf writes the members in their published order. It does so by hand because reflection would cost
// more than all the hashing of an entry.
func newLeaf(e Entry) (leaf, error) {
	var err error
	line := make([]byte, 0, usualLength)
	add := func(before, text string) {
		var bad error
		line, bad = jsontext.AppendQuote(append(line, before...), text)
		err = cmp.Or(err, bad)
	}
	add(`{"type":`, e.Type)
	add(`,"at":`, e.At)
	switch e.Type {
	case typeAudit:
		add(fmt.Sprintf(`,"seq":%d,"head":`, e.Seq), e.Head)
	case typeKeys:
		add(`,"project":`, e.Project)
		add(`,"sha256":`, e.SHA256)
	default:
		add(`,"project":`, e.Project)
		add(`,"keyId":`, e.KeyID)
		add(`,"sha256":`, e.SHA256)
		add(`,"sig":`, e.Sig)
		add(`,"actor":`, e.Actor)
	}
	if e.Hidden != "" {
		add(`,"hidden":`, e.Hidden)
	}
	if e.CopyOf != "" {
		add(`,"copyOf":`, e.CopyOf)
	}
	line = append(line, '}')
	if len(line) > math.MaxUint16 {
		err = fmt.Errorf("an entry of %d bytes does not fit in a bundle", len(line))
	}
	return leaf{e, line}, err
}

// hasType tells an entry's type without parsing it.
func hasType(line []byte, name string) bool {
	return bytes.HasPrefix(line, []byte(`{"type":"`+name+`"`))
}

// parseLeaf reads an entry whose hash has been checked.
func parseLeaf(line []byte) (leaf, error) {
	l := leaf{line: line}
	if err := json.Unmarshal(line, &l.Entry); err != nil {
		return l, fmt.Errorf("an entry of the ledger cannot be read: %w", err)
	}
	return l, nil
}

func parseLeaves(lines [][]byte) (leaves []leaf, err error) {
	leaves = make([]leaf, len(lines))
	for i := 0; i < len(lines) && err == nil; i++ {
		leaves[i], err = parseLeaf(lines[i])
	}
	return leaves, err
}

// appendToBundle adds an entry in the form of c2sp.org/tlog-tiles: a big-endian 16-bit length, then its bytes.
func appendToBundle(bundle, line []byte) []byte {
	return append(binary.BigEndian.AppendUint16(bundle, uint16(len(line))), line...)
}

// splitBundle returns the entries of a bundle. If the last is cut short, it returns what there is of it.
func splitBundle(bundle []byte) (lines [][]byte, whole bool) {
	for len(bundle) >= 2 {
		end := 2 + int(binary.BigEndian.Uint16(bundle))
		if end > len(bundle) {
			return append(lines, bundle[2:]), false
		}
		lines = append(lines, bundle[2:end])
		bundle = bundle[end:]
	}
	return lines, len(bundle) == 0
}
