// Package store is an open store: the database, the key that authenticates its rows, and the one way
// to change what it trusts.
//
// A Change is one transaction with its audit records, and each record's MAC covers the MAC of the one
// before. A Cache keeps a table's verified rows in memory, and notices rows that go back or vanish.
//
// Each change has a serial, which it writes into its rows. A server follows its database: it polls for
// rows with a higher serial than it has seen. A row that was altered from outside has no new serial, so the
// server also patrols each table, which is to check a few more of its rows every few polls.
package store

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// Tx is a transaction that can authenticate rows.
type Tx = seal.Tx

// Clock is where a store gets the time.
type Clock struct {
	Now func() time.Time
	// Simulated says that Now is not meant to be the real time, so it is not compared with the database's.
	Simulated bool
}

// Store is an open store.
type Store struct {
	db    *db.DB
	key   *seal.Key
	log   *slog.Logger
	clock Clock
	admit func(*Change) error

	caches    []refreshable
	refresher refresher
	catchUps  catchUps
	faults    atomic.Int64
	first     atomic.Int64
	room      room
	bar       atomic.Pointer[error]
}

// New returns the store in a database.
//
// admit checks the caller of every change again, under the write lock. A token revoked a moment ago
// may still pass on another replica, but it cannot change anything.
func New(d *db.DB, key *seal.Key, log *slog.Logger, clock Clock, admit func(*Change) error) *Store {
	return &Store{
		db: d, key: key, log: log, clock: clock, admit: admit,
		refresher: refresher{wake: make(chan struct{}, 1)}, catchUps: catchUps{turn: semaphore.NewWeighted(1)},
	}
}

// DB returns the database, for work on the whole of it.
func (s *Store) DB() *db.DB { return s.db }

// Key returns the store key.
func (s *Store) Key() *seal.Key { return s.key }

// Log returns the logger.
func (s *Store) Log() *slog.Logger { return s.log }

// FirstChange returns the serial of the first change that this process committed, or 0 if there is none.
func (s *Store) FirstChange() int64 { return s.first.Load() }

// Now reads the store's clock.
func (s *Store) Now() time.Time { return s.clock.Now() }

// Read runs fn on one consistent snapshot, and blocks no writer.
func (s *Store) Read(ctx context.Context, fn func(*Tx) error) error {
	return s.db.Read(ctx, s.withKey(fn))
}

// Write runs fn in a transaction that leaves no audit record and takes no store-wide lock. It is for
// routine work, such as storing an event. What changes whom or what the store trusts is a Change.
func (s *Store) Write(ctx context.Context, fn func(*Tx) error) error {
	return s.db.Write(ctx, s.withKey(fn))
}

func (s *Store) withKey(fn func(*Tx) error) func(*db.Tx) error {
	return func(tx *db.Tx) error { return fn(&Tx{Tx: tx, Key: s.key}) }
}

// Get is Read for a function with a result.
func Get[T any](ctx context.Context, s *Store, fn func(*Tx) (T, error)) (result T, err error) {
	err = s.Read(ctx, func(tx *Tx) error {
		result, err = fn(tx)
		return err
	})
	return result, err
}
