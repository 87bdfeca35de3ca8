package ledger

import (
	"time"

	"golang.org/x/mod/sumdb/tlog"
)

// growth is entries that a view has taken in, and whose rows have yet to be written.
type growth struct {
	leaves []leaf
	tiled  int64 // the size of the tree that the stored tiles were of
}

// grow adds entries to the view and its head. It writes nothing, and the view is of no use unless the growth is saved.
// Unless the last tile is wanted, its hashes are left to be worked out from the entries until it is full.
func (v *view) grow(leaves []leaf, withLastTile bool) (growth, error) {
	h := &v.head
	g := growth{leaves, h.size - h.untiled}
	for i := range leaves {
		v.addHash(tlog.RecordHash(leaves[i].line))
		h.auditSeq = max(h.auditSeq, leaves[i].Seq)
	}
	v.edge, v.last = nil, storedBundle{}
	h.untiled = min(h.size-g.tiled, h.size%tileWidth)
	if withLastTile {
		h.untiled = 0
	}
	tree, err := v.prefix(h.size)
	h.root = tree.Hash[:]
	if err == nil && len(leaves) > 0 {
		h.lastAt, err = time.Parse(timeLayout, leaves[len(leaves)-1].At)
	}
	return g, err
}

// save writes the entries and tiles of a growth, after the new head. If that was not written, nor are they.
func (v *view) save(g growth) error {
	mac := heads.MAC(v.tx.Key, &v.head)
	var entries, tiles [][]any
	for first, rest := v.head.size-int64(len(g.leaves)), g.leaves; len(rest) > 0; {
		n := min(int64(len(rest)), tileWidth-first%tileWidth) // a row holds entries of one bundle
		entries = append(entries, []any{first, joinLines(rest[:n]), mac})
		first, rest = first+n, rest[n:]
	}
	for _, t := range tlog.NewTiles(tileHeight, g.tiled, v.head.size-v.head.untiled) {
		tiles = append(tiles, []any{t.L, t.N, v.tiles[tileID{t.L, t.N}].bytes(), mac})
	}
	if err := v.tx.Queue(`INSERT INTO ledger_entries (first_index, entries) SELECT $1, $2 FROM ledger WHERE id = 1 AND mac = $3`, entries); err != nil {
		return err
	}
	return v.tx.Queue(`INSERT INTO ledger_tiles (level, number, hashes) SELECT $1, $2, $3 FROM ledger WHERE id = 1 AND mac = $4
		ON CONFLICT (level, number) DO UPDATE SET hashes = excluded.hashes`, tiles)
}

// append writes entries that are ready made, with all of their tiles and the new head. The transaction must hold
// the append lock, and is of no use after an error.
func (v *view) append(leaves []leaf) error {
	if len(leaves) == 0 && v.head.untiled == 0 {
		return nil
	}
	g, err := v.grow(leaves, true)
	if err != nil {
		return err
	}
	if err := heads.Save(v.tx, &v.head); err != nil {
		return err
	}
	return v.save(g)
}
