package db

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"math"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
)

// Querier reads rows: a transaction, or the result of DB.Direct.
type Querier interface {
	Each(fn func(*sql.Rows) error, query string, args ...any) error
}

// Tx is a transaction. Its statements run under the context that began it.
type Tx struct {
	ctx     context.Context
	conn    *sql.Conn
	engine  *engine
	queued  []run // until the transaction is open, these begin with its BEGIN
	open    bool  // BEGIN has been sent, and no COMMIT has succeeded
	byIndex bool
}

const commitQuery = "COMMIT"

func (t *Tx) commit() error {
	if t.engine.pipelined && !t.open {
		return t.engine.execMany(t, t.queued[1:])
	}
	t.open = true
	err := t.engine.execMany(t, append(t.queued, run{query: commitQuery}))
	t.open = err != nil
	return err
}

// rollBack ends a transaction that is still open, or else keeps its connection from being used again.
func (t *Tx) rollBack() {
	if !t.open {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.ctx), pingTimeout)
	defer cancel()
	if _, err := t.conn.ExecContext(ctx, "ROLLBACK"); err != nil && !rolledBackAlready(err) {
		_ = t.conn.Raw(func(any) error { return driver.ErrBadConn })
	}
}

// Exec runs a statement and returns the number of rows that it changed.
func (t *Tx) Exec(query string, args ...any) (int64, error) {
	if err := t.before(args); err != nil {
		return 0, err
	}
	result, err := t.conn.ExecContext(t.ctx, query, args...)
	if err != nil {
		return 0, unavailable(err)
	}
	n, err := result.RowsAffected()
	return n, unavailable(err)
}

// Each calls fn for each row of a query. fn may not use the transaction.
func (t *Tx) Each(fn func(*sql.Rows) error, query string, args ...any) error {
	if err := t.before(args); err != nil {
		return err
	}
	rows, err := t.conn.QueryContext(t.ctx, query, args...)
	return eachRow(rows, err, fn)
}

func eachRow(rows *sql.Rows, err error, fn func(*sql.Rows) error) error {
	if err != nil {
		return unavailable(err)
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := fn(rows); err != nil {
			return err
		}
	}
	return unavailable(rows.Err())
}

// Value returns the single value that a query selects, or the zero T if it selects no row.
func Value[T any](t Querier, query string, args ...any) (value T, err error) {
	err = t.Each(func(rows *sql.Rows) error { return unavailable(rows.Scan(&value)) }, query, args...)
	return value, err
}

// Strings returns the one column of text that a query selects. A null is "".
func Strings(t Querier, query string, args ...any) (values []string, err error) {
	err = t.Each(func(rows *sql.Rows) error {
		var value sql.NullString
		err := rows.Scan(&value)
		values = append(values, value.String)
		return unavailable(err)
	}, query, args...)
	return values, err
}

// ForUpdate ends a SELECT that locks its rows until the transaction ends. On SQLite it is empty, since
// a transaction that writes has the whole database to itself.
func (t *Tx) ForUpdate() string { return t.engine.forUpdate }

// SkipLocked is ForUpdate for a SELECT that leaves out the rows that others have locked.
func (t *Tx) SkipLocked() string { return t.engine.skipLocked }

// AskClock has the database's time in now after the next Flush. SQLite has no clock of its own, and leaves it as it is.
func (t *Tx) AskClock(now *time.Time) {
	if t.engine.clock != "" {
		t.Ask(func(row Scanner) error { return row.Scan(Time(now)) }, t.engine.clock)
	}
}

// ClockLead returns how far a time is ahead of the database's clock.
func (t *Tx) ClockLead(now time.Time) (time.Duration, error) {
	theirs := now
	t.AskClock(&theirs)
	err := t.Flush()
	return now.Sub(theirs), err
}

// Hurry is for a transaction that takes a lock which callers wait for. If this process freezes, PostgreSQL
// ends the transaction within two seconds.
func (t *Tx) Hurry() {
	if t.engine.impatient != "" {
		t.queued = append(t.queued, run{query: t.engine.impatient})
	}
}

// Stored is text that was read from the database, and goes back as a parameter whatever it holds.
type Stored string

// before checks a statement's arguments, and runs what was queued ahead of it.
func (t *Tx) before(args []any) error {
	if err := checkText(args); err != nil {
		return err
	}
	return t.Flush()
}

// checkText keeps a NUL in an id or a filter from looking like an outage on PostgreSQL.
func checkText(args []any) error {
	for _, arg := range args {
		if text, ok := arg.(string); ok {
			if err := acl.CheckText("every id and filter", text, math.MaxInt); err != nil {
				return err
			}
		}
	}
	return nil
}
