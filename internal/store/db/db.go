// Package db opens SQLite or PostgreSQL, migrates it and runs transactions. It knows no domain
// rules. Queries are one text for both databases, with $1-style parameters.
//
// What differs between the two is in the engine type. An error of the database leaves this package as an
// acl.Refusal that names its cause. Statements may be queued, and then share a round trip.
package db

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// Timeout bounds a transaction whose context has no deadline of its own.
const Timeout = 10 * time.Second

// ErrEmpty means that the database holds no store.
var ErrEmpty = errors.New("holds no voidkeys store")

// DB is an open, migrated database.
type DB struct {
	writer  *sql.DB
	reader  *sql.DB // the same pool as writer on PostgreSQL
	engine  engine
	writers *writerQueue // nil on PostgreSQL, which queues them itself
	file    string       // empty on PostgreSQL

	knownSchema int64 // the last migration that this release has
}

// engine is what differs between the two databases.
type engine struct {
	name     string // goose's name for the dialect
	hasTable string // counts the tables named $1
	clock    string // selects the time in Unix milliseconds

	beginRead, beginWrite string
	// impatient ends the transaction if this process then says nothing for two seconds.
	impatient string
	// pipelined says that queued statements travel together, and are one transaction even with no BEGIN.
	pipelined bool

	// byIndex has the rest of the transaction avoid every other way of reading a table.
	byIndex string
	// planOnce are the arguments with which the driver keeps a query's plan.
	planOnce []any

	forUpdate, skipLocked string
	rowsPerInsert         int

	// peek says that the schema's version can be read without the lock.
	peek     bool
	in       func(values []string, args []any) (string, []any)
	execMany func(t *Tx, runs []run) error
	// lock keeps other processes from migrating until unlock is called or this one dies.
	lock func(ctx context.Context) (unlock func(), err error)
}

// Close closes every connection.
func (d *DB) Close() error {
	if d.writers != nil {
		d.writers.closed.Store(true)
	}
	return errors.Join(d.reader.Close(), d.writer.Close())
}

// Write runs fn in a transaction and commits it durably. After an error with the code
// StoreUnavailable the commit may have happened all the same, so Write never retries.
func (d *DB) Write(ctx context.Context, fn func(*Tx) error) error {
	ctx, cancel := bounded(ctx)
	defer cancel()
	if d.writers == nil {
		return d.transact(ctx, d.writer, d.engine.beginWrite, fn)
	}
	if err := d.writers.enter(ctx); err != nil {
		return unavailable(err)
	}
	defer d.writers.leave()
	return d.transact(ctx, d.writer, d.engine.beginWrite, func(tx *Tx) error {
		if err := tx.Flush(); err != nil { // which takes SQLite's lock
			return err
		}
		d.writers.begun()
		return fn(tx)
	})
}

// Read runs fn on one consistent snapshot, and blocks no writer.
func (d *DB) Read(ctx context.Context, fn func(*Tx) error) error {
	ctx, cancel := bounded(ctx)
	defer cancel()
	return d.transact(ctx, d.reader, d.engine.beginRead, fn)
}

// Get is Read for a function with a result.
func Get[T any](ctx context.Context, d *DB, fn func(*Tx) (T, error)) (result T, err error) {
	err = d.Read(ctx, func(tx *Tx) error {
		result, err = fn(tx)
		return err
	})
	return result, err
}

// AskOften runs one query by itself, as Tx.AskOften does.
func (d *DB) AskOften(ctx context.Context, each func(Scanner) error, query string) error {
	return d.Direct(ctx).Each(func(rows *sql.Rows) error { return each(rows) }, query, d.engine.planOnce...)
}

// Direct runs each query by itself. Without a transaction, a frequent poll takes half the round trips.
func (d *DB) Direct(ctx context.Context) Querier { return direct{ctx, d.reader} }

type direct struct {
	ctx  context.Context
	pool *sql.DB
}

func (d direct) Each(fn func(*sql.Rows) error, query string, args ...any) error {
	if err := checkText(args); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(d.ctx, Timeout)
	defer cancel()
	rows, err := d.pool.QueryContext(ctx, query, args...)
	return eachRow(rows, err, fn)
}

func bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	if _, has := ctx.Deadline(); has {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, Timeout)
}

// transact queues BEGIN and COMMIT like any other statements, so that they cost no round trips of their own.
func (d *DB) transact(ctx context.Context, pool *sql.DB, begin string, fn func(*Tx) error) error {
	conn, err := pool.Conn(ctx)
	if err != nil {
		return unavailable(err)
	}
	defer conn.Close()
	t := &Tx{ctx: ctx, conn: conn, engine: &d.engine, queued: []run{{query: begin}}}
	defer t.rollBack()
	if err := fn(t); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return unavailable(err)
	}
	err = t.commit()
	if err != nil && begin == d.engine.beginWrite {
		return causeOf(err, errUnsure).Because(err)
	}
	return unavailable(err)
}
