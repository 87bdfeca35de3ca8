package ledger

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store/seal"
	"github.com/voidkeys/voidkeys/internal/wire/textfile"
)

const receiptHeader = "c2sp.org/tlog-proof@v1"

// Tree names the first N entries of a ledger by their root hash.
type Tree = tlog.Tree

// Identity is a name that the ledger has had, with the keys that signed its checkpoints.
type Identity struct {
	Name string `json:"name"`
	Key  string `json:"key"` // a verifier key, as in c2sp.org/signed-note
	// PQKey is the same for ML-DSA-44. An earlier name may have none.
	PQKey string `json:"pqKey,omitzero"`

	// Only an earlier name has these, and only if the store key that it had is still the store's.
	Handover string `json:"handover,omitzero"` // a note in which its key names the next; see package proof
	Salt     string `json:"salt,omitzero"`     // in base64; with the store key, it gives the name's keys
}

// checkpointKey holds the ledger's keys. As a note.Signer it is the Ed25519 one.
type checkpointKey struct {
	note.Verifier
	identity Identity
	private  ed25519.PrivateKey
	pq       *pqKey
}

func newCheckpointKey(storeKey *seal.Key, name string, salt []byte) (*checkpointKey, error) {
	private := ed25519.NewKeyFromSeed(storeKey.LedgerSeed(salt).Reveal())
	public, err := note.NewEd25519VerifierKey(name, private.Public().(ed25519.PublicKey))
	if err != nil {
		return nil, err
	}
	pq, err := newPQKey(storeKey, name, salt)
	if err != nil {
		return nil, err
	}
	verifier, err := note.NewVerifier(public)
	return &checkpointKey{verifier, Identity{Name: name, Key: public, PQKey: pq.public}, private, pq}, err
}

func (k *checkpointKey) Sign(message []byte) ([]byte, error) {
	return ed25519.Sign(k.private, message), nil
}

// checkpoint vouches for a tree. The package comment says for which trees that may be done.
func (k *checkpointKey) checkpoint(tree Tree) ([]byte, error) {
	return note.Sign(k.noteOf(tree), k)
}

func (k *checkpointKey) noteOf(tree Tree) *note.Note {
	return &note.Note{Text: checkpointText(k.Name(), tree)}
}

func checkpointText(name string, tree Tree) string {
	return fmt.Sprintf("%s\n%d\n%s\n", name, tree.N, tree.Hash)
}

// proveEntry returns the receipt of an entry in the tree of a size.
func proveEntry(hashes tlog.HashReader, size, index int64, line, checkpoint []byte) (string, error) {
	proof, err := tlog.ProveRecord(size, index, hashes)
	if err != nil {
		return "", err
	}
	const lineLength = 48 // enough for a hash, the index or the header
	text := make([]byte, 0, base64.StdEncoding.EncodedLen(len(line))+(len(proof)+2)*lineLength+len(checkpoint))
	text = base64.StdEncoding.AppendEncode(append(text, receiptHeader+"\nextra "...), line)
	text = fmt.Appendf(text, "\nindex %d\n", index)
	for _, hash := range proof {
		text = append(base64.StdEncoding.AppendEncode(text, hash[:]), '\n')
	}
	return string(append(append(text, '\n'), checkpoint...)), nil
}

var errNoCheckpoint = acl.Refuse(acl.InvalidRequest, "this is neither a checkpoint nor a receipt; give the whole text that "+
	"/api/ledger/checkpoint or a receipt route answered with")

// lineEnd includes the spaces that copying from a terminal or a message adds.
var lineEnd = regexp.MustCompile(`[ \t]*(\r\n?|\n)[ \t]*`)

// ParseTree returns the tree that a saved checkpoint or receipt names. It checks no signature: after a
// theft one would prove nothing, and what makes the file worth having is where it has been kept.
func ParseTree(saved []byte) (Tree, error) {
	decoded, err := textfile.Decode(saved)
	if err != nil {
		return Tree{}, errNoCheckpoint
	}
	text := lineEnd.ReplaceAllString(string(decoded), "\n")
	if strings.HasPrefix(text, receiptHeader+"\n") {
		_, text, _ = strings.Cut(text, "\n\n")
	}
	lines := strings.SplitN(text, "\n", 4)
	if len(lines) < 3 {
		return Tree{}, errNoCheckpoint
	}
	size, sizeErr := strconv.ParseInt(lines[1], 10, 64)
	root, rootErr := tlog.ParseHash(lines[2])
	if sizeErr != nil || size < 0 || rootErr != nil {
		return Tree{}, errNoCheckpoint
	}
	return Tree{N: size, Hash: root}, nil
}
