package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/voidkeys/voidkeys/internal/host/memo"
	"github.com/voidkeys/voidkeys/internal/ledger/proof"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// Source reads a mirror or an export, and needs no store. Nothing that it returns is known to be true:
// entries count once they give a trusted root, and a receipt once it has been verified like any other.
type Source struct {
	fetch      func(path string) ([]byte, error)
	label      Label // empty if it is lost
	checkpoint []byte
	tree       Tree
	noTree     error // why there is no tree; a checkpoint that was saved elsewhere can stand in

	// After Expect, the index at which to start looking for a signature.
	firstIndex map[sigStart]int64
	// After Expect, the last index of each that has several entries. It is nil unless all were read.
	lastIndex map[sigStart]int64
	// After Expect, the hashes that were worked out last. Neighbours' proofs share nearly all of theirs.
	nodes *memo.Map[int64, tlog.Hash]
}

// NewSource reads a mirror's checkpoint. fetch returns fs.ErrNotExist for a file that is absent.
func NewSource(fetch func(path string) ([]byte, error)) *Source {
	checkpoint, fetchErr := fetch(CheckpointFile)
	s := &Source{fetch: fetch, checkpoint: checkpoint}
	switch tree, err := ParseTree(checkpoint); {
	case fetchErr != nil:
		s.noTree = fmt.Errorf(`cannot read the mirror's checkpoint (%w); give what --ledger-mirror or "voidkeys ledger export" wrote`, fetchErr)
	case err != nil:
		s.noTree = errors.New("the mirror's checkpoint is damaged")
	default:
		s.tree = tree
	}
	if text, err := fetch(LabelFile); err != nil || json.Unmarshal(text, &s.label) != nil {
		s.label = Label{}
	}
	return s
}

// read returns a tile that is at least as wide as in the tree of a size. The mirror may have only a later one.
func (s *Source) read(id tileID, size int64) (data []byte, err error) {
	least := id.width(size)
	for _, width := range slices.Compact([]int{max(least, id.width(s.tree.N)), least, tileWidth}) {
		data, err = s.fetch(id.path(width))
		if !errors.Is(err, fs.ErrNotExist) {
			return data, err
		}
	}
	return nil, fmt.Errorf("the mirror lacks %s", id.path(least))
}

// bundle returns the entries that a bundle has in the tree of a size.
func (s *Source) bundle(number, size int64) ([][]byte, error) {
	id := tileID{entriesLevel, number}
	data, err := s.read(id, size)
	if err != nil {
		return nil, err
	}
	lines, whole := splitBundle(data)
	if !whole || len(lines) < id.width(size) {
		return nil, fmt.Errorf("the mirror's %s is cut short", id.path(id.width(size)))
	}
	return lines[:id.width(size)], nil
}

func (s *Source) bundles(size int64) bundles {
	return func(number int64) ([][]byte, error) { return s.bundle(number, size) }
}

// hashes reads the tiles of the tree of a size, each once.
func (s *Source) hashes(size int64) tlog.HashReader {
	tiles := map[tileID][]byte{}
	derive := func(index int64) (hash tlog.Hash, err error) {
		t := tlog.TileForIndex(tileHeight, index)
		id := tileID{t.L, t.N}
		if tiles[id] == nil {
			tiles[id], err = s.read(id, size)
			if err != nil {
				return hash, err
			}
		}
		hash, err = tlog.HashFromTile(t, tiles[id], index)
		if err != nil {
			return hash, fmt.Errorf("the mirror's %s is cut short", id.path(id.width(size)))
		}
		return hash, nil
	}
	return tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, err error) {
		hashes = make([]tlog.Hash, len(indexes))
		for i := 0; i < len(indexes) && err == nil; i++ {
			hashes[i], err = s.nodes.Get(indexes[i], derive)
		}
		return hashes, err
	})
}

// Receipt makes the receipt of a signature's first entry that no exception withdraws, or else of its first,
// for the tree of a size or the Latest. The signature is in padded standard base64. Only the latest tree has a
// signed checkpoint.
func (s *Source) Receipt(sig string, size int64, except ...wire.Exception) (string, error) {
	if size == Latest {
		size = s.tree.N
	}
	switch {
	case s.noTree != nil:
		return "", s.noTree
	case size > s.tree.N:
		return "", fmt.Errorf("the mirror has %d entries, and the tree of %d is needed; use a later one", s.tree.N, size)
	}
	index, line, err := s.find(sig, wire.KeptTree{Size: size, Except: except})
	if err != nil {
		return "", err
	}
	hashes, checkpoint := s.hashes(size), s.checkpoint
	if size < s.tree.N {
		root, err := tlog.TreeHash(size, hashes)
		if err != nil {
			return "", err
		}
		checkpoint = []byte(checkpointText(proof.Origin(checkpoint), Tree{N: size, Hash: root}))
	}
	return proveEntry(hashes, size, index, line, checkpoint)
}

// ErrNotInMirror is wrapped by the error for a signature that has no entry in the tree that was asked for.
var ErrNotInMirror = errors.New("the mirror has no entry for this signature")

// find reads the bundles in turn, since a mirror has no index.
func (s *Source) find(sig string, tree wire.KeptTree) (index int64, best []byte, err error) {
	member := []byte(`"sig":"` + sig + `"`)
	from, to := s.placesOf(sig, tree.Size)
	err = s.bundles(tree.Size).each(from, to, func(at int64, line []byte) error {
		if !bytes.Contains(line, member) {
			return nil
		}
		if len(tree.Except) == 0 || holds(tree, at, line) {
			index, best = at, line
			return errEnough
		}
		if best == nil {
			index, best = at, line
		}
		return nil
	})
	if err == nil && best == nil {
		err = fmt.Errorf("%w among its first %d", ErrNotInMirror, tree.Size)
	}
	return index, best, err
}

func holds(tree wire.KeptTree, index int64, line []byte) bool {
	e, err := parseLeaf(line)
	return err == nil && tree.Holds(index, e.Actor, e.SHA256)
}

// placesOf returns the indexes at which a signature's entries may be in the tree of a size.
func (s *Source) placesOf(sig string, size int64) (from, to int64) {
	start := startOf([]byte(sig))
	from, expected := s.firstIndex[start]
	if !expected || s.lastIndex == nil {
		return from, size
	}
	return from, min(max(from, s.lastIndex[start])+1, size)
}

// sigStart is the start of a signature in base64. Two that share it only make a search longer.
type sigStart [12]byte

func startOf(sig []byte) (start sigStart) {
	copy(start[:], sig)
	return start
}

// Expect prepares for many calls of Receipt, which may then be concurrent. It finds all the signatures in
// one reading of the mirror, and from then on keeps the files that were read last.
func (s *Source) Expect(sigs iter.Seq[string]) {
	const notFound = -1
	s.firstIndex, s.lastIndex = map[sigStart]int64{}, map[sigStart]int64{}
	for sig := range sigs {
		s.firstIndex[startOf([]byte(sig))] = notFound
	}
	var read int64
	err := s.bundles(s.tree.N).each(0, s.tree.N, func(index int64, line []byte) error {
		start := startOf(sigIn(line))
		if first, expected := s.firstIndex[start]; first == notFound {
			s.firstIndex[start] = index
		} else if expected {
			s.lastIndex[start] = index
		}
		read++
		return nil
	})
	if err != nil { // a search that gets this far meets the error itself
		s.lastIndex = nil
	}
	for start, first := range s.firstIndex {
		if first == notFound {
			s.firstIndex[start] = read
		}
	}
	s.fetch = remembering(s.fetch)
	s.nodes = memo.New[int64, tlog.Hash](rememberedNodes)
}

func remembering(fetch func(path string) ([]byte, error)) func(path string) ([]byte, error) {
	files := memo.New[string, []byte](rememberedFiles)
	return func(path string) ([]byte, error) { return files.Get(path, fetch) }
}

const (
	rememberedFiles = 64
	rememberedNodes = 16 * tileWidth
)
