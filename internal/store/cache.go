package store

import (
	"bytes"
	"iter"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// Source describes a table to a Cache. Its rows have a changed_serial column, which holds the serial
// of the change that last wrote them, and unless it is Transient they are never deleted.
type Source[T any] struct {
	Kind     string // what a row is called in messages
	IDColumn string
	ID       func(*T) string
	Select   func(tx *Tx, clause string, args ...any) ([]seal.Row[T], error)
	// Follows returns an error, which reads on from the row's name, if stored is older than known.
	Follows func(known, stored *T) error
	// Patrol is how many rows each patrol checks. A row that is changed behind the back of voidkeys has
	// no new serial, so only a patrol finds it. A fixed number keeps an idle server's cost the same
	// however large the store is.
	Patrol int
	// Transient says that rows are deleted in time, so that one which is gone is forgotten.
	Transient bool
	// Loaded, if set, hears of each new version of a row, once the cache holds it.
	Loaded func(*T)
}

// Entry is what a Cache knows of one row. It is not changed in place.
type Entry[T any] struct {
	Value     *T     // the last good version; nil if the row has been bad ever since this process started
	WrappedBy string // the store's wrapping key when that version was read
	AuditSeq  int64  // of the last audit record then
	// Fault is set while the row in the database is altered, gone or older than Value.
	Fault      error
	FaultSince time.Time

	mac []byte
}

// Cache keeps a table's verified rows in memory, and only ever moves forwards. It is read without a
// lock, and written by the goroutine that Follow starts. In a command it stays empty.
type Cache[T any] struct {
	store   *Store
	source  Source[T]
	entries sync.Map // id → *Entry[T]
	version atomic.Int64
	first   func(*Tx, *T) error // see VetFirst; may be nil

	// The patrol goes through the table in the order of the ids. What a whole pass has not seen is gone.
	patrolled string
	seen      map[string]bool
}

// NewCache adds a cache to a store that has yet to Follow its database.
func NewCache[T any](s *Store, source Source[T]) *Cache[T] {
	c := &Cache[T]{store: s, source: source, seen: map[string]bool{}}
	s.caches = append(s.caches, c)
	return c
}

// Get returns what is known of a row, or nil.
func (c *Cache[T]) Get(id string) *Entry[T] {
	found, _ := c.entries.Load(id)
	entry, _ := found.(*Entry[T])
	return entry
}

// All yields the entry of every row that has a good version, in no order.
func (c *Cache[T]) All() iter.Seq[*Entry[T]] {
	return func(yield func(*Entry[T]) bool) {
		for _, found := range c.entries.Range {
			if entry := found.(*Entry[T]); entry.Value != nil && !yield(entry) {
				return
			}
		}
	}
}

// Version grows after each new version of a row.
func (c *Cache[T]) Version() int64 { return c.version.Load() }

// Vet refuses a row that is older than the one this process has seen. The row must have been read
// under the write lock, or a change that has just been committed could make it look old.
func (c *Cache[T]) Vet(stored *T) error {
	id := c.source.ID(stored)
	known := c.Get(id)
	if known == nil || known.Value == nil {
		return nil
	}
	if err := c.source.Follows(known.Value, stored); err != nil {
		return c.store.key.Tampered("%s %q %v", c.source.Kind, id, err)
	}
	return nil
}

// VetFirst has check refuse, with an IntegrityFailure, an old version of a row of which the cache has no good
// one to compare it with. The store must have yet to Follow its database.
func (c *Cache[T]) VetFirst(check func(*Tx, *T) error) { c.first = check }

// selectRows is the source's Select, with the verdicts of VetFirst.
func (c *Cache[T]) selectRows(tx *Tx, clause string, args ...any) ([]seal.Row[T], error) {
	rows, err := c.source.Select(tx, clause, args...)
	if err != nil || c.first == nil {
		return rows, err
	}
	for i := range rows {
		row := &rows[i]
		if known := c.Get(c.source.ID(&row.Value)); row.Err != nil || (known != nil && known.Value != nil) {
			continue
		}
		row.Err = c.first(tx, &row.Value)
		if row.Err != nil && acl.CodeOf(row.Err) != acl.IntegrityFailure {
			return nil, row.Err
		}
	}
	return rows, nil
}

// refreshable is a Cache of any type.
type refreshable interface {
	// read reads the rows written after a serial, and with patrol a few others. The cache changes only
	// when apply is called, so a refresh that fails halfway leaves every cache as it was.
	read(tx *Tx, since int64, patrol bool) (apply func(), err error)
}

// allRows, in place of a serial, asks for the whole table.
const allRows = math.MinInt64

func (c *Cache[T]) read(tx *Tx, since int64, patrol bool) (apply func(), err error) {
	if since == allRows {
		rows, err := c.selectRows(tx, "")
		return func() {
			clear(c.seen)
			c.takeAll(rows)
			c.endPatrol()
		}, err
	}
	changed, err := c.selectRows(tx, `WHERE changed_serial > $1`, since)
	if err != nil || !patrol {
		return func() { c.takeAll(changed) }, err
	}
	id := c.source.IDColumn
	next, err := c.selectRows(tx, `WHERE `+id+` > $1 ORDER BY `+id+` LIMIT $2`, db.Stored(c.patrolled), c.source.Patrol)
	return func() {
		c.takeAll(slices.Concat(changed, next))
		if len(next) < c.source.Patrol {
			c.endPatrol()
		} else {
			c.patrolled = c.source.ID(&next[len(next)-1].Value)
		}
	}, err
}

func (c *Cache[T]) takeAll(rows []seal.Row[T]) {
	for _, row := range rows {
		c.take(row)
	}
}

func (c *Cache[T]) take(row seal.Row[T]) {
	id := c.source.ID(&row.Value)
	c.seen[id] = true
	if row.Err == nil {
		row.Err = c.Vet(&row.Value)
	}
	if row.Err != nil {
		c.markBad(id, row.Err)
		return
	}
	known := c.Get(id)
	wasBad := known != nil && known.Fault != nil
	if known != nil && !wasBad && bytes.Equal(known.mac, row.MAC) {
		return
	}
	c.entries.Store(id, &Entry[T]{Value: &row.Value, WrappedBy: c.store.Header().WrappedBy, AuditSeq: c.store.refresher.applying, mac: row.MAC})
	c.version.Add(1)
	if c.source.Loaded != nil {
		c.source.Loaded(&row.Value)
	}
	c.store.report(c.source.Kind, id, wasBad, nil)
}

func (c *Cache[T]) markBad(id string, fault error) {
	var entry Entry[T]
	if known := c.Get(id); known != nil {
		entry = *known
	}
	if entry.Fault != nil {
		return
	}
	entry.Fault, entry.FaultSince = fault, c.store.Now()
	c.entries.Store(id, &entry)
	c.store.report(c.source.Kind, id, false, fault)
}

func (c *Cache[T]) endPatrol() {
	for key, found := range c.entries.Range {
		id := key.(string)
		switch {
		case c.seen[id]:
		case c.source.Transient && found.(*Entry[T]).Fault == nil:
			c.entries.Delete(id)
		case found.(*Entry[T]).Value != nil && !c.source.Transient:
			c.markBad(id, c.store.key.Tampered("the row of %s %q is gone", c.source.Kind, id))
		default: // a forged row has been cleared away
			c.entries.Delete(id)
			c.store.report(c.source.Kind, id, true, nil)
		}
	}
	c.patrolled = ""
	clear(c.seen)
}
