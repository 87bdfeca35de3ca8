package ledger

import (
	"bytes"
	"slices"
)

// snapshotItems returns the items of a range of entries whose tags begin in some ways. It never misses one,
// since it reads through the entries that the index lacks, which is all of them if that is damaged.
func (read reader) snapshotItems(starts []string, from, to int64) (found []item, err error) {
	if len(starts) == 0 {
		return nil, nil
	}
	var indexed int64
	err = read(func(v *view) (err error) {
		indexed, err = v.askIndex(func(t *trie) (err error) {
			found, err = t.itemsUnder(starts)
			return err
		})
		return err
	})
	if err != nil {
		return nil, err
	}
	found = slices.DeleteFunc(found, func(it item) bool { return it.index() < from || it.index() >= min(to, indexed) })
	rest := walk{from: max(from, indexed), to: to, of: typeSnapshot, visit: each(func(s Listed) error {
		if it := snapshotItem(s.SHA256, s.Index); slices.ContainsFunc(starts, it.begins) {
			found = append(found, it)
		}
		return nil
	})}
	err = rest.run(read)
	return found, err
}

// placesOf returns, in order, the indexes in a range at which some snapshots were signed. Rarely, one is another snapshot's.
func (read reader) placesOf(digests []string, from, to int64) (indexes []int64, err error) {
	var starts []string
	for _, digest := range digests {
		starts = append(starts, snapshotStart(digest))
	}
	slices.Sort(starts)
	items, err := read.snapshotItems(slices.Compact(starts), from, to)
	for _, it := range items {
		indexes = append(indexes, it.index())
	}
	slices.Sort(indexes)
	return indexes, err
}

// repeats returns, in order, the indexes below a size of the snapshots that were signed more than once, and
// last at some index or later. It reads every snapshot's items, an eighth at a time.
func (read reader) repeats(since, size int64) (indexes []int64, err error) {
	for _, digit := range snapshotDigits {
		items, err := read.snapshotItems([]string{string(digit)}, 0, size)
		if err != nil {
			return nil, err
		}
		slices.SortFunc(items, func(a, b item) int { return bytes.Compare(a[:], b[:]) })
		for first, end := 0, 0; first < len(items); first = end {
			for end < len(items) && items[end].snapshot() == items[first].snapshot() {
				end++
			}
			if end-first == 1 || items[end-1].index() < since {
				continue
			}
			for _, it := range items[first:end] {
				indexes = append(indexes, it.index())
			}
		}
	}
	slices.Sort(indexes)
	return indexes, nil
}

// eachOf visits, in order, the entries in a range that placesOf finds for some snapshots.
func (read reader) eachOf(digests []string, from, to int64, visit func(Listed) error) error {
	indexes, err := read.placesOf(digests, from, to)
	if err != nil {
		return err
	}
	return read.eachAt(indexes, visit)
}

// eachAt visits the entries at some indexes.
func (read reader) eachAt(indexes []int64, visit func(Listed) error) (err error) {
	for len(indexes) > 0 && err == nil {
		err = read(func(v *view) error {
			for range min(len(indexes), readStep) {
				l, err := v.leaf(indexes[0])
				if err == nil {
					err = visit(Listed{Index: indexes[0], Entry: l.Entry})
				}
				if err != nil {
					return err
				}
				indexes = indexes[1:]
			}
			return nil
		})
	}
	return unlessEnough(err)
}
