package receiver

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	receiptHeader = "c2sp.org/tlog-proof@v1"

	// maxReceiptBytes has room for the largest entry and 16 post-quantum signatures.
	maxReceiptBytes = 256 << 10

	// maxTreeSize is the largest whole number that every JSON parser reads exactly.
	maxTreeSize = 1<<53 - 1
)

// Tree names the first Size entries of a ledger by their RFC 6962 root hash.
type Tree struct {
	Size int64
	Root [sha256.Size]byte
}

// Receipt is a c2sp.org/tlog-proof@v1 file: a claim that an entry is in a ledger's tree. Anyone can
// write one, so nothing in it is known to be true until [Receipt.Prove] has passed.
type Receipt struct {
	Entry      []byte // the leaf's exact bytes
	Index      int64
	Hashes     [][sha256.Size]byte // from the leaf's sibling up
	Checkpoint []byte              // the signed note, whose signatures this package never checks
	Tree       Tree                // as the checkpoint names it
}

// Entry is the ledger's record of a snapshot's signature.
type Entry struct {
	At        time.Time // when it was recorded
	Project   string
	SHA256    string // of the snapshot, in hex
	Signature Signature
	Actor     string // the id of whoever asked for the signature
}

// ParseReceipt reads a receipt and verifies nothing. A byte order mark, CRLF and white space around
// the text or its lines make no difference.
func ParseReceipt(text []byte) (*Receipt, error) {
	if len(text) > maxReceiptBytes {
		return nil, errors.New("the receipt is over 256 KiB")
	}
	proof, checkpoint := splitReceipt(string(text))
	if lineAt(proof, 0) != receiptHeader {
		return nil, errors.New("the receipt does not begin with the line " + receiptHeader + "; it must be UTF-8, with LF or CRLF line endings")
	}
	extra, hasExtra := strings.CutPrefix(lineAt(proof, 1), "extra ")
	entry, isBase64 := decodeBase64(base64.StdEncoding, extra)
	if !hasExtra || !isBase64 {
		return nil, errors.New(`the receipt has no entry: its second line must be "extra" and padded base64, not wrapped`)
	}
	digits, hasIndex := strings.CutPrefix(lineAt(proof, 2), "index ")
	index, isNumber := decodeNumber(digits)
	if !hasIndex || !isNumber {
		return nil, errors.New(`the receipt has no index: its third line must be "index" and a number, with no line wrapped`)
	}
	receipt := &Receipt{Entry: entry, Index: index, Checkpoint: []byte(strings.Join(checkpoint, "\n") + "\n")}
	for i, line := range proof[3:] {
		hash, ok := decodeHash(line)
		if !ok {
			return nil, fmt.Errorf("the receipt's hash %d is not 32 bytes in padded base64", i+1)
		}
		receipt.Hashes = append(receipt.Hashes, hash)
	}
	size, hasSize := decodeNumber(lineAt(checkpoint, 1))
	root, hasRoot := decodeHash(lineAt(checkpoint, 2))
	if lineAt(checkpoint, 0) == "" || !hasSize || !hasRoot {
		return nil, errors.New("the receipt has no checkpoint: a name, a size and a base64 root must follow one blank line")
	}
	receipt.Tree = Tree{Size: size, Root: root}
	return receipt, nil
}

// splitReceipt returns the lines before the first blank one, and those after it.
func splitReceipt(text string) (proof, checkpoint []string) {
	const space = " \t\r\n"
	lines := strings.Split(strings.Trim(strings.TrimPrefix(text, "\uFEFF"), space), "\n")
	for i, line := range lines {
		lines[i] = strings.Trim(line, space)
	}
	blank := slices.Index(lines, "")
	if blank < 0 {
		return lines, nil
	}
	return lines[:blank], lines[blank+1:]
}

func lineAt(lines []string, i int) string {
	if i >= len(lines) {
		return ""
	}
	return lines[i]
}

// decodeNumber accepts no sign and no leading zero.
func decodeNumber(text string) (int64, bool) {
	n, err := strconv.ParseInt(text, 10, 64)
	return n, err == nil && n >= 0 && n <= maxTreeSize && strconv.FormatInt(n, 10) == text
}

func decodeHash(text string) ([sha256.Size]byte, bool) {
	hash, ok := decodeBase64(base64.StdEncoding, text)
	if !ok || len(hash) != sha256.Size {
		return [sha256.Size]byte{}, false
	}
	return [sha256.Size]byte(hash), true
}

// Prove returns the receipt's entry if it is a snapshot's and is in the trusted tree. That tree must
// come from a key list, or from a checkpoint whose signature the caller has checked.
func (r *Receipt) Prove(trusted Tree) (Entry, error) {
	if r.Tree != trusted {
		return Entry{}, errOtherTree(r.Tree)
	}
	root, err := r.computeRoot()
	if err != nil {
		return Entry{}, err
	}
	if root != trusted.Root {
		return Entry{}, errors.New("the receipt's entry, index and hashes do not lead to its root")
	}
	members, _ := parseObject(r.Entry)
	if members["type"] != "snapshot" {
		return Entry{}, errors.New("the receipt's entry does not record a snapshot")
	}
	text := func(name string) string {
		value, _ := members[name].(string)
		return value
	}
	at, _ := readTime(members["at"])
	signature := Signature{Alg: algorithm, KeyID: text("keyId"), Sig: text("sig")}
	return Entry{At: at, Project: text("project"), SHA256: text("sha256"), Signature: signature, Actor: text("actor")}, nil
}

func errOtherTree(tree Tree) error {
	return fmt.Errorf("the receipt is for another tree, of %d entries", tree.Size)
}

// computeRoot climbs from the leaf, one level of the tree at a time.
func (r *Receipt) computeRoot() ([sha256.Size]byte, error) {
	hash := sha256.Sum256(slices.Concat([]byte{0}, r.Entry))
	if r.Index < 0 || r.Index >= r.Tree.Size {
		return hash, errors.New("the receipt's index is beyond its tree")
	}
	siblings := r.Hashes
	for node, last := r.Index, r.Tree.Size-1; last > 0; node, last = node/2, last/2 {
		if node == last && node%2 == 0 {
			continue // The last node of this level has no sibling, and moves up as it is.
		}
		if len(siblings) == 0 {
			return hash, errors.New("the receipt has too few hashes")
		}
		left, right := hash, siblings[0]
		if node%2 == 1 {
			left, right = right, left
		}
		hash = sha256.Sum256(slices.Concat([]byte{1}, left[:], right[:]))
		siblings = siblings[1:]
	}
	if len(siblings) > 0 {
		return hash, errors.New("the receipt has too many hashes")
	}
	return hash, nil
}

// Match returns nil if the entry records this signature of this snapshot. The key's id is not
// compared, because one key may be listed under several.
func (e Entry) Match(snapshot []byte, signature Signature) error {
	digest := sha256.Sum256(snapshot)
	if e.SHA256 != hex.EncodeToString(digest[:]) {
		return errors.New("the receipt is for another snapshot")
	}
	recorded, isRecorded := decodeSignature(base64.StdEncoding, e.Signature.Sig)
	given, isGiven := decodeSignature(base64.StdEncoding, signature.Sig)
	if signature.Alg != algorithm || !isRecorded || !isGiven || !bytes.Equal(recorded, given) {
		return errors.New("the receipt is for another signature")
	}
	return nil
}
