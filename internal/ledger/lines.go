package ledger

import (
	"cmp"
	"fmt"

	"golang.org/x/mod/sumdb/tlog"
)

// bundles returns all the entries that a bundle has in some tree, from the store or from a mirror.
type bundles func(number int64) ([][]byte, error)

// each visits the entries from one index up to another, or until errEnough.
func (read bundles) each(from, to int64, visit func(index int64, line []byte) error) (err error) {
	var lines [][]byte
	for index := from; index < to; index++ {
		if index == from || index%tileWidth == 0 {
			if lines, err = read(index / tileWidth); err != nil {
				return err
			}
		}
		if err := visit(index, lines[index%tileWidth]); err != nil {
			return unlessEnough(err)
		}
	}
	return nil
}

// scan visits every entry of a tree, and needs no tile. What it has shown counts only if it returns nil, having checked the root.
func (read bundles) scan(tree Tree, visit func(index int64, line []byte) error) error {
	seen := &view{tiles: map[tileID]*tile{}}
	err := read.each(0, tree.N, func(index int64, line []byte) error {
		if index%tileWidth == 0 {
			seen.forgetFullTiles()
		}
		seen.addHash(tlog.RecordHash(line))
		if err := visit(index, line); err != nil {
			return fmt.Errorf("the mirror is damaged: %w", err)
		}
		return nil
	})
	if err != nil || tree.N == 0 {
		return err
	}
	if same, err := seen.extends(tree); !same {
		return cmp.Or(err, errOtherTree)
	}
	return nil
}
