package db

import (
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"slices"
)

// With secure_delete, SQLite zeroes a row that is deleted. But when it rearranges a page, it may leave earlier
// copies of the page's rows in the unallocated gap between the pointers to them and the rows themselves.
// See "B-tree Pages" in https://sqlite.org/fileformat2.html.
const (
	tableLeaf      = 0x0d // the first byte of a page that holds rows
	leafHeaderSize = 8
	// maxWipePages is where the page number that begins an overflow page could pass for tableLeaf. That is near 900 GB.
	maxWipePages = tableLeaf << 24
	// wipeStep is how many pages one transaction looks at.
	wipeStep = 512
)

// Wipe removes all that is left of deleted rows from SQLite's files. It reads the whole database, in steps that
// keep no writer waiting for long, and then does what Scrub does.
func (d *DB) Wipe(ctx context.Context) error {
	if d.file == "" {
		return nil
	}
	pages, err := Value[int64](d.Direct(ctx), `SELECT page_count FROM pragma_page_count`)
	if err != nil {
		return err
	}
	for first := int64(1); first <= pages; first += wipeStep {
		if err := d.wipePages(ctx, first, first+wipeStep-1); err != nil {
			return err
		}
	}
	// This copies the log while writers go on, and so leaves little for Scrub, which stops them.
	if err := d.Direct(ctx).Each(func(*sql.Rows) error { return nil }, `PRAGMA wal_checkpoint(PASSIVE)`); err != nil {
		return err
	}
	return d.Scrub(ctx)
}

// wipePages takes the write lock only if a page needs it.
func (d *DB) wipePages(ctx context.Context, first, last int64) error {
	wiped, err := wipedPages(d.Direct(ctx), first, last)
	if len(wiped) == 0 || err != nil {
		return err
	}
	return d.Write(ctx, func(tx *Tx) error {
		pages, err := Value[int64](tx, `SELECT page_count FROM pragma_page_count`)
		if err == nil && pages >= maxWipePages {
			err = errors.New("the database is too large to wipe; move it to PostgreSQL")
		}
		if err != nil {
			return err
		}
		wiped, err := wipedPages(tx, first, last)
		if err != nil {
			return err
		}
		return tx.Queue(`UPDATE sqlite_dbpage SET data = $2 WHERE pgno = $1`, wiped)
	})
}

// wipedPages returns the number and the new content of each page in a range whose gap is not blank.
func wipedPages(q Querier, first, last int64) (wiped [][]any, err error) {
	err = q.Each(func(rows *sql.Rows) error {
		var number int64
		var page []byte
		if err := rows.Scan(&number, &page); err != nil {
			return err
		}
		if gap := gapOf(page); slices.ContainsFunc(gap, func(b byte) bool { return b != 0 }) {
			clear(gap)
			wiped = append(wiped, []any{number, page})
		}
		return nil
	}, `WITH RECURSIVE numbers (n) AS (SELECT $1 UNION ALL SELECT n + 1 FROM numbers WHERE n < $2)
		SELECT pgno, data FROM numbers CROSS JOIN sqlite_dbpage ON pgno = n WHERE substr(data, 1, 1) = $3`, first, last, []byte{tableLeaf})
	return wiped, err
}

// gapOf returns the unallocated part of a table's leaf.
func gapOf(page []byte) []byte {
	rows, firstRow := int(binary.BigEndian.Uint16(page[3:])), int(binary.BigEndian.Uint16(page[5:]))
	start := leafHeaderSize + 2*rows
	if start > firstRow || firstRow > len(page) {
		return nil
	}
	return page[start:firstRow]
}
