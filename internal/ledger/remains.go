package ledger

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"regexp"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

// remains is what a damaged ledger and its mirror hold. None of it is believed until a branch has proved it.
// Each reading is a transaction of its own.
type remains struct {
	ctx    context.Context
	store  *store.Store
	mirror *Source // may be nil
	// err is the first failure to read, after which everything seems absent. Nothing may then be concluded.
	err error

	stored, mirrored *bundleRemains       // those that were read last
	derived          map[derivation]guess // upper tiles, which take long to work out
}

// guess is what a tile's hashes may be. It has a zero hash where it cannot say.
type guess []tlog.Hash

// or fills a guess's gaps from another, and makes it as wide as a tile is in some tree.
func (g guess) or(other guess, width int) guess {
	both := make(guess, width)
	copy(both, other)
	for i, hash := range g[:min(len(g), width)] {
		if hash != (tlog.Hash{}) {
			both[i] = hash
		}
	}
	return both
}

func (g guess) tile() *tile {
	t := new(tile)
	for _, hash := range g {
		t.add(hash)
	}
	return t
}

func guessOf(data []byte) (g guess) {
	for ; len(data) >= tlog.HashSize; data = data[tlog.HashSize:] {
		g = append(g, tlog.Hash(data))
	}
	return g
}

// bundleRemains is what one place has of a bundle.
type bundleRemains struct {
	number int64
	hashes guess
	lines  map[tlog.Hash][]byte
}

func newBundleRemains(number int64) *bundleRemains {
	return &bundleRemains{number: number, lines: map[tlog.Hash][]byte{}}
}

// add takes consecutive entries, from a place in the bundle on.
func (b *bundleRemains) add(first int, lines [][]byte) {
	lines = lines[:min(len(lines), tileWidth-first)]
	b.hashes = b.hashes.or(nil, max(len(b.hashes), first+len(lines)))
	for i, line := range lines {
		hash := tlog.RecordHash(line)
		b.hashes[first+i], b.lines[hash] = hash, line
	}
}

func (r *remains) read(fn func(*store.Tx) error) {
	if r.err == nil {
		r.err = r.store.Read(r.ctx, fn)
	}
}

// useMirror reads from a mirror. One that does not answer is a failure, since it may well have what is wanted.
func (r *remains) useMirror(s Source) {
	fetch := s.fetch
	s.fetch = remembering(func(path string) ([]byte, error) {
		if r.err != nil {
			return nil, r.err
		}
		data, err := fetch(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			r.err = fmt.Errorf("cannot read the mirror's %s: %w", path, err)
		}
		return data, err
	})
	r.mirror = &s
}

func (r *remains) tileRow(id tileID) (data []byte) {
	r.read(func(tx *store.Tx) (err error) {
		data, err = db.Value[[]byte](tx, tileQuery, id.level, id.number)
		return err
	})
	return data
}

func (r *remains) storedTile(id tileID) guess { return guessOf(r.tileRow(id)) }

// eachRow calls fn for the rows of entries that a clause picks. It passes over one whose index is not a number.
func (r *remains) eachRow(fn func(first int64, run []byte), clause string, args ...any) {
	r.read(func(tx *store.Tx) error {
		return tx.Each(func(rows *sql.Rows) error {
			var first int64
			var run []byte
			if rows.Scan(&first, &run) == nil {
				fn(first, run)
			}
			return nil
		}, `SELECT first_index, entries FROM ledger_entries `+clause, args...)
	})
}

func (r *remains) storedBundle(number int64) *bundleRemains {
	if r.stored == nil || r.stored.number != number {
		r.stored = newBundleRemains(number)
		r.eachRow(func(first int64, run []byte) {
			lines, _ := splitBundle(run)
			r.stored.add(int(first%tileWidth), lines)
		}, `WHERE first_index >= $1 AND first_index < $2 ORDER BY first_index`, number*tileWidth, (number+1)*tileWidth)
	}
	return r.stored
}

func (r *remains) mirrorHas(id tileID) bool { return r.mirror != nil && id.width(r.mirror.tree.N) > 0 }

func (r *remains) mirroredBundle(number int64) *bundleRemains {
	if r.mirrored == nil || r.mirrored.number != number {
		r.mirrored = newBundleRemains(number)
		if id := (tileID{entriesLevel, number}); r.mirrorHas(id) {
			data, _ := r.mirror.read(id, r.mirror.tree.N) // a failure is in r.err
			lines, _ := splitBundle(data)
			r.mirrored.add(0, lines)
		}
	}
	return r.mirrored
}

func (r *remains) mirroredTile(id tileID) guess {
	if !r.mirrorHas(id) {
		return nil
	}
	data, _ := r.mirror.read(id, r.mirror.tree.N) // a failure is in r.err
	return guessOf(data)
}

// derivation is a tile, as it follows from the bundles in the store or in the mirror.
type derivation struct {
	tileID
	mirrored bool
}

// derive works a tile out from entries. Where some are missing, it makes do with the stored tile above them.
func (r *remains) derive(d derivation, size int64) guess {
	switch {
	case d.level == 0 && d.mirrored:
		return r.mirroredBundle(d.number).hashes
	case d.level == 0:
		return r.storedBundle(d.number).hashes
	}
	g := r.derived[d]
	for i := len(g); i < d.width(size); i++ {
		child := tileID{d.level - 1, d.number*tileWidth + int64(i)}
		below := r.derive(derivation{child, d.mirrored}, size)
		g = append(g, below.or(r.storedTile(child), tileWidth).tile().top())
	}
	r.derived[d] = g
	return g
}

// ways is how many guesses there are at each tile.
const ways = 6

// guess returns one guess at a tile of the tree of a size. The earlier ways cost less.
func (r *remains) guess(way int, id tileID, size int64) guess {
	stored, width := r.storedTile(id), id.width(size)
	derived := func() guess { return r.derive(derivation{id, false}, size) }
	switch {
	case way == 0 && len(stored) >= width:
		return stored[:width]
	case way == 0 && id.level == 0:
		return stored.or(derived(), width)
	case way <= 1:
		return r.mirroredTile(id).or(stored, width)
	case way == 2:
		return derived().or(stored, width)
	case way == 3:
		return r.mirroredTile(id).or(derived(), width)
	case way == 4:
		return r.derive(derivation{id, true}, size).or(stored, width)
	}
	return r.derive(derivation{id, true}, size).or(derived(), width)
}

// line returns the entry with a hash, if either place has it in the right bundle.
func (r *remains) line(number int64, hash tlog.Hash) []byte {
	if line := r.storedBundle(number).lines[hash]; line != nil {
		return line
	}
	return r.mirroredBundle(number).lines[hash]
}

// entryShape finds entries in a row in which a length is wrong.
var entryShape = regexp.MustCompile(`\{"type":"[a-z]+"(?:,"\w+":(?:"(?:[^"\\]|\\.)*"|\d+))*\}`)

// search goes through every row for the entries with some hashes, and fills in those that it finds.
func (r *remains) search(wanted map[tlog.Hash][]byte) {
	for after, more := int64(math.MinInt64), true; more; {
		more = false
		r.eachRow(func(first int64, run []byte) {
			after, more = first, true
			lines, whole := splitBundle(run)
			if !whole || slices.ContainsFunc(lines, func(line []byte) bool { return !bytes.HasSuffix(line, []byte("}")) }) {
				lines = entryShape.FindAll(run, -1)
			}
			for _, line := range lines {
				hash := tlog.RecordHash(line)
				if _, isWanted := wanted[hash]; isWanted {
					wanted[hash] = line
				}
			}
		}, `WHERE first_index > $1 ORDER BY first_index LIMIT $2`, after, verifyStep)
	}
}

// storedEnd returns the index after the last row of entries.
func (r *remains) storedEnd() (end int64) {
	r.eachRow(func(first int64, run []byte) {
		lines, _ := splitBundle(run)
		end = first + int64(len(lines))
	}, `ORDER BY first_index DESC LIMIT 1`)
	return end
}

// storedRoot returns the root that the first stored entries give.
func (r *remains) storedRoot(size int64) tlog.Hash {
	v := &view{tiles: map[tileID]*tile{}}
	for level := range maxLevel + 1 {
		id := lastTile(level, size)
		v.tiles[id] = r.derive(derivation{id, false}, size).or(nil, id.width(size)).tile()
	}
	tree, _ := v.prefix(size) // the view has every tile that this takes
	return tree.Hash
}
