package ledger

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"

	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

const (
	// indexStep is the most bundles that one transaction indexes.
	indexStep = 16
	// mostRows is how many rows a full bundle may be in before they are joined into one.
	mostRows = 64
)

// indexHead says which entries the index holds: those of a tree of full bundles.
type indexHead struct {
	id              int64
	size            int64
	root, indexRoot []byte
}

var indexHeads = seal.NewTable("ledger_indexed", 1, func(h *indexHead) []seal.Column {
	return []seal.Column{seal.Col("id", &h.id), seal.Col("size", &h.size), seal.Col("root", &h.root), seal.Col("index_root", &h.indexRoot)}
})

func emptyIndex() *indexHead {
	nothing := sha256.Sum256(nil)
	return &indexHead{id: 1, root: nothing[:], indexRoot: make([]byte, sha256.Size)}
}

// indexState is the index's head as a view may use it.
type indexState struct {
	indexHead
	stored   []byte // the MAC of the row
	unusable bool   // the row is altered or is another tree's, so the index counts as empty
}

func (v *view) readIndex() (indexState, error) {
	empty := emptyIndex()
	rows, err := indexHeads.Select(v.tx, `WHERE id = 1`)
	if err != nil || len(rows) == 0 {
		return indexState{indexHead: *empty, stored: indexHeads.MAC(v.tx.Key, empty)}, err
	}
	row := rows[0]
	if row.Err == nil {
		ours, err := v.extends(Tree{N: row.Value.size, Hash: [sha256.Size]byte(row.Value.root)})
		if ours || err != nil {
			return indexState{indexHead: row.Value, stored: row.MAC}, err
		}
	}
	return indexState{indexHead: *empty, stored: row.MAC, unusable: true}, nil
}

// askIndex returns for how many entries the index has answered, which is none if it is damaged.
func (v *view) askIndex(ask func(*trie) error) (indexed int64, err error) {
	index, err := v.readIndex()
	if err == nil {
		err = ask(newTrie(v.tx, index.indexRoot))
	}
	if broken, is := errors.AsType[brokenNode](err); is {
		offer(v.upkeep.brokenNodes, broken)
		return 0, nil
	}
	return index.size, err
}

// lockIndex keeps other processes from changing the index, and returns its row. No append waits for that lock.
func lockIndex(tx *store.Tx) (row seal.Row[indexHead], err error) {
	if err := indexHeads.InsertAll(tx, []*indexHead{emptyIndex()}); err != nil {
		return row, err
	}
	rows, err := indexHeads.Select(tx, `WHERE id = 1`+tx.ForUpdate())
	if len(rows) > 0 {
		row = rows[0]
	}
	return row, err
}

// indexWork is what follows from the next bundles that the index lacks. Working it out needs no lock.
type indexWork struct {
	from      indexState
	to        Tree
	items     []item
	summaries []*summary
	joined    map[int64][]byte // bundles that are in many rows, by their first index
}

// nextIndexWork returns nil if every full bundle is in the index.
func (v *view) nextIndexWork() (*indexWork, error) {
	from, err := v.readIndex()
	first := from.size / tileWidth
	end := min(first+indexStep, v.head.size/tileWidth)
	if err != nil || first == end && !from.unusable {
		return nil, err
	}
	w := &indexWork{from: from, joined: map[int64][]byte{}}
	for number := first; number < end; number++ {
		leaves, err := v.leaves(number)
		if err != nil {
			return nil, err
		}
		if v.last.rows > mostRows {
			w.joined[number*tileWidth] = joinLines(leaves)
		}
		if err := w.take(v, number, leaves); err != nil {
			return nil, err
		}
	}
	w.to, err = v.prefix(end * tileWidth)
	return w, err
}

// take adds a bundle's items, and the summaries of the spans that it completes. One that lacks a part is left to the patrol.
func (w *indexWork) take(v *view, number int64, leaves []leaf) error {
	for i := range leaves {
		if e, index := &leaves[i].Entry, number*tileWidth+int64(i); e.Type == typeSnapshot {
			w.items = append(w.items, signatureItem(e.Project, e.Sig, index), snapshotItem(e.SHA256, index))
		}
	}
	s, err := v.summarizeBundle(number, leaves)
	for s != nil {
		w.summaries = append(w.summaries, s)
		if s.parent().to() != s.to() {
			break
		}
		s, err = v.summarizeParts(s.parent())
	}
	return err
}

// save writes the work, unless another process has changed the index since it was read.
func (w *indexWork) save(tx *store.Tx) error {
	row, err := lockIndex(tx)
	if err != nil || !bytes.Equal(row.MAC, w.from.stored) {
		return err
	}
	root, err := newTrie(tx, w.from.indexRoot).add("", w.from.indexRoot, w.items)
	if err != nil {
		return err
	}
	for first, bundle := range w.joined {
		if err := replaceBundle(tx, first, bundle); err != nil {
			return err
		}
	}
	if err := summaries.SaveAll(tx, w.summaries); err != nil {
		return err
	}
	return indexHeads.Save(tx, &indexHead{id: 1, size: w.to.N, root: w.to.Hash[:], indexRoot: root})
}

// Index takes every full bundle into the index and the summaries. A server does that by itself.
func (l *Ledger) Index(ctx context.Context) error {
	for {
		var w *indexWork
		err := l.read(ctx, func(v *view) (err error) {
			w, err = v.nextIndexWork()
			if w == nil && err == nil {
				l.upkeep.indexed.Store(v.head.size / tileWidth * tileWidth)
			}
			return err
		})
		if w == nil || err != nil {
			return err
		}
		l.upkeep.indexed.Store(w.from.size)
		err = l.store.Write(ctx, func(tx *store.Tx) error {
			tx.Hurry()
			return w.save(tx)
		})
		if err == nil && w.from.unusable {
			l.noteIndexRepair(errors.New("the row of table ledger_indexed is altered, or is of another ledger"))
		}
		if err := l.mendIndex(ctx, err); err != nil {
			return err
		}
	}
}

// mendIndex empties the index if an error is a brokenNode, so that it is built again. It returns any other as it is.
// The rows stay, and are written over as the trie grows.
func (l *Ledger) mendIndex(ctx context.Context, found error) error {
	path, broken := errors.AsType[brokenNode](found)
	if !broken {
		return found
	}
	err := l.store.Write(ctx, func(tx *store.Tx) error {
		row, err := lockIndex(tx)
		if err != nil {
			return err
		}
		if row.Err == nil { // another process may have mended it meanwhile
			err = newTrie(tx, row.Value.indexRoot).check(string(path))
			if _, broken = errors.AsType[brokenNode](err); !broken {
				return err
			}
		}
		return indexHeads.Save(tx, emptyIndex())
	})
	if err == nil && broken {
		l.noteIndexRepair(found)
	}
	return err
}

func (l *Ledger) noteIndexRepair(cause error) {
	l.upkeep.repairs.Add(1)
	l.store.Log().Warn("the ledger's index is damaged; rebuilding it", "error", cause)
}

// indexAll is Index within the transaction that makes a store.
func indexAll(tx *store.Tx, h head, progress Progress) error {
	for {
		v, err := openView(tx, h, nil)
		if err != nil {
			return err
		}
		w, err := v.nextIndexWork()
		if w == nil || err != nil {
			return err
		}
		if err := w.save(tx); err != nil {
			return err
		}
		progress.Tell("Entries indexed", w.to.N, h.size/tileWidth*tileWidth)
	}
}
