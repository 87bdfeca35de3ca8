package ledger

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

// view is the ledger as one transaction sees it. Its methods return only what they have checked against
// the head. It holds every tile that it has read, so long work takes a new view every so often.
type view struct {
	tx    *store.Tx
	head  head
	tiles map[tileID]*tile
	// key may vouch for the tree and its prefixes. Only Ledger.read sets it.
	key *checkpointKey

	edge      edge
	last      storedBundle      // the one that was read last
	summaries map[span]*summary // that it has read or made; nil where it has found none
	upkeep    *upkeep           // hears of damage to the index and the summaries
}

// edge holds tiles that were read ahead, mostly from the right of the tree, as they are stored and unchecked.
type edge map[tileID][]byte

// askEdge has the tiles that most views need read along with the head: the partial ones of a tree of up to 16 million
// entries, and the last full one.
func askEdge(tx *store.Tx) edge {
	e := edge{}
	tx.Ask(func(row db.Scanner) error {
		var id tileID
		var hashes []byte
		if row.Scan(&id.level, &id.number, &hashes) == nil { // SQLite lets any column hold any type
			e[id] = hashes
		}
		return nil
	}, edgeQuery)
	return e
}

var edgeQuery = strings.Join([]string{edgeTile(0, "256 - 1"), edgeTile(0, "256"), edgeTile(1, "65536"), edgeTile(2, "16777216")}, " UNION ALL ")

func edgeTile(level int, divisor string) string {
	return fmt.Sprintf(`SELECT level, number, hashes FROM ledger_tiles WHERE level = %d AND number = (SELECT size FROM ledger WHERE id = 1) / %s`, level, divisor)
}

// openView reads the partial tiles, which are the tree's right edge, and checks that they give its root.
// It reads none that is in e, which may be nil.
func openView(tx *store.Tx, h head, e edge) (*view, error) {
	v := &view{tx: tx, head: h, tiles: map[tileID]*tile{}, edge: e, summaries: map[span]*summary{}, upkeep: new(upkeep)}
	var places []string
	for level := range maxLevel + 1 {
		id := lastTile(level, h.size)
		if id.width(h.size) == 0 {
			continue
		}
		t, err := v.readTile(id)
		if err != nil {
			return nil, err
		}
		v.tiles[id] = t
		places = append(places, id.path(id.width(h.size)))
	}
	if h.untiled > 0 {
		if err := v.addUntiled(); err != nil {
			return nil, err
		}
		places = append(places, fmt.Sprintf("entries %d to %d", h.size-h.untiled, h.size-1))
	}
	tree, err := v.prefix(h.size)
	if err != nil {
		return nil, err
	}
	if tree != h.tree() {
		return nil, broken(tx.Key, "the ledger has an altered hash in %s", strings.Join(places, " or "))
	}
	return v, nil
}

// addUntiled completes the last tile from the entries that it lacks.
func (v *view) addUntiled() error {
	id := lastTile(0, v.head.size)
	stored, err := v.readBundle(id.number)
	if err != nil {
		return err
	}
	t, width := v.tiles[id], id.width(v.head.size)
	if len(stored.lines) < width {
		return broken(v.tx.Key, "one of the ledger's entries %d to %d is missing", id.number*tileWidth, v.head.size-1)
	}
	for _, line := range stored.lines[len(t.hashes()):width] {
		t.add(tlog.RecordHash(line))
	}
	return nil
}

const tileQuery = `SELECT hashes FROM ledger_tiles WHERE level = $1 AND number = $2`

// askTile has a tile that the view lacks read by the next Flush, for readTile.
func (v *view) askTile(id tileID) {
	if v.tiles[id] != nil || v.edge == nil {
		return
	}
	v.tx.Ask(func(row db.Scanner) error {
		var hashes []byte
		if row.Scan(&hashes) == nil {
			v.edge[id] = hashes
		}
		return nil
	}, tileQuery, id.level, id.number)
}

// readTile checks only the tile's length.
func (v *view) readTile(id tileID) (_ *tile, err error) {
	data, read := v.edge[id]
	if !read {
		data, err = db.Value[[]byte](v.tx, tileQuery, id.level, id.number)
		if err != nil {
			return nil, err
		}
	}
	width := id.width(v.head.size - v.head.untiled)
	if len(data) != width*tlog.HashSize {
		return nil, v.damagedTile(id, fmt.Sprintf("has %d bytes in place of %d hashes", len(data), width))
	}
	t := new(tile)
	for row := range t {
		t[row] = make([]tlog.Hash, 0, width>>row)
	}
	for hash := range slices.Chunk(data, tlog.HashSize) {
		t.add(tlog.Hash(hash))
	}
	return t, nil
}

// tile returns a tile of the tree. One that the view does not hold yet is full.
func (v *view) tile(id tileID) (*tile, error) {
	if t := v.tiles[id]; t != nil {
		return t, nil
	}
	parent, err := v.tile(tileID{id.level + 1, id.number / tileWidth})
	if err != nil {
		return nil, err
	}
	t, err := v.readTile(id)
	if err != nil {
		return nil, err
	}
	if t.top() != parent.hashes()[id.number%tileWidth] {
		return nil, v.damagedTile(id, "has an altered hash")
	}
	v.tiles[id] = t
	return t, nil
}

func (v *view) damagedTile(id tileID, how string) error {
	recheck := func(v *view) error {
		_, err := v.tile(id)
		return err
	}
	return v.damaged(recheck, "the ledger's %s %s", id.path(id.width(v.head.size)), how)
}

// ReadHashes implements tlog.HashReader, which makes every proof of package tlog available.
func (v *view) ReadHashes(indexes []int64) ([]tlog.Hash, error) { return readHashes(indexes, v.tile) }

func readHashes(indexes []int64, read func(tileID) (*tile, error)) ([]tlog.Hash, error) {
	hashes := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		height, n := tlog.SplitStoredHashIndex(index)
		row := height % tileHeight
		inRow := int64(tileWidth >> row)
		t, err := read(tileID{height / tileHeight, n / inRow})
		if err != nil {
			return nil, err
		}
		hashes[i] = t[row][n%inRow]
	}
	return hashes, nil
}

// prefix returns the tree of the first entries. The ledger must have that many.
func (v *view) prefix(size int64) (Tree, error) {
	root, err := tlog.TreeHash(size, v)
	return Tree{N: size, Hash: root}, err
}

// extends reports whether a tree is the ledger's own, or one that it has grown from.
func (v *view) extends(tree Tree) (bool, error) {
	if tree.N > v.head.size {
		return false, nil
	}
	own, err := v.prefix(tree.N)
	return own == tree, err
}

// addHash puts a leaf's hash at the end of the tree, and the hash of each tile that it fills in the tile above.
func (v *view) addHash(hash tlog.Hash) {
	for level := 0; ; level++ {
		id := lastTile(level, v.head.size)
		if v.tiles[id] == nil {
			v.tiles[id] = new(tile)
		}
		t := v.tiles[id]
		t.add(hash)
		if !t.full() {
			break
		}
		hash = t.top()
	}
	v.head.size++
}

// forgetFullTiles keeps a view that goes on being appended to from growing.
func (v *view) forgetFullTiles() {
	maps.DeleteFunc(v.tiles, func(_ tileID, t *tile) bool { return t.full() })
}
