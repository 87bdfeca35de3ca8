package ledger

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/ledger/proof"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// The files of a mirror that are not tiles.
const (
	CheckpointFile = "checkpoint"
	LabelFile      = "ledger.json"
)

// Label says whose a mirror is. With the salt, whoever has the store key can check the mirror's checkpoint
// whatever has become of the database.
type Label struct {
	Identity
	Salt     []byte     `json:"salt"`
	Previous []Identity `json:"previous"`
	MAC      []byte     `json:"mac"` // of Previous, which no checkpoint covers
}

func (l *Label) mac(storeKey *seal.Key) []byte {
	mac := storeKey.BackupMAC() // a backup begins with a brace, so neither can pass for the other
	_, _ = fmt.Fprintf(mac, "mirror %q", l.Key)
	for _, earlier := range l.Previous {
		_, _ = fmt.Fprintf(mac, " %q %q", earlier.Name, earlier.Key)
		if earlier.Salt != "" || earlier.Handover != "" {
			_, _ = fmt.Fprintf(mac, " salt %q handover %q", earlier.Salt, earlier.Handover)
		}
		if earlier.PQKey != "" {
			_, _ = fmt.Fprintf(mac, " pqKey %q", earlier.PQKey)
		}
	}
	return mac.Sum(nil)
}

// File is a tile, a bundle of entries, or a key list that an entry names.
type File struct {
	Path string
	Data []byte
	// FullAt is, for a partial one, the size of the tree in which it is full. Otherwise it is 0.
	FullAt int64
}

// Batch takes a mirror from one tree to a larger one.
type Batch struct {
	Label      Label
	Files      []File // all that the larger tree has and the smaller lacks
	Checkpoint []byte
	Size       int64 // of the larger tree

	Total    int64 // the size of the whole ledger, which may take more batches
	AuditSeq int64 // of the last audit record that has an entry in it
}

// After returns the batch that follows a tree, which the ledger must extend. A batch is a few megabytes at most.
func (l *Ledger) After(ctx context.Context, from Tree) (b Batch, err error) {
	err = l.read(ctx, func(v *view) (err error) {
		if extends, err := v.extends(from); from.N > 0 && !extends {
			return cmp.Or(err, errors.New("the ledger does not extend the mirror's tree"))
		}
		b = Batch{Total: v.head.size, AuditSeq: v.head.auditSeq}
		b.Label, err = v.head.label(v.tx.Key)
		if err != nil {
			return err
		}
		b.Size = min((from.N/tileWidth+verifyStep)*tileWidth, v.head.size)
		b.Files, err = v.files(from.N, b.Size)
		if err != nil {
			return err
		}
		tree, err := v.prefix(b.Size)
		if err == nil {
			b.Checkpoint, err = v.key.fullCheckpoint(tree)
		}
		return err
	})
	return b, err
}

func (v *view) files(from, to int64) ([]File, error) {
	files, err := v.listFiles(from, to)
	if err != nil {
		return nil, err
	}
	for _, t := range tlog.NewTiles(tileHeight, from, to) {
		ids := []tileID{{t.L, t.N}}
		if t.L == 0 {
			ids = append(ids, tileID{entriesLevel, t.N})
		}
		for _, id := range ids {
			file := File{Path: id.path(t.W)}
			file.Data, err = v.tileData(id, t.W)
			if err != nil {
				return nil, err
			}
			if t.W < tileWidth {
				file.FullAt = (t.N + 1) << (tileHeight * (t.L + 1))
			}
			files = append(files, file)
		}
	}
	return files, nil
}

// ErrForeign is wrapped by the error for a mirror that is junk, or belongs to another store.
var ErrForeign = errors.New("it is not this ledger's")

// openOwn returns the tree and the signer of a checkpoint that was signed under this store key and one of some salts, and that salt.
func openOwn(storeKey *seal.Key, checkpoint []byte, salts ...[]byte) (_ Tree, signer Identity, salt []byte, _ error) {
	for _, salt := range salts {
		key, err := newCheckpointKey(storeKey, proof.Origin(checkpoint), salt)
		if err == nil {
			_, err = note.Open(checkpoint, note.VerifierList(key))
		}
		if tree, bad := ParseTree(checkpoint); err == nil && bad == nil {
			return tree, key.identity, salt, nil
		}
	}
	return Tree{}, Identity{}, nil, fmt.Errorf("%w: %w", ErrForeign, ErrUnsigned)
}

// ErrUnsigned is wrapped, beside ErrForeign, by the error for a checkpoint that no key of this store has signed.
var ErrUnsigned = errors.New("its checkpoint is damaged, or was not signed by this store")

// salts returns those of all the label's names. A mirror's checkpoint is of an earlier name than its label while it is being taken over.
func (l *Label) salts() [][]byte {
	salts := [][]byte{l.Salt}
	for _, earlier := range l.Previous {
		salt, _ := base64.StdEncoding.DecodeString(earlier.Salt) // a wrong one opens nothing
		salts = append(salts, salt)
	}
	return salts
}

// CheckMirror returns the tree of a mirror's checkpoint, if the ledger has or had that name and extends it. The
// checkpoint and the label must have been read before the call: any that are newer than the database's snapshot
// would look like a rollback.
//
// The error is an IntegrityFailure if this store signed the checkpoint, has not been restored since, and
// cannot show that it extends it. So damaging a ledger does not hide that it was put back.
func (l *Ledger) CheckMirror(ctx context.Context, checkpoint []byte, theirs Label) (Tree, error) {
	storeKey := l.store.Key()
	ours, err := store.Get(ctx, l.store, ReadLabel)
	if err != nil {
		return Tree{}, err
	}
	if seen := l.seen.Load(); ours.Name == "" && seen != nil {
		ours = Label{Identity: seen.key.identity, Salt: seen.head.salt}
	}
	if theirs.Had(ours.Name) && theirs.Authentic(storeKey) {
		return Tree{}, Superseded(storeKey, theirs.Name)
	}
	tree, signer, _, err := openOwn(storeKey, checkpoint, append(theirs.salts(), ours.salts()...)...)
	if err != nil {
		return Tree{}, err
	}
	var size int64
	var extends bool
	err = l.read(ctx, func(v *view) (err error) {
		size = v.head.size
		extends, err = v.extends(tree)
		return err
	})
	switch renamed := ours.Had(signer.Name); {
	case acl.CodeOf(err) == acl.IntegrityFailure:
		return Tree{}, store.WithRunbook(fmt.Errorf("the ledger cannot be compared with its mirror, because %w", err))
	case err != nil:
		return Tree{}, err
	case renamed && !extends:
		return Tree{}, fmt.Errorf(`%w: it has entries under the earlier name %q that the ledger lacks; `+
			`restore into an empty database with this mirror as --ledger, or keep it and give servers a new place`, ErrForeign, signer.Name)
	case !extends:
		return Tree{}, Behind(storeKey, "the ledger, which has %d entries, does not begin with the %d that its mirror has", size, tree.N)
	case !renamed && signer.Key != ours.Key:
		return Tree{}, fmt.Errorf("%w: it has the name %q, which this ledger never had", ErrForeign, signer.Name)
	}
	return tree, nil
}

func (id Identity) sameName(other Identity) bool { return id.Name == other.Name }
