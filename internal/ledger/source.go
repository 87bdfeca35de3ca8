package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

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

	// After Expect, the bundle at which to start looking for a signature.
	firstBundle map[sigStart]int64
	// After Expect, the last bundle of each that has several entries. It is nil unless all were read.
	lastBundle map[sigStart]int64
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

// hashes reads the tiles of the tree of a size, each once.
func (s *Source) hashes(size int64) tlog.HashReader {
	tiles := map[tileID][]byte{}
	return tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, err error) {
		for _, index := range indexes {
			t := tlog.TileForIndex(tileHeight, index)
			id := tileID{t.L, t.N}
			if tiles[id] == nil {
				tiles[id], err = s.read(id, size)
				if err != nil {
					return nil, err
				}
			}
			hash, err := tlog.HashFromTile(t, tiles[id], index)
			if err != nil {
				return nil, fmt.Errorf("the mirror's %s is cut short", id.path(id.width(size)))
			}
			hashes = append(hashes, hash)
		}
		return hashes, nil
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
		origin, _, _ := bytes.Cut(checkpoint, []byte("\n"))
		checkpoint = fmt.Appendf(nil, "%s\n%d\n%s\n", origin, size, root)
	}
	proof, err := tlog.ProveRecord(size, index, hashes)
	return formatReceipt(line, index, proof, checkpoint), err
}

// ErrNotInMirror is wrapped by the error for a signature that has no entry in the tree that was asked for.
var ErrNotInMirror = errors.New("the mirror has no entry for this signature")

// find reads the bundles in turn, since a mirror has no index.
func (s *Source) find(sig string, tree wire.KeptTree) (firstIndex int64, first []byte, err error) {
	member := []byte(`"sig":"` + sig + `"`)
	from, to := s.bundlesOf(sig, tree.Size)
	for number := from; number < to; number++ {
		lines, err := s.bundle(number, tree.Size)
		if err != nil {
			return 0, nil, err
		}
		for i, line := range lines {
			if !bytes.Contains(line, member) {
				continue
			}
			index := number*tileWidth + int64(i)
			if e, err := parseLeaf(line); err == nil && tree.Holds(index, e.Actor, e.SHA256) {
				return index, line, nil
			}
			if first == nil {
				firstIndex, first = index, line
			}
		}
	}
	if first == nil {
		return 0, nil, fmt.Errorf("%w among its first %d", ErrNotInMirror, tree.Size)
	}
	return firstIndex, first, nil
}

// bundlesOf returns the bundles that may have a signature's entries in the tree of a size.
func (s *Source) bundlesOf(sig string, size int64) (from, to int64) {
	start := startOf([]byte(sig))
	from, expected := s.firstBundle[start]
	if !expected || s.lastBundle == nil {
		return from, bundleCount(size)
	}
	return from, min(max(from, s.lastBundle[start])+1, bundleCount(size))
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
	s.firstBundle, s.lastBundle = map[sigStart]int64{}, map[sigStart]int64{}
	for sig := range sigs {
		s.firstBundle[startOf([]byte(sig))] = notFound
	}
	var number int64
	for ; number < bundleCount(s.tree.N); number++ {
		lines, err := s.bundle(number, s.tree.N)
		if err != nil {
			s.lastBundle = nil
			break // A search that gets this far meets the error itself.
		}
		for _, line := range lines {
			start := startOf(sigIn(line))
			if first, expected := s.firstBundle[start]; first == notFound {
				s.firstBundle[start] = number
			} else if expected {
				s.lastBundle[start] = number
			}
		}
	}
	for start, first := range s.firstBundle {
		if first == notFound {
			s.firstBundle[start] = number
		}
	}
	s.fetch = remembering(s.fetch)
}

func remembering(fetch func(path string) ([]byte, error)) func(path string) ([]byte, error) {
	const most = 64
	var mu sync.Mutex
	files := map[string][]byte{}
	return func(path string) ([]byte, error) {
		mu.Lock()
		defer mu.Unlock()
		if data, ok := files[path]; ok {
			return data, nil
		}
		data, err := fetch(path)
		if err != nil {
			return nil, err
		}
		if len(files) == most {
			clear(files)
		}
		files[path] = data
		return data, nil
	}
}
