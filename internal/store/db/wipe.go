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

// Wipe removes all that is left of deleted rows from SQLite's files.
func (d *DB) Wipe(ctx context.Context) error {
	if err := d.WipePages(ctx, func() {}); err != nil {
		return err
	}
	return d.EmptyLog(ctx)
}

// WipePages is the first half of Wipe. It reads the whole database in steps of 2 MiB, which keep no writer
// waiting for long, and calls rest between them.
func (d *DB) WipePages(ctx context.Context, rest func()) error {
	if d.file == "" {
		return nil
	}
	pages, err := Value[int64](d.Direct(ctx), `SELECT page_count FROM pragma_page_count`)
	for first := int64(1); first <= pages && err == nil; first += wipeStep {
		if first > 1 {
			rest()
		}
		err = d.wipeRange(ctx, first, first+wipeStep-1)
	}
	return err
}

// EmptyLog is the second half. It copies the log while writers go on, and so leaves little for Scrub, which stops them.
func (d *DB) EmptyLog(ctx context.Context) error {
	if d.file == "" {
		return nil
	}
	if err := d.Direct(ctx).Each(func(*sql.Rows) error { return nil }, `PRAGMA wal_checkpoint(PASSIVE)`); err != nil {
		return err
	}
	// Scrub by itself would give up on a store whose writers never pause.
	if err := d.writers.enter(ctx); err != nil {
		return err
	}
	defer d.writers.leave()
	return d.Scrub(ctx)
}

// wipeRange takes the write lock only if a page needs it.
func (d *DB) wipeRange(ctx context.Context, first, last int64) error {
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

// gapOf returns the unallocated part of a table's leaf. A page whose header contradicts itself has none,
// since what looks like its gap may be rows that can still be rescued.
func gapOf(page []byte) []byte {
	number := func(at int) int { return int(binary.BigEndian.Uint16(page[at:])) }
	firstFreeBlock, rows, end := number(1), number(3), number(5)
	start := leafHeaderSize + 2*rows
	if start > end || end > len(page) || (firstFreeBlock != 0 && firstFreeBlock < end) {
		return nil
	}
	for pointer := leafHeaderSize; pointer < start; pointer += 2 {
		if number(pointer) < end {
			return nil
		}
	}
	return page[start:end]
}
