package ledger

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

// The index finds a signature's first entry, and every entry of a snapshot. A row for each signature would touch a random page of the
// database each time, which costs more than the signature does, and more as the ledger grows.
//
// So it is a trie of large rows. A node is named by a prefix in hex, and holds items whose tags begin
// with it. New items join the root. A node that is full passes all of its items down to its 16
// children, so the cost of writing a row is shared by many items. An item is always somewhere on the
// path that its tag spells, which is five nodes long for ten million entries.
const (
	fanOut    = 16
	nodeItems = 1024 // at which a node is full

	tagSize      = 11 // bytes; at 87 bits, two signatures never share a tag
	itemSize     = 16
	childrenSize = fanOut * sha256.Size
)

// item is a tag, then the index of an entry in 5 big-endian bytes. Each signature's entry has one of either kind.
type item [itemSize]byte

const (
	snapshotBit    = 0x80       // the first of a tag, which tells the kinds apart
	snapshotDigits = "89abcdef" // with which such a tag begins
	// digestStart is how many hex digits of a snapshot's digest its items go by.
	digestStart = 12
)

// signatureItem has a hash of the signature as its tag.
func signatureItem(project, sig string, index int64) (it item) {
	tag := sha256.Sum256([]byte(project + " " + sig))
	tag[0] &^= snapshotBit
	binary.BigEndian.PutUint64(it[itemSize-8:], uint64(index))
	copy(it[:tagSize], tag[:])
	return it
}

// snapshotItem has the start of the digest and then the index as its tag, so that no two entries share one.
func snapshotItem(digest string, index int64) (it item) {
	binary.BigEndian.PutUint64(it[itemSize-8:], uint64(index))
	copy(it[digestStart/2:tagSize], it[tagSize:])
	_, _ = hex.Decode(it[:], []byte(digest[:min(len(digest), digestStart)])) // what is not hex matches no entry either
	it[0] |= snapshotBit
	return it
}

// snapshotStart returns how the tags of a snapshot's items begin.
func snapshotStart(digest string) string {
	it := snapshotItem(digest, 0)
	return hex.EncodeToString(it[:digestStart/2])
}

// snapshot is snapshotStart as a number.
func (it item) snapshot() uint64 { return binary.BigEndian.Uint64(it[:]) >> (64 - 4*digestStart) }

// path is the tag in hex.
func (it item) path() string { return hex.EncodeToString(it[:tagSize]) }

// begins reports whether the tag begins with some hex digits.
func (it item) begins(start string) bool {
	for depth := range len(start) {
		if hexDigits[it.digit(depth)] != start[depth] {
			return false
		}
	}
	return true
}

func (it item) index() int64 {
	clear(it[:tagSize])
	return int64(binary.BigEndian.Uint64(it[itemSize-8:]))
}

// digit returns which child of a node at some depth the item belongs to.
func (it item) digit(depth int) int { return int(it[depth/2] >> (4 * (1 - depth%2)) & 0xf) }

// node is the SHA-256 of each child, which is zero where there is none, and then its items, oldest first.
type node []byte

func (n node) child(digit int) []byte { return n[digit*sha256.Size:][:sha256.Size] }

func (n node) items() []item {
	items := make([]item, 0, (len(n)-childrenSize)/itemSize)
	for it := range slices.Chunk(n[childrenSize:], itemSize) {
		items = append(items, item(it))
	}
	return items
}

func absent(hash []byte) bool { return [sha256.Size]byte(hash) == [sha256.Size]byte{} }

const hexDigits = "0123456789abcdef"

// trie is the index as one transaction sees it.
type trie struct {
	tx    *store.Tx
	root  []byte
	nodes map[[sha256.Size]byte]node // that have been read, by their hashes
}

func newTrie(tx *store.Tx, root []byte) *trie { return &trie{tx, root, map[[sha256.Size]byte]node{}} }

// brokenNode is the prefix of a node that is altered or missing.
type brokenNode string

func (b brokenNode) Error() string {
	return fmt.Sprintf("row %q of the ledger's index is altered or missing", string(b))
}

const nodeQuery = `SELECT node FROM ledger_index WHERE prefix = $1`

// node returns the node with a prefix, which must have the hash that its parent holds.
func (t *trie) node(prefix string, hash []byte) (node, error) {
	if absent(hash) {
		return make(node, childrenSize), nil
	}
	if n := t.nodes[[sha256.Size]byte(hash)]; n != nil {
		return n, nil
	}
	data, err := db.Value[[]byte](t.tx, nodeQuery, prefix)
	if err != nil {
		return nil, err
	}
	if sha256.Sum256(data) != [sha256.Size]byte(hash) {
		return nil, brokenNode(prefix)
	}
	return data, nil
}

// readNodes reads the nodes that have some prefixes in one round trip. Each is held under its own hash, so only
// one that its parent vouches for is ever used.
func (t *trie) readNodes(prefixes []string) error {
	for _, prefix := range prefixes {
		t.tx.Ask(func(row db.Scanner) error {
			var data []byte
			if row.Scan(&data) == nil {
				t.nodes[sha256.Sum256(data)] = data
			}
			return nil
		}, nodeQuery, prefix)
	}
	return t.tx.Flush()
}

func (t *trie) readChildren(prefix string, n node) error {
	var prefixes []string
	for digit := range fanOut {
		if !absent(n.child(digit)) {
			prefixes = append(prefixes, childPrefix(prefix, digit))
		}
	}
	return t.readNodes(prefixes)
}

// readPaths reads the nodes that find will want for some signatures, in one round trip for each depth.
func (t *trie) readPaths(project string, sigs []string) error {
	paths := make([]string, len(sigs))
	for i, sig := range sigs {
		paths[i] = signatureItem(project, sig, 0).path()
	}
	slices.Sort(paths)
	for depth := range 2 * tagSize {
		var prefixes []string
		for _, path := range paths {
			prefixes = append(prefixes, path[:depth])
		}
		held := len(t.nodes)
		if err := t.readNodes(slices.Compact(prefixes)); err != nil || len(t.nodes) == held {
			return err
		}
	}
	return nil
}

func childPrefix(prefix string, digit int) string { return prefix + hexDigits[digit:digit+1] }

// descend visits the nodes from the root along a path of hex digits, and all that are below its end.
func (t *trie) descend(path string, visit func(node)) error {
	return t.descendFrom("", t.root, path, visit)
}

func (t *trie) descendFrom(prefix string, hash []byte, path string, visit func(node)) error {
	if absent(hash) {
		return nil
	}
	n, err := t.node(prefix, hash)
	if err != nil {
		return err
	}
	onPath := len(prefix) < len(path)
	if onPath {
		t.nodes[[sha256.Size]byte(hash)] = n // the next path may share it
	}
	visit(n)
	for digit := 0; digit < fanOut && err == nil; digit++ {
		if !onPath || hexDigits[digit] == path[len(prefix)] {
			err = t.descendFrom(childPrefix(prefix, digit), n.child(digit), path, visit)
		}
	}
	return err
}

// check checks the nodes on one path that begins with some hex digits.
func (t *trie) check(start string) error {
	return t.descend(start+strings.Repeat("0", 2*tagSize), func(node) {})
}

// itemsUnder returns the items whose tags begin in one of some ways.
func (t *trie) itemsUnder(starts []string) (found []item, err error) {
	for i := 0; i < len(starts) && err == nil; i++ {
		err = t.descend(starts[i], func(n node) {
			found = append(found, slices.DeleteFunc(n.items(), func(it item) bool { return !it.begins(starts[i]) })...)
		})
	}
	return found, err
}

// find returns the index of a signature's first entry.
func (t *trie) find(project, sig string) (index int64, found bool, err error) {
	wanted := signatureItem(project, sig, 0)
	err = t.descend(wanted.path(), func(n node) {
		// Items only ever move down, so a deeper one is older.
		if at := bytes.Index(n[childrenSize:], wanted[:tagSize]); at%itemSize == 0 {
			index, found = item(n[childrenSize+at:]).index(), true
		}
	})
	return index, found, err
}

// add adds items to the node that has a prefix and a hash, and returns its new hash.
func (t *trie) add(prefix string, hash []byte, items []item) ([]byte, error) {
	n, err := t.node(prefix, hash)
	if err != nil {
		return nil, err
	}
	delete(t.nodes, [sha256.Size]byte(hash))
	n = slices.Grow(n, len(items)*itemSize)
	for _, it := range items {
		n = append(n, it[:]...)
	}
	if len(n) >= childrenSize+nodeItems*itemSize {
		if err := t.passDown(prefix, n); err != nil {
			return nil, err
		}
		n = n[:childrenSize]
	}
	sum := sha256.Sum256(n)
	return sum[:], t.tx.Queue(`INSERT INTO ledger_index (prefix, node) VALUES ($1, $2)
		ON CONFLICT (prefix) DO UPDATE SET node = excluded.node`, [][]any{{prefix, []byte(n)}})
}

// passDown gives a node's items to its children, and notes their new hashes in it. Of the items with
// one tag it passes on only the first, so signing one snapshot again and again does not deepen the trie.
func (t *trie) passDown(prefix string, n node) error {
	if err := t.readChildren(prefix, n); err != nil {
		return err
	}
	var shares [fanOut][]item
	items := n.items()
	seen := make(map[[tagSize]byte]bool, len(items))
	for _, it := range items {
		if tag := [tagSize]byte(it[:]); !seen[tag] {
			seen[tag] = true
			digit := it.digit(len(prefix))
			shares[digit] = append(shares[digit], it)
		}
	}
	for digit, share := range shares {
		if len(share) == 0 {
			continue
		}
		hash, err := t.add(childPrefix(prefix, digit), n.child(digit), share)
		if err != nil {
			return err
		}
		copy(n.child(digit), hash)
	}
	return nil
}
