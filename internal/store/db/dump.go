package db

import (
	"context"
	"database/sql"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"
)

// dumped lists the tables that a dump carries, each after those that it refers to. A test fails if a
// table is neither here nor left out on purpose.
var dumped = []string{
	"store", "projects", "keys", "tokens", "audit", "suspension",
	"endpoints", "tenant_pauses", "stopped_tokens", "events", "event_summaries", "event_types", "deliveries", "outbox", "lanes",
	"ledger_modes", "kept", "ledger", "ledger_tiles", "ledger_entries", "key_lists", "cosignatures",
}

// derived lists the tables that are made again from others. Backups of format 2 hold their rows, which Load passes over.
var derived = []string{"ledger_summaries", "ledger_index", "ledger_indexed", "ledger_listings"}

// renamed has the present names of columns that backups of formats 1 and 2 hold, or "" for those that are gone.
var renamed = map[string]map[string]string{
	"events": {"digest": "plain_digest"},
	"lanes":  {"width": "concurrency", "wake_at": ""},
	"ledger": {"index_root": "unused"},
	"outbox": {"size": ""},
}

// Row is a row of any table, by column name. A value is nil, an int64, a bool, a string or a []byte,
// whichever database it came from, unless someone has put a float64 into SQLite.
type Row struct {
	Table  string
	Values map[string]any
}

// WithLongTimeout lifts Timeout, for a transaction whose length depends on the size of the store.
func WithLongTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, 24*time.Hour)
}

// Dump calls fn for each row of the store, and holds only one in memory.
func (d *DB) Dump(tx *Tx, fn func(Row) error) error {
	if err := d.AllowPauses(tx); err != nil {
		return err
	}
	for _, table := range dumped {
		if err := tx.EachRow(table, fn, "ORDER BY 1"); err != nil {
			return err
		}
	}
	return nil
}

// EachRow calls fn for the rows of a table that a clause picks. fn may not use the transaction.
func (t *Tx) EachRow(table string, fn func(Row) error, clause string, args ...any) error {
	return t.Each(func(rows *sql.Rows) error {
		values, err := scanByName(rows)
		if err != nil {
			return unavailable(err)
		}
		return fn(Row{table, values})
	}, "SELECT * FROM "+table+" "+clause, args...)
}

func scanByName(rows *sql.Rows) (map[string]any, error) {
	columns, err := rows.ColumnTypes()
	if err != nil {
		return nil, err
	}
	targets := make([]any, len(columns))
	for i := range targets {
		targets[i] = new(any)
	}
	if err := rows.Scan(targets...); err != nil {
		return nil, err
	}
	values := make(map[string]any, len(columns))
	for i, column := range columns {
		value := *targets[i].(*any)
		if column.DatabaseTypeName() == "BOOLEAN" && (value == int64(0) || value == int64(1)) {
			value = value == int64(1) // SQLite holds a number
		}
		values[column.Name()] = value
	}
	return values, nil
}

// Load inserts rows as Dump gave them. They may come from anyone, so a name reaches SQL only if the
// schema has it.
func (d *DB) Load(tx *Tx, rows iter.Seq2[Row, error]) error {
	if err := d.AllowPauses(tx); err != nil {
		return err
	}
	schema := map[string][]string{}
	for _, table := range dumped {
		var err error
		schema[table], err = tx.columns(table)
		if err != nil {
			return unavailable(err)
		}
	}
	for row, err := range rows {
		if err != nil {
			return err
		}
		if slices.Contains(derived, row.Table) {
			continue
		}
		row.rename()
		if err := tx.insert(row, schema[row.Table]); err != nil {
			return fmt.Errorf("cannot load a row of table %.64q: %w", row.Table, err)
		}
	}
	return nil
}

func (r Row) rename() {
	for old, present := range renamed[r.Table] {
		if value, has := r.Values[old]; has && present != "" {
			r.Values[present] = value
		}
		delete(r.Values, old)
	}
}

func (t *Tx) columns(table string) ([]string, error) {
	if err := t.Flush(); err != nil {
		return nil, err
	}
	rows, err := t.conn.QueryContext(t.ctx, "SELECT * FROM "+table+" LIMIT 0")
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	if err := rows.Err(); err != nil {
		return nil, err
	}
	return rows.Columns()
}

func (t *Tx) insert(row Row, known []string) error {
	if len(known) == 0 {
		return fmt.Errorf("the tables are %s", strings.Join(dumped, ", "))
	}
	names := slices.Sorted(maps.Keys(row.Values))
	params, args := make([]string, len(names)), make([]any, len(names))
	for i, name := range names {
		if !slices.Contains(known, name) {
			return fmt.Errorf("it has no column %.64q", name)
		}
		params[i], args[i] = fmt.Sprintf("$%d", i+1), row.Values[name]
	}
	_, err := t.conn.ExecContext(t.ctx,
		fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", row.Table, strings.Join(names, ", "), strings.Join(params, ", ")), args...)
	return err
}

// AllowPauses keeps PostgreSQL from ending a transaction that waits for a slow pipe.
func (d *DB) AllowPauses(tx *Tx) error {
	if d.engine.name != "postgres" {
		return nil
	}
	_, err := tx.Exec(`SET LOCAL idle_in_transaction_session_timeout = '10min'; SET LOCAL statement_timeout = 0`)
	return err
}
