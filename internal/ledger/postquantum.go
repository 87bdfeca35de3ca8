package ledger

import (
	"encoding/binary"
	"slices"
	"sync"

	"filippo.io/mldsa"
	"golang.org/x/mod/sumdb/note"

	"github.com/voidkeys/voidkeys/internal/ledger/proof"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// pqKey is the ledger's ML-DSA-44 key. A signature costs as much as twenty by Ed25519, and takes 3.3 kB.
type pqKey struct {
	name, public string
	id           uint32
	private      *mldsa.PrivateKey

	mu     sync.Mutex
	tree   Tree
	signed []byte // the checkpoint of tree, or nil
}

func newPQKey(storeKey *seal.Key, name string, salt []byte) (*pqKey, error) {
	private, err := mldsa.NewPrivateKey(mldsa.MLDSA44(), storeKey.LedgerPQSeed(salt).Reveal())
	if err != nil {
		return nil, err
	}
	key := &pqKey{name: name, private: private}
	key.public, key.id = proof.PQKeyText(name, private.PublicKey())
	return key, nil
}

// pqSigner is a pqKey as the note.Signer of one kind of note.
type pqSigner struct {
	key  *pqKey
	sign func(text []byte) ([]byte, error)
}

func (s pqSigner) Name() string                     { return s.key.name }
func (s pqSigner) KeyHash() uint32                  { return s.key.id }
func (s pqSigner) Sign(text []byte) ([]byte, error) { return s.sign(text) }

// forTree signs the checkpoint of a tree, as in c2sp.org/tlog-cosignature.
//
// The timestamp is zero, since any other says that the tree is the largest so far, and a mirror that catches up gets
// smaller ones. With that and deterministic signing, every process makes the same bytes for a tree.
func (k *pqKey) forTree(tree Tree) note.Signer {
	return pqSigner{k, func([]byte) ([]byte, error) {
		var timestamp, start [8]byte
		name := append([]byte{byte(len(k.name))}, k.name...) //nolint:gosec // see CheckName
		end := binary.BigEndian.AppendUint64(nil, uint64(tree.N))
		message := slices.Concat([]byte("subtree/v1\n\x00"), name, timestamp[:], name, start[:], end, tree.Hash[:])
		sig, err := k.private.SignDeterministic(message, &mldsa.Options{})
		return append(timestamp[:], sig...), err
	}}
}

func (k *pqKey) forHandover() note.Signer {
	return pqSigner{k, func(text []byte) ([]byte, error) {
		return k.private.SignDeterministic(text, &mldsa.Options{Context: proof.HandoverContext})
	}}
}

// fullCheckpoint is checkpoint with the signatures of both keys. That of the largest tree is kept, since anyone may ask for it.
func (k *checkpointKey) fullCheckpoint(tree Tree) ([]byte, error) {
	k.pq.mu.Lock()
	defer k.pq.mu.Unlock()
	if k.pq.signed != nil && k.pq.tree == tree {
		return slices.Clone(k.pq.signed), nil
	}
	signed, err := note.Sign(k.noteOf(tree), k, k.pq.forTree(tree))
	if err == nil && tree.N >= k.pq.tree.N {
		k.pq.tree, k.pq.signed = tree, slices.Clone(signed)
	}
	return signed, err
}
