package db

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

// run is one execution of a statement.
type run struct {
	query   string
	args    []any
	each    func(Scanner) error // for a query
	changed *int64              // if set, has the number of rows that the statement changed added
	planned bool                // once and for all
}

// Scanner is one row of a result.
type Scanner interface{ Scan(into ...any) error }

// Ask queues a query. each is called for its rows by the next Flush, which reports any failure.
func (t *Tx) Ask(each func(Scanner) error, query string, args ...any) {
	t.enqueue(run{query: query, args: args, each: each})
}

// AskOften is Ask for a query that is planned once and for all. Its best plan must not depend on the size of any table.
func (t *Tx) AskOften(each func(Scanner) error, query string, args ...any) {
	t.queued = append(t.queued, run{query: query, args: args, each: each, planned: true})
}

// Later is Exec for a statement that can wait for the next round trip. That reports any failure.
func (t *Tx) Later(query string, args ...any) { t.enqueue(run{query: query, args: args}) }

// ByIndex is for a frequent transaction whose every statement can find its rows in an index. PostgreSQL then does
// so whatever it believes of a table's size, and so the statements of Ask and Later are planned only once.
func (t *Tx) ByIndex() {
	if t.engine.byIndex != "" {
		t.queued, t.byIndex = append(t.queued, run{query: t.engine.byIndex, planned: true}), true
	}
}

func (t *Tx) enqueue(r run) {
	if t.byIndex {
		r.query, r.planned = "/* by index */ "+r.query, true // the text keeps its plan from other transactions
	}
	t.queued = append(t.queued, r)
}

// Counted calls queue, and adds to changed the rows that the statements which it queued change when they are run.
func (t *Tx) Counted(changed *int64, queue func() error) error {
	before := len(t.queued)
	err := queue()
	for i := before; i < len(t.queued); i++ {
		t.queued[i].changed = changed
	}
	return err
}

// Queue runs a statement once for each list of arguments. The runs share a round trip with others that
// are queued, before the transaction's next statement or its commit, which reports their failure.
// The statement is planned once and for all, which suits an INSERT. To pick many rows, use In.
func (t *Tx) Queue(query string, runs [][]any) error {
	for _, args := range runs {
		if err := t.queueOne(query, slices.Clone(args)); err != nil {
			return err
		}
	}
	return nil
}

// queueOne replaces each argument with what it points to, as the caller may go on to change that.
func (t *Tx) queueOne(query string, args []any) (err error) {
	for i, arg := range args {
		args[i], err = Plain(arg)
		if err != nil {
			return err
		}
	}
	t.queued = append(t.queued, run{query: query, args: args, planned: true})
	return nil
}

// Plain returns a field as the database will hold it. The commonest types are spared reflection.
func Plain(field any) (driver.Value, error) {
	switch v := field.(type) {
	case *string:
		return *v, nil
	case *int64:
		return *v, nil
	case *bool:
		return *v, nil
	case *[]byte:
		return *v, nil
	case *Millis:
		return v.Value()
	}
	return driver.DefaultParameterConverter.ConvertValue(field)
}

// QueueInsert is Queue for the statement "head VALUES (…) tail", and rows that have different keys.
// On PostgreSQL many rows share a statement, which there costs more to start than a row does to write.
func (t *Tx) QueueInsert(head, tail string, rows [][]any) error {
	for len(rows) > 0 {
		n := min(1<<(bits.Len(uint(len(rows)))-1), t.engine.rowsPerInsert) // a power of two, so there are few texts
		if err := t.queueOne(insertText(head, tail, n, len(rows[0])), slices.Concat(rows[:n]...)); err != nil {
			return err
		}
		rows = rows[n:]
	}
	return nil
}

var insertTexts sync.Map

func insertText(head, tail string, rows, columns int) string {
	key := [3]any{head, tail, rows}
	if text, found := insertTexts.Load(key); found {
		return text.(string)
	}
	tuples, params := make([]string, rows), make([]string, columns)
	for row := range tuples {
		for column := range params {
			params[column] = "$" + strconv.Itoa(row*columns+column+1)
		}
		tuples[row] = "(" + strings.Join(params, ", ") + ")"
	}
	text := head + " VALUES " + strings.Join(tuples, ", ") + " " + tail
	insertTexts.Store(key, text)
	return text
}

// Flush runs what is queued.
func (t *Tx) Flush() error {
	runs := t.queued
	if len(runs) == 0 {
		return nil
	}
	t.queued, t.open = nil, true
	return unavailable(t.engine.execMany(t, runs))
}

func execOneByOne(t *Tx, runs []run) error {
	// These are short, and a context that can end would cost a goroutine for each.
	ctx := context.WithoutCancel(t.ctx)
	for _, r := range runs {
		if err := r.on(ctx, t.conn); err != nil {
			return err
		}
	}
	return nil
}

func (r run) on(ctx context.Context, conn *sql.Conn) error {
	if r.each != nil {
		rows, err := conn.QueryContext(ctx, r.query, r.args...)
		return eachRow(rows, err, func(rows *sql.Rows) error { return r.each(rows) })
	}
	result, err := conn.ExecContext(ctx, r.query, r.args...)
	if err != nil || r.changed == nil {
		return err
	}
	n, err := result.RowsAffected()
	*r.changed += n
	return err
}

// execPipelined takes one round trip, once the connection has met the statements.
func execPipelined(t *Tx, runs []run) error {
	return t.conn.Raw(func(driverConn any) error {
		conn := driverConn.(*stdlib.Conn).Conn()
		var batch pgx.Batch
		for _, r := range runs {
			queued := batch.Queue(r.query, r.args...)
			if r.planned {
				if _, err := conn.Prepare(t.ctx, r.query, r.query); err != nil {
					return err
				}
			}
			if r.each != nil {
				queued.Query(r.scanAll)
			}
			if r.changed != nil {
				queued.Exec(r.count)
			}
			if r.query == commitQuery {
				queued.Exec(checkCommitted)
			}
		}
		return conn.SendBatch(t.ctx, &batch).Close()
	})
}

func (r run) scanAll(rows pgx.Rows) error {
	for rows.Next() {
		if err := r.each(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

func (r run) count(tag pgconn.CommandTag) error {
	*r.changed += tag.RowsAffected()
	return nil
}

// checkCommitted is needed because PostgreSQL answers the COMMIT of a failed transaction with no error, but another tag.
func checkCommitted(tag pgconn.CommandTag) error {
	if tag.String() != commitQuery {
		return pgx.ErrTxCommitRollback
	}
	return nil
}

// In returns the rest of a condition that a column has one of the values, of which there must be at
// least one. It also returns the statement's arguments: first, and then those of the condition.
func (t *Tx) In(values []string, first ...any) (string, []any) { return t.engine.in(values, first) }

func inArray(values []string, args []any) (string, []any) {
	return fmt.Sprintf("= ANY($%d)", len(args)+1), append(args, values)
}

// inList repeats the last value up to a power of two, so that a few statements serve lists of every length.
func inList(values []string, args []any) (string, []any) {
	n := 1 << bits.Len(uint(len(values)-1))
	for i := range n {
		args = append(args, Stored(values[min(i, len(values)-1)]))
	}
	return "IN (?" + strings.Repeat(", ?", n-1) + ")", args
}
