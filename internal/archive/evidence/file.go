package evidence

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"os"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/wire/bounded"
	"github.com/voidkeys/voidkeys/internal/wire/textfile"
)

// Digest is a snapshot's SHA-256.
type Digest = [sha256.Size]byte

// ErrNotEvidence is the fault of a file of another kind.
var ErrNotEvidence = errors.New(`this is not a file that "voidkeys evidence" wrote`)

// File is an open file of evidence, which any number of goroutines may read. Its signatures stay on disk:
// memory holds a few dozen bytes for each.
type File struct {
	Header
	Checkpoints [][]byte // signed notes
	Lists       []List

	text   io.ReaderAt
	closer io.Closer
	byTree map[ledger.Tree][][]byte
	index  []indexed // sorted by key
}

// indexed is where a signature is. Two snapshots that share a key only make a search longer.
type indexed struct {
	key [8]byte // the start of the snapshot's digest
	span
}

func compareKeys(a, b indexed) int { return bytes.Compare(a.key[:], b.key[:]) }

// Open reads a file through once, and refuses it if any block cannot be read.
func Open(name string) (*File, error) {
	if err := requireRegular(name); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	f, err := Parse(file)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", name, err), file.Close())
	}
	f.closer = file
	return f, nil
}

// Close closes what Open opened.
func (f *File) Close() error {
	if f.closer == nil {
		return nil
	}
	return f.closer.Close()
}

// Parse is Open for a text, which must stay readable.
func Parse(text io.ReaderAt) (*File, error) {
	text, err := asUTF8(text)
	if err != nil {
		return nil, err
	}
	f := &File{text: text, byTree: map[ledger.Tree][][]byte{}}
	for b, err := range blocks(whole(text)) {
		if err == nil && f.Version == 0 && b.label == labelHeader {
			if err := checkVersion(b); err != nil {
				return nil, err
			}
		}
		if err == nil {
			err = f.add(b)
		}
		if err != nil {
			return nil, fmt.Errorf("the evidence cannot be read: %w; get another copy", err)
		}
	}
	if f.Version == 0 {
		return nil, ErrNotEvidence
	}
	slices.SortStableFunc(f.index, compareKeys)
	return f, nil
}

func whole(text io.ReaderAt) io.Reader { return io.NewSectionReader(text, 0, math.MaxInt64) }

const maxUTF16 = 128 << 20

// asUTF8 holds a text in memory if it was saved as UTF-16, since its blocks could not be found again by their offsets.
func asUTF8(text io.ReaderAt) (io.ReaderAt, error) {
	var mark [2]byte
	_, _ = text.ReadAt(mark[:], 0) // Reading the blocks meets the same error.
	if mark != [2]byte{0xFF, 0xFE} && mark != [2]byte{0xFE, 0xFF} {
		return text, nil
	}
	decoded, err := bounded.Read(textfile.NewReader(whole(text)), maxUTF16)
	if errors.Is(err, bounded.ErrTooLarge) {
		return nil, errors.New("this is too large to be read as UTF-16; save it as UTF-8")
	}
	return bytes.NewReader(decoded), err
}

func checkVersion(header block) error {
	var h struct {
		Version int `json:"version"`
	}
	if json.Unmarshal(header.body, &h) == nil && h.Version > Version {
		return fmt.Errorf("this evidence is of version %d, and this voidkeys reads version %d; use a later release", h.Version, Version)
	}
	return nil
}

func (f *File) add(b block) error {
	if f.Version == 0 {
		return f.addHeader(b)
	}
	switch b.label {
	case labelHeader:
		return b.damaged("begins a second file")
	case labelCheckpoint:
		tree, err := ledger.ParseTree(b.body)
		if err != nil {
			return b.damaged("is damaged")
		}
		f.Checkpoints = append(f.Checkpoints, b.body)
		f.byTree[tree] = append(f.byTree[tree], b.body)
		return nil
	case labelList:
		f.Lists = append(f.Lists, List{})
		return b.decode(&f.Lists[len(f.Lists)-1])
	case labelSigned:
		_, digest, err := b.signed()
		f.index = append(f.index, indexed{[8]byte(digest[:]), b.span})
		return err
	}
	return b.damaged("is of an unknown kind")
}

func (f *File) addHeader(b block) error {
	if b.label != labelHeader {
		return b.damaged("has no " + labelHeader + " block before it")
	}
	err := b.decode(&f.Header)
	if err == nil && (f.Version != Version || f.Project == "") {
		return b.damaged("lacks its version or its project")
	}
	return err
}

func (b block) signed() (s Signed, digest Digest, err error) {
	if err := b.decode(&s); err != nil {
		return s, digest, err
	}
	sum, err := hex.DecodeString(s.SHA256)
	if err != nil || len(sum) != sha256.Size || hex.EncodeToString(sum) != s.SHA256 {
		return s, digest, b.damaged("names no snapshot")
	}
	return s, Digest(sum), nil
}

// CheckpointsOf returns the checkpoints that name a tree. Their signatures have not been checked.
func (f *File) CheckpointsOf(tree ledger.Tree) [][]byte { return f.byTree[tree] }

// Len is the number of signatures.
func (f *File) Len() int { return len(f.index) }

// Find returns the signatures of a snapshot, in the file's order. There may be several, as when it was signed again after a revocation.
func (f *File) Find(digest Digest) (found []Signed, err error) {
	wanted := indexed{key: [8]byte(digest[:])}
	i, _ := slices.BinarySearchFunc(f.index, wanted, compareKeys)
	for ; i < len(f.index) && f.index[i].key == wanted.key; i++ {
		s, of, err := f.signedAt(f.index[i].span)
		if err != nil {
			return nil, err
		}
		if of == digest {
			found = append(found, s)
		}
	}
	return found, nil
}

// Has reports whether the file has a signature of a snapshot.
func (f *File) Has(digest Digest) bool {
	found, _ := f.Find(digest)
	return len(found) > 0
}

// All gives every signature, in the file's order.
func (f *File) All() iter.Seq2[Signed, error] {
	return func(yield func(Signed, error) bool) {
		inOrder := slices.SortedFunc(slices.Values(f.index), func(a, b indexed) int { return cmp.Compare(a.start, b.start) })
		for _, place := range inOrder {
			s, _, err := f.signedAt(place.span)
			if !yield(s, err) {
				return
			}
		}
	}
}

func (f *File) signedAt(at span) (s Signed, digest Digest, err error) {
	b, err := newScanner(io.NewSectionReader(f.text, at.start, at.end-at.start)).next()
	if err == nil {
		s, digest, err = b.signed()
	}
	if err != nil {
		return s, digest, fmt.Errorf("the evidence changed while it was being read: %w", err)
	}
	return s, digest, nil
}
