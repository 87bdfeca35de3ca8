package seal

import (
	"crypto/hmac"
	"database/sql"
	"fmt"
	"strings"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

// Tx is a transaction, with the key that authenticates its rows.
type Tx struct {
	*db.Tx
	Key *Key
}

// Column pairs a column's name with a pointer to the field that holds it.
type Column struct {
	name  string
	field any
	added bool
}

// Col makes a column that its table has had from the start.
func Col(name string, field any) Column { return Column{name: name, field: field} }

// Added makes a column that a later migration gave its table. Its default there must be empty, 0 or
// false, which leaves the MACs of older rows as they are.
func Added(name string, field any) Column { return Column{name: name, field: field, added: true} }

// Table reads and writes rows of type T. One list of columns gives the SQL and the MAC, so no
// column can be stored without being authenticated.
type Table[T any] struct {
	name                   string
	keyColumns             int
	columns                func(*T) []Column
	query, insert, replace string
	update                 string // of the row with the same key and a given MAC
}

// Row is a row as it was found. Unless Err is nil, nothing in Value may be trusted.
type Row[T any] struct {
	Value T
	MAC   []byte
	Err   error
}

// NewTable describes a table whose primary key is its first keyColumns columns. The order of the
// columns is part of the store's format.
func NewTable[T any](name string, keyColumns int, columns func(*T) []Column) *Table[T] {
	var names, updates, params []string
	for i, column := range append(columns(new(T)), Column{name: "mac"}) {
		names = append(names, column.name)
		params = append(params, fmt.Sprintf("%s = $%d", column.name, i+1))
		if i >= keyColumns {
			updates = append(updates, column.name+" = excluded."+column.name)
		}
	}
	layouts[name] = columns(new(T))
	list := func(items []string) string { return strings.Join(items, ", ") }
	return &Table[T]{
		name: name, keyColumns: keyColumns, columns: columns,
		query:   fmt.Sprintf("SELECT %s FROM %s ", list(names), name),
		insert:  fmt.Sprintf("INSERT INTO %s (%s)", name, list(names)),
		replace: fmt.Sprintf("ON CONFLICT (%s) DO UPDATE SET %s", list(names[:keyColumns]), list(updates)),
		update:  fmt.Sprintf("UPDATE %s SET %s WHERE %s AND mac = $%d", name, list(params[keyColumns:]), strings.Join(params[:keyColumns], " AND "), len(params)+1),
	}
}

func fieldsOf(columns []Column) []any {
	fields := make([]any, len(columns), len(columns)+1) // with room for the MAC
	for i, column := range columns {
		fields[i] = column.field
	}
	return fields
}

// MAC returns the MAC with which the value would be stored.
func (t *Table[T]) MAC(key *Key, value *T) []byte { return key.sum(t.name, t.columns(value)) }

// Insert adds a row and returns its MAC. Like all of a table's writes it goes by way of db.Tx.Queue,
// so a failure may be reported by a later statement, or by the commit.
func (t *Table[T]) Insert(tx *Tx, value *T) ([]byte, error) {
	return t.MAC(tx.Key, value), t.write(tx, "", value)
}

// InsertAll adds the rows whose keys are free.
func (t *Table[T]) InsertAll(tx *Tx, values []*T) error {
	return t.write(tx, "ON CONFLICT DO NOTHING", values...)
}

// InsertNew adds rows whose keys must be free. That spares PostgreSQL a search and a log record for each.
func (t *Table[T]) InsertNew(tx *Tx, values []*T) error { return t.write(tx, "", values...) }

// Save adds a row, or replaces the one with its primary key.
func (t *Table[T]) Save(tx *Tx, value *T) error { return t.write(tx, t.replace, value) }

// Swap replaces the row with the value's key only if that still has a MAC, and a condition in SQL holds too.
// The condition has one parameter, written $?. Once the statement has run, swapped has risen by 1 if it did that.
func (t *Table[T]) Swap(tx *Tx, value *T, was []byte, swapped *int64, condition string, arg any) error {
	columns := t.columns(value)
	args := append(fieldsOf(columns), tx.Key.sum(t.name, columns), was, arg)
	query := t.update + " AND " + strings.Replace(condition, "$?", fmt.Sprint("$", len(args)), 1)
	return tx.Counted(swapped, func() error { return tx.Queue(query, [][]any{args}) })
}

// SaveAll is Save for many rows with different keys.
func (t *Table[T]) SaveAll(tx *Tx, values []*T) error { return t.write(tx, t.replace, values...) }

func (t *Table[T]) write(tx *Tx, onConflict string, values ...*T) error {
	rows := make([][]any, len(values))
	for i, value := range values {
		columns := t.columns(value)
		rows[i] = append(fieldsOf(columns), tx.Key.sum(t.name, columns))
	}
	return tx.QueueInsert(t.insert, onConflict, rows)
}

// Select returns the rows that a clause picks, each with the result of its check, so that one bad
// row does not hide the others.
func (t *Table[T]) Select(tx *Tx, clause string, args ...any) ([]Row[T], error) {
	rows, err := t.Unverified(tx, clause, args...)
	for i := range rows {
		rows[i].Err = t.check(tx.Key, &rows[i])
	}
	return rows, err
}

// Ask is Select for a query that shares its round trip with others. The rows are there after the next Flush.
func (t *Table[T]) Ask(tx *Tx, rows *[]Row[T], clause string, args ...any) {
	tx.Ask(func(from db.Scanner) error {
		row := t.scan(from)
		row.Err = t.check(tx.Key, row)
		*rows = append(*rows, *row)
		return nil
	}, t.query+clause, args...)
}

// One returns the row that a clause picks, if there is one. A row that fails its check is an error.
func (t *Table[T]) One(tx *Tx, clause string, args ...any) (value T, found bool, err error) {
	rows, err := t.Select(tx, clause, args...)
	if err != nil || len(rows) == 0 {
		return value, false, err
	}
	if rows[0].Err != nil {
		return value, false, rows[0].Err
	}
	return rows[0].Value, true, nil
}

// Unverified is Select without the check, for when there is no store key yet, or none any more.
func (t *Table[T]) Unverified(tx db.Querier, clause string, args ...any) (found []Row[T], err error) {
	err = t.each(tx, func(row *Row[T]) { found = append(found, *row) }, clause, args...)
	return found, err
}

// Good returns the values of the rows that passed their check, in place.
func Good[T any](rows []Row[T]) (values []*T) {
	for i := range rows {
		if rows[i].Err == nil {
			values = append(values, &rows[i].Value)
		}
	}
	return values
}

// EachGood calls fn for the rows that a clause picks and that pass their check, holding one at a time.
// fn may not use the transaction.
func (t *Table[T]) EachGood(tx *Tx, fn func(*T), clause string, args ...any) error {
	return t.each(tx, func(row *Row[T]) {
		if t.check(tx.Key, row) == nil {
			fn(&row.Value)
		}
	}, clause, args...)
}

// maxDamage keeps the report on a table that is altered throughout readable.
const maxDamage = 20

// Damage checks every row, holding one at a time, and returns the errors of the first that fail.
func (t *Table[T]) Damage(tx *Tx) ([]error, error) { return t.DamageAmong(tx, "") }

// DamageAmong is Damage for the rows that a clause picks.
func (t *Table[T]) DamageAmong(tx *Tx, clause string, args ...any) (found []error, err error) {
	err = t.each(tx, func(row *Row[T]) {
		if err := t.check(tx.Key, row); err != nil && len(found) < maxDamage {
			found = append(found, err)
		}
	}, clause, args...)
	return found, err
}

func (t *Table[T]) each(tx db.Querier, fn func(*Row[T]), clause string, args ...any) error {
	return tx.Each(func(rows *sql.Rows) error {
		fn(t.scan(rows))
		return nil
	}, t.query+clause, args...)
}

func (t *Table[T]) scan(from db.Scanner) *Row[T] {
	var row Row[T]
	// SQLite lets any column hold any type. Such a row is an altered row, not an outage.
	if from.Scan(append(fieldsOf(t.columns(&row.Value)), &row.MAC)...) != nil {
		row.MAC = nil
	}
	return &row
}

func (t *Table[T]) check(key *Key, row *Row[T]) error {
	columns := t.columns(&row.Value)
	if hmac.Equal(row.MAC, key.sum(t.name, columns)) {
		return nil
	}
	var id []string
	for _, field := range fieldsOf(columns[:t.keyColumns]) {
		switch v := field.(type) {
		case *string:
			id = append(id, *v)
		case *int64:
			id = append(id, fmt.Sprint(*v))
		}
	}
	return key.Tampered("row %.100q of table %s fails authentication", strings.Join(id, "/"), t.name)
}

// Tampered counts a failed check, and returns the refusal for it.
func (k *Key) Tampered(format string, args ...any) error {
	k.failures.Add(1)
	return acl.Refuse(acl.IntegrityFailure,
		"%s: the database was changed outside voidkeys; undo that change, or restore a backup", fmt.Sprintf(format, args...))
}
