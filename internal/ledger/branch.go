package ledger

import (
	"errors"
	"slices"

	"golang.org/x/mod/sumdb/tlog"
)

// branch is a tree that the store key vouches for, with the tiles of it that could be proved.
type branch struct {
	Tree
	remains *remains
	tiles   map[tileID]*tile // nil for one that no guess gave
	forked  bool             // one of its entries is not the one that an earlier branch has at that index
}

// prove returns nil if no guess at the tree's edge gives its root.
func (r *remains) prove(tree Tree) *branch {
	var ids []tileID
	for level := range maxLevel + 1 {
		if id := lastTile(level, tree.N); id.width(tree.N) > 0 {
			ids = append(ids, id)
		}
	}
	v := &view{head: head{size: tree.N}, tiles: map[tileID]*tile{}}
	guesses := make([][]*tile, len(ids))
	var fits func(from int) bool
	fits = func(from int) bool {
		if from == len(ids) {
			got, err := v.prefix(tree.N)
			return err == nil && got == tree
		}
		return slices.ContainsFunc(guesses[from], func(t *tile) bool {
			v.tiles[ids[from]] = t
			return fits(from + 1)
		})
	}
	for way := range ways {
		for i, id := range ids {
			guesses[i] = append(guesses[i], r.guess(way, id, tree.N).tile())
		}
		if fits(0) {
			return &branch{Tree: tree, remains: r, tiles: v.tiles}
		}
	}
	return nil
}

// tile returns a tile of the branch, or nil if it cannot be proved.
func (b *branch) tile(id tileID) *tile {
	if t, known := b.tiles[id]; known || id.width(b.N) == 0 {
		return t
	}
	var proved *tile
	parent := b.tile(tileID{id.level + 1, id.number / tileWidth})
	for way := 0; way < ways && parent != nil && proved == nil; way++ {
		if t := b.remains.guess(way, id, b.N).tile(); t.top() == parent.hashes()[id.number%tileWidth] {
			proved = t
		}
	}
	if id.level > 0 { // the lowest are many, and each is wanted once
		b.tiles[id] = proved
	}
	return proved
}

var errUnproved = errors.New("a tile of the branch cannot be proved")

// extends reports whether the branch begins with a tree. If the tiles that would tell are lost, known is false.
func (b *branch) extends(tree Tree) (extends, known bool) {
	if tree.N > b.N {
		return false, true
	}
	root, err := tlog.TreeHash(tree.N, tlog.HashReaderFunc(func(indexes []int64) ([]tlog.Hash, error) {
		return readHashes(indexes, func(id tileID) (*tile, error) {
			if t := b.tile(id); t != nil {
				return t, nil
			}
			return nil, errUnproved
		})
	}))
	return err == nil && root == tree.Hash, err == nil
}
