package ledger

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"errors"
	"iter"
	"slices"

	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// Store returns the store that the ledger is in.
func (l *Ledger) Store() *store.Store { return l.store }

// ReadLabel returns the label of the ledger's mirror, which is empty if the ledger's head is damaged or gone.
func ReadLabel(tx *store.Tx) (Label, error) {
	h, err := soundHead(tx)
	if h == nil {
		return Label{}, err
	}
	return h.label(tx.Key)
}

func (h *head) label(storeKey *seal.Key) (Label, error) {
	key, err := newCheckpointKey(storeKey, h.name, h.salt)
	if err != nil {
		return Label{}, err
	}
	label := Label{Identity: key.identity, Salt: h.salt}
	label.Previous, err = h.earlierNames()
	label.MAC = label.mac(storeKey)
	return label, err
}

// Authentic reports whether a label is as a store with this key wrote it.
func (l *Label) Authentic(storeKey *seal.Key) bool {
	key, err := newCheckpointKey(storeKey, l.Name, l.Salt)
	if err != nil {
		return false
	}
	claimed := l.Identity
	claimed.PQKey = cmp.Or(claimed.PQKey, key.identity.PQKey) // a label of format 2 has none
	return claimed == key.identity && hmac.Equal(l.MAC, l.mac(storeKey))
}

// Had reports whether a name is one of the ledger's earlier ones.
func (l *Label) Had(name string) bool {
	return slices.ContainsFunc(l.Previous, Identity{Name: name}.sameName)
}

// MendLabel has the source use a copy of the mirror's label, if that itself is lost or altered.
func (s *Source) MendLabel(storeKey *seal.Key, spare Label) {
	if !s.label.Authentic(storeKey) {
		s.label = spare
	}
}

// ErrBehind is wrapped by the refusal for a store whose mirror is newer than it.
var ErrBehind = errors.New("the store is behind its mirror")

type behind struct{ error }

func (b behind) Unwrap() []error { return []error{b.error, ErrBehind} }

// Behind is store.RolledBack for what a mirror has shown.
func Behind(storeKey *seal.Key, format string, args ...any) error {
	return behind{store.RolledBack(storeKey, format, args...)}
}

// Superseded is the refusal for a database whose mirror has been taken over by a restored or repaired copy of it.
func Superseded(storeKey *seal.Key, name string) error {
	return Behind(storeKey, "the mirror goes on under the name %q, which a restore or a repair gave to another copy of this store", name)
}

// Paths yields the path of each tile and bundle that a mirror needs for the tree of a size. The partial ones come
// first, since they are removed some time after the tree has grown.
func Paths(size int64) iter.Seq[string] {
	return func(yield func(string) bool) {
		for level := entriesLevel; level <= maxLevel; level++ {
			id := tileID{level, lastTile(max(level, 0), size).number}
			if width := id.width(size); width > 0 && !yield(id.path(width)) {
				return
			}
		}
		for level := entriesLevel; level <= maxLevel; level++ {
			for number := range lastTile(max(level, 0), size).number {
				if !yield(tileID{level, number}.path(tileWidth)) {
					return
				}
			}
		}
	}
}

// Files returns the tile or the bundle at a path, and after a bundle the key lists that its entries name. The first
// has no data if the ledger has yet to get that far.
func (l *Ledger) Files(ctx context.Context, path string) (files []File, err error) {
	id, width, ok := parseTilePath(path)
	if !ok {
		return nil, errNoTile
	}
	err = l.read(ctx, func(v *view) (err error) {
		files = []File{{Path: path}}
		if width > id.width(v.head.size) {
			return nil
		}
		files[0].Data, err = v.tileData(id, width)
		if err != nil || id.level != entriesLevel {
			return err
		}
		first := id.number * tileWidth
		lists, err := v.listFiles(first, first+int64(width))
		files = append(files, lists...)
		return err
	})
	return files, err
}

// FindTree stands in for the checkpoint of a mirror that has lost it. It returns the tree of the mirror's full bundles,
// and reports whether the ledger has all the entries in those and in the widest partial one after them.
// fetch returns nil for a file that is absent.
func (l *Ledger) FindTree(ctx context.Context, fetch func(path string) ([]byte, error)) (tree Tree, hasAll bool, err error) {
	id := tileID{level: entriesLevel}
	for width := tileWidth; width > 0; {
		theirs, err := fetch(id.path(width))
		if err != nil {
			return tree, false, err
		}
		if theirs == nil {
			width--
			continue
		}
		if ours, err := l.Files(ctx, id.path(width)); err != nil || !bytes.Equal(ours[0].Data, theirs) {
			return tree, false, err
		}
		if width < tileWidth {
			break
		}
		id.number++
	}
	if id.number == 0 {
		return Tree{}, true, nil
	}
	err = l.read(ctx, func(v *view) (err error) {
		tree, err = v.prefix(id.number * tileWidth)
		return err
	})
	return tree, err == nil, err
}

// LastAuditSeq returns the number of the audit record whose entry is the mirror's last, or 0. Nothing vouches for it.
func (s *Source) LastAuditSeq() (int64, error) {
	for number := bundleCount(s.tree.N) - 1; number >= 0; number-- {
		lines, err := s.bundle(number, s.tree.N)
		if err != nil {
			return 0, err
		}
		for _, line := range slices.Backward(lines) {
			if hasType(line, typeAudit) {
				entry, err := parseLeaf(line)
				return entry.Seq, err
			}
		}
	}
	return 0, s.noTree
}
