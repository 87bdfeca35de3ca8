package ledger

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/voidkeys/voidkeys/internal/store"
)

// typeLost is the type of an entry that stands in for one which is gone, so that those after it keep their indexes.
const typeLost = "lost"

// weave makes one ledger of several branches. Each index gets the entry of the first branch that can prove one.
// Once a branch has differed from that, the rest of its signatures are appended again at the end.
//
// No signature gets a lower index or an earlier time than it had. So an exception that withdraws an actor's entries
// from an index on still matches it, and a revocation that keeps entries up to a time keeps no more than it would have.
type weave struct {
	remains  *remains
	branches []*branch
	// misplaced has the entries that were not in their bundle. One is nil unless a search has found it elsewhere.
	misplaced map[tlog.Hash][]byte
	// mend is given each bundle that is not stored as it should be, unless it is among the last.
	mend func(woven) error
	// watch hears of each entry that keeps its index.
	watch func(index int64, l leaf)

	tree   *view // holds no transaction
	bundle woven // the one that is being filled
	lastAt string
	moving []placed

	// last has the bundles whose rows hold proof that the new ones would not, so they must change together with the head.
	last     []woven
	root     Tree
	mended   int64 // bundles
	cut      int64 // the first index at which some branch had another entry
	forked   bool
	lost     int64
	moved    int64
	auditSeq int64
	// The times of the entries on either side of those that are lost. The second is empty if there is none.
	lostAfter, lostBefore string
	soundAt               string // the time of the last entry from before the database went back
}

// woven is a bundle of the new ledger.
type woven struct {
	number int64
	leaves []leaf
	tile   *tile
	last   bool
}

// run goes through the whole ledger once, and holds only the bundles that are written last.
func (w *weave) run(namedAt int64, progress Progress) (err error) {
	var size int64
	w.tree, w.cut, w.lastAt = &view{tiles: map[tileID]*tile{}}, -1, formatTime(time.UnixMilli(0))
	for _, b := range w.branches {
		b.forked, size = false, max(size, b.N)
	}
	for number := range bundleCount(size) {
		if err := w.takeBundle(number, namedAt); err != nil {
			return err
		}
		progress.Tell("Entries proved", min((number+1)*tileWidth, size), size)
	}
	if err := w.appendAgain(); err != nil {
		return err
	}
	if w.cut < 0 {
		w.cut = w.size()
	}
	w.bundle.last = true
	if err := w.endBundle(); err != nil {
		return err
	}
	w.root, err = w.tree.prefix(w.size())
	return err
}

func (w *weave) size() int64 { return w.tree.head.size }

func (w *weave) takeBundle(number, namedAt int64) error {
	proved := make([]guess, len(w.branches))
	for i, b := range w.branches {
		if t := b.tile(tileID{0, number}); t != nil {
			proved[i] = t.hashes()
		}
	}
	for index := number * tileWidth; index < (number+1)*tileWidth; index++ {
		hash, taken := w.choose(index, proved)
		if !taken {
			continue
		}
		l, found := w.find(index, hash)
		if !found {
			l = w.lose()
		} else if w.lostBefore == "" && w.lost > 0 {
			w.lostBefore = l.At
		}
		w.watch(index, l)
		if index >= namedAt {
			w.auditSeq = max(w.auditSeq, l.Seq)
		}
		if err := w.add(l); err != nil {
			return err
		}
	}
	return w.remains.err
}

// choose returns the hash of the entry for an index, which is zero if no branch can prove one. It reports false
// if only branches that have forked are so long.
func (w *weave) choose(index int64, proved []guess) (chosen tlog.Hash, taken bool) {
	for i, b := range w.branches {
		if index >= b.N {
			continue
		}
		var hash tlog.Hash
		if proved[i] != nil {
			hash = proved[i][index%tileWidth]
		}
		switch {
		case !b.forked && chosen == tlog.Hash{}:
			chosen, taken = hash, true
		case b.forked || hash != chosen && hash != tlog.Hash{}:
			b.forked, w.forked = true, true
			w.depart()
			w.move(index, hash)
		}
	}
	return chosen, taken
}

// find returns the entry that a branch has at an index.
func (w *weave) find(index int64, hash tlog.Hash) (l leaf, found bool) {
	if hash == (tlog.Hash{}) {
		return l, false
	}
	line := w.remains.line(index/tileWidth, hash)
	if line == nil {
		line = w.misplaced[hash]
		w.misplaced[hash] = line
	}
	l, err := parseLeaf(line)
	return l, err == nil
}

// depart notes that the new ledger differs from a branch here.
func (w *weave) depart() {
	if w.cut < 0 {
		w.cut = w.size()
	}
	w.bundle.last = true
}

func (w *weave) noteLoss() {
	if w.lost == 0 {
		w.lostAfter = w.lastAt
	}
	w.lost, w.lostBefore = w.lost+1, ""
}

func (w *weave) lose() leaf {
	w.noteLoss()
	return w.standIn()
}

func (w *weave) standIn() leaf {
	w.depart()
	return leaf{Entry{Type: typeLost, At: w.lastAt}, fmt.Appendf(nil, `{"type":%q,"at":%q}`, typeLost, w.lastAt)}
}

// move sets a signature aside. Other entries would pass older state off as newer if they came again.
func (w *weave) move(index int64, hash tlog.Hash) {
	switch l, found := w.find(index, hash); {
	case !found:
		w.noteLoss()
	case l.Type == typeSnapshot:
		w.moving = append(w.moving, placed{index: index, leaf: l})
	}
}

func (w *weave) appendAgain() (err error) {
	done := map[string]bool{} // two branches may share a part
	for _, e := range w.moving {
		id := fmt.Sprintf("%d %s", e.index, e.line)
		if done[id] {
			continue
		}
		for w.size() < e.index && err == nil {
			err = w.add(w.standIn())
		}
		if err != nil {
			return err
		}
		done[id], w.bundle.last = true, true
		w.moved++
		err = w.add(e.leaf)
	}
	return err
}

func (w *weave) add(l leaf) error {
	if l.At < w.lastAt {
		w.depart()
		l.line = bytes.Replace(l.line, []byte(l.At), []byte(w.lastAt), 1)
		l.At = w.lastAt
	}
	w.lastAt = l.At
	w.bundle.leaves = append(w.bundle.leaves, l)
	w.tree.addHash(tlog.RecordHash(l.line))
	if len(w.bundle.leaves) < tileWidth {
		return nil
	}
	return w.endBundle()
}

// endBundle compares a bundle with the rows that are stored for it.
func (w *weave) endBundle() error {
	b, id := w.bundle, tileID{0, w.bundle.number}
	w.bundle = woven{number: b.number + 1}
	b.tile = w.tree.tiles[id]
	if len(b.leaves) == 0 {
		return w.remains.err
	}
	if b.tile.full() {
		delete(w.tree.tiles, id)
	}
	if whole := w.isStored(b); whole || w.remains.err != nil {
		return w.remains.err
	}
	w.mended++
	if b.last || w.holdsMisplaced(b.number) {
		w.last = append(w.last, b)
		return nil
	}
	return w.mend(b)
}

func (w *weave) isStored(b woven) bool {
	var stored storedBundle
	w.remains.read(func(tx *store.Tx) (err error) {
		stored, err = (&view{tx: tx}).readBundle(b.number)
		return err
	})
	return !stored.ragged && bytes.Equal(w.remains.tileRow(tileID{0, b.number}), b.tile.bytes()) &&
		slices.EqualFunc(stored.lines, b.leaves, func(line []byte, l leaf) bool { return bytes.Equal(line, l.line) })
}

// holdsMisplaced reports whether a bundle's rows may have the only copy of another bundle's entry.
func (w *weave) holdsMisplaced(number int64) (holds bool) {
	if len(w.misplaced) == 0 {
		return false
	}
	w.remains.eachRow(func(_ int64, run []byte) {
		lines, _ := splitBundle(run)
		holds = holds || slices.ContainsFunc(lines, func(line []byte) bool { return w.misplaced[tlog.RecordHash(line)] != nil })
	}, `WHERE first_index >= $1 AND first_index < $2`, number*tileWidth, (number+1)*tileWidth)
	return holds
}

// save replaces the bundle's rows.
func (b woven) save(tx *store.Tx) error {
	if err := replaceBundle(tx, b.number*tileWidth, joinLines(b.leaves)); err != nil {
		return err
	}
	return saveTile(tx, tileID{0, b.number}, b.tile)
}

func saveTile(tx *store.Tx, id tileID, t *tile) error {
	_, err := tx.Exec(`INSERT INTO ledger_tiles (level, number, hashes) VALUES ($1, $2, $3)
		ON CONFLICT (level, number) DO UPDATE SET hashes = excluded.hashes`, id.level, id.number, t.bytes())
	return err
}
