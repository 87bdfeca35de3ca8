package ledger

import (
	"bytes"
	"database/sql"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

// bundleCount is how many bundles a tree has, the last of which may be partial.
func bundleCount(size int64) int64 { return (size + tileWidth - 1) / tileWidth }

// bundle returns the entries of a bundle that the tree has. With an error it returns those that come
// before the damage.
func (v *view) bundle(number int64) ([][]byte, error) {
	t, err := v.tile(tileID{0, number})
	if err != nil {
		return nil, err
	}
	stored, err := v.readBundle(number)
	if err != nil {
		return nil, err
	}
	lines, hashes, first := stored.lines, t.hashes(), number*tileWidth
	recheck := func(v *view) error {
		_, err := v.bundle(number)
		return err
	}
	for i, want := range hashes {
		if i == len(lines) || tlog.RecordHash(lines[i]) != want {
			return lines[:i], v.damaged(recheck, "entry %d of the ledger %s", first+int64(i), diagnose(lines[i:], hashes[i:]))
		}
	}
	if len(lines) > len(hashes) || stored.ragged {
		last := first + int64(len(hashes)) - 1
		return lines[:len(hashes)], v.damaged(recheck, "something was added to the ledger's entries %d to %d", first, last)
	}
	return lines, nil
}

// diagnose says how the first of the entries that were found differs from the first that was wanted.
func diagnose(found [][]byte, want []tlog.Hash) string {
	switch {
	case len(found) == 0 || slices.Contains(want, tlog.RecordHash(found[0])):
		return "is missing"
	case len(found) > 1 && tlog.RecordHash(found[1]) == want[0]:
		return "has had another added before it"
	}
	return "was altered"
}

// storedBundle is what is stored for a bundle, unchecked.
type storedBundle struct {
	number int64
	lines  [][]byte
	rows   int
	ragged bool // a row does not begin where the one before ends, or holds something but entries
}

const bundleQuery = `SELECT first_index, entries FROM ledger_entries WHERE first_index >= $1 AND first_index < $2 ORDER BY first_index`

func (v *view) readBundle(number int64) (storedBundle, error) {
	if v.last.number == number && v.last.rows > 0 {
		return v.last, nil
	}
	b := storedBundle{number: number}
	err := v.tx.Each(func(rows *sql.Rows) error {
		var first int64
		var run []byte
		scanned := rows.Scan(&first, &run) == nil // SQLite lets any column hold any type
		more, whole := splitBundle(run)
		b.ragged = b.ragged || !scanned || !whole || len(more) == 0 || first != number*tileWidth+int64(len(b.lines))
		b.lines = append(b.lines, more...)
		b.rows++
		return nil
	}, bundleQuery, number*tileWidth, (number+1)*tileWidth)
	if err == nil {
		v.last = b
	}
	return b, err
}

// leaves is bundle with the entries parsed.
func (v *view) leaves(number int64) ([]leaf, error) {
	lines, err := v.bundle(number)
	if err != nil {
		return nil, err
	}
	return parseLeaves(lines)
}

// entries returns those of a type, or of any for "", from one index up to another, and parses no others.
func (v *view) entries(ofType string, from, to int64) (found []Listed, err error) {
	err = bundles(v.bundle).each(from, to, func(index int64, line []byte) error {
		if ofType != "" && !hasType(line, ofType) {
			return nil
		}
		l, err := parseLeaf(line)
		found = append(found, Listed{Index: index, Entry: l.Entry})
		return err
	})
	return found, err
}

// leaf returns one entry of the tree, and hashes no other.
func (v *view) leaf(index int64) (leaf, error) {
	stored, err := v.readBundle(index / tileWidth)
	if err != nil {
		return leaf{}, err
	}
	var line []byte
	if i := int(index % tileWidth); i < len(stored.lines) {
		line = stored.lines[i]
	}
	return v.checkLeaf(index, line)
}

// leavesAt is leaf for some rising indexes. It reads their tiles and bundles in one round trip, and keeps no other entries.
func (v *view) leavesAt(indexes []int64) ([]placed, error) {
	lines := make(map[int64][]byte, len(indexes))
	keep := func(row db.Scanner) error {
		var first int64
		var run sql.RawBytes
		if row.Scan(&first, &run) != nil {
			return nil
		}
		stored, _ := splitBundle(run)
		from, _ := slices.BinarySearch(indexes, first)
		to, _ := slices.BinarySearch(indexes, first+int64(len(stored)))
		for _, index := range indexes[from:to] {
			lines[index] = bytes.Clone(stored[index-first])
		}
		return nil
	}
	for i, index := range indexes {
		if number := index / tileWidth; i == 0 || number != indexes[i-1]/tileWidth {
			v.askTile(tileID{0, number})
			v.tx.Ask(keep, bundleQuery, number*tileWidth, (number+1)*tileWidth)
		}
	}
	err := v.tx.Flush()
	found := make([]placed, len(indexes))
	for i := 0; i < len(indexes) && err == nil; i++ {
		found[i].index = indexes[i]
		found[i].leaf, err = v.checkLeaf(indexes[i], lines[indexes[i]])
	}
	return found, err
}

// checkLeaf parses what was found at an index, if that is the tree's entry.
func (v *view) checkLeaf(index int64, line []byte) (leaf, error) {
	number, i := index/tileWidth, index%tileWidth
	t, err := v.tile(tileID{0, number})
	if err != nil {
		return leaf{}, err
	}
	if tlog.RecordHash(line) == t.hashes()[i] {
		return parseLeaf(line)
	}
	lines, err := v.bundle(number) // which names the damage
	if err != nil {
		return leaf{}, err
	}
	return parseLeaf(lines[i])
}

// askStray has the number of a row that lies outside the tree read along with the head. It stays empty if there is none.
func askStray(tx *store.Tx) *string {
	stray := new(string)
	tx.Ask(func(row db.Scanner) error { return row.Scan(stray) }, `
		SELECT CAST(n AS TEXT) FROM (
			SELECT max(first_index) AS n FROM ledger_entries UNION ALL SELECT min(first_index) FROM ledger_entries
		) AS ends WHERE n < 0 OR n >= (SELECT size FROM ledger WHERE id = 1)`)
	return stray
}

// refuseStray refuses entries that lie outside the tree. They could never be proved, but they would be in
// the way of the next append.
func (v *view) refuseStray(stray string) error {
	if stray == "" {
		return nil
	}
	return v.damaged((*view).checkEnd, "entry %.20s was added to a ledger of %d entries", stray, v.head.size)
}

func (v *view) checkEnd() error {
	stray := askStray(v.tx)
	if err := v.tx.Flush(); err != nil {
		return err
	}
	return v.refuseStray(*stray)
}

// joinLines returns entries as one row holds them.
func joinLines(leaves []leaf) []byte {
	size := 0
	for _, l := range leaves {
		size += 2 + len(l.line)
	}
	data := make([]byte, 0, size)
	for _, l := range leaves {
		data = appendToBundle(data, l.line)
	}
	return data
}

// replaceBundle puts one row in the place of all that the bundle at an index has.
func replaceBundle(tx *store.Tx, first int64, entries []byte) error {
	_, err := tx.Exec(`DELETE FROM ledger_entries WHERE first_index >= $1 AND first_index < $2`, first, first+tileWidth)
	if err == nil {
		_, err = tx.Exec(`INSERT INTO ledger_entries (first_index, entries) VALUES ($1, $2)`, first, entries)
	}
	return err
}
