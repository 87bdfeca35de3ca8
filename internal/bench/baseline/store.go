package main

import (
	"context"
	"database/sql"
	"errors"

	"github.com/jackc/pgx/v5"
	_ "modernc.org/sqlite" // the driver
)

const (
	schema = `
		CREATE TABLE entries (first_index INTEGER PRIMARY KEY, entries BYTEA NOT NULL);
		CREATE TABLE head (size BIGINT NOT NULL);
		INSERT INTO head VALUES (0)`
	insertEntries = `INSERT INTO entries VALUES ($1, $2)`
	updateHead    = `UPDATE head SET size = $1`
)

// A committer stores entries and the new size in one synchronous commit.
type committer func(first, size int, entries []byte) error

func open(ctx context.Context, databaseURL string) (committer, error) {
	if databaseURL == "" {
		return openSQLite(ctx)
	}
	return openPostgres(ctx, databaseURL)
}

// openPostgres sends both statements as one implicit transaction, which takes one round trip.
func openPostgres(ctx context.Context, url string) (committer, error) {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return nil, err
	}
	_, err = conn.Exec(ctx, schema)
	return func(first, size int, entries []byte) error {
		var batch pgx.Batch
		batch.Queue(insertEntries, first, entries)
		batch.Queue(updateHead, size)
		return conn.SendBatch(ctx, &batch).Close()
	}, err
}

func openSQLite(ctx context.Context) (committer, error) {
	db, err := sql.Open("sqlite", "baseline.db?_journal_mode=WAL&_synchronous=FULL&_txlock=immediate")
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	if _, err := db.ExecContext(ctx, schema); err != nil {
		return nil, err
	}
	insert, err := db.PrepareContext(ctx, insertEntries)
	if err != nil {
		return nil, err
	}
	update, err := db.PrepareContext(ctx, updateHead)
	return func(first, size int, entries []byte) error {
		tx, err := db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		_, err = tx.StmtContext(ctx, insert).ExecContext(ctx, first, entries)
		if err == nil {
			_, err = tx.StmtContext(ctx, update).ExecContext(ctx, size)
		}
		if err != nil {
			return errors.Join(err, tx.Rollback())
		}
		return tx.Commit()
	}, err
}
