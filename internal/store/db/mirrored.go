package db

import "iter"

// Mirrored has the tables that hold trust, which a mirror keeps, each with the column that names a row. Their rows
// are authenticated, have a changed_serial, and are never deleted. A mirror also keeps the store's header, each
// project's keys and the audit log. A test fails if a table is neither kept nor left out on purpose.
var Mirrored = map[string]string{
	"projects":       "name",
	"tokens":         "id",
	"stopped_tokens": "id",
	"endpoints":      "id",
	"tenant_pauses":  "id",
	"suspension":     "id",
}

// LoadOver is Load for a mirror's rows, each of which takes the place of the one with its name. A project's row
// takes all of its keys away, so those must follow it.
func (d *DB) LoadOver(tx *Tx, rows iter.Seq2[Row, error]) error {
	return d.Load(tx, func(yield func(Row, error) bool) {
		for row, err := range rows {
			if err == nil {
				err = tx.makeWayFor(row)
			}
			if !yield(row, err) {
				return
			}
		}
	})
}

func (t *Tx) makeWayFor(row Row) (err error) {
	column := Mirrored[row.Table]
	switch row.Table {
	case "store":
		column = "id"
	case "audit":
		column = "seq"
	case "projects":
		_, err = t.Exec(`DELETE FROM keys WHERE project = $1`, row.Values[column])
	}
	if err == nil && column != "" {
		_, err = t.Exec(`DELETE FROM `+row.Table+` WHERE `+column+` = $1`, row.Values[column])
	}
	return err
}
