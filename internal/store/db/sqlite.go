package db

import (
	"context"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	sqliteReaders = 6
	busyMillis    = "10000"
	// scrubMillis is how long Scrub may keep every writer waiting.
	scrubMillis = "250"
	// scrubWait is how long it waits for other writers, since a revocation's reply waits for it.
	scrubWait = 250 * time.Millisecond
)

const sqliteOptions = "_busy_timeout=" + busyMillis + "&_journal_mode=WAL&_synchronous=FULL&_foreign_keys=1&_pragma=secure_delete(1)"

// OpenSQLite opens the database in a file. Without create, a missing file or one with no schema is ErrEmpty.
func OpenSQLite(ctx context.Context, path string, create bool) (*DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if !create {
			return nil, ErrEmpty
		}
		// SQLite would make the file readable by all, and gives its side files the same mode.
		if err := createPrivate(path); err != nil {
			return nil, err
		}
	}
	rooted := "/" + strings.TrimPrefix(filepath.ToSlash(path), "/") // or Windows's drive would be taken for the URL's host
	dsn := (&url.URL{Scheme: "file", Path: rooted, RawQuery: sqliteOptions}).String()
	d := &DB{file: path, engine: engine{
		name:          "sqlite3",
		hasTable:      `SELECT count(*) FROM sqlite_master WHERE type = 'table' AND name = $1`,
		beginRead:     `BEGIN`,
		beginWrite:    `BEGIN IMMEDIATE`,
		in:            inList,
		rowsPerInsert: 1,
		execMany:      execOneByOne,
		lock:          func(ctx context.Context) (func(), error) { return LockFile(ctx, path+".lock") },
	}}
	d.FreeSpare() // opening makes files, which a full disk must not prevent if the caller has come to revoke
	d.writer, err = openSQLitePool(dsn + "&_txlock=immediate")
	if err != nil {
		return nil, err
	}
	d.reader, err = openSQLitePool(dsn + "&_pragma=query_only(1)")
	if err != nil {
		return nil, errors.Join(err, d.writer.Close())
	}
	d.writers = newWriterQueue(path + ".write.lock")
	d.writer.SetMaxOpenConns(1)
	d.reader.SetMaxOpenConns(sqliteReaders)
	d.reader.SetMaxIdleConns(sqliteReaders)
	return d.migrated(ctx, create)
}

// Scrub removes deleted bytes from SQLite's write-ahead log. That cannot be done while a long read, such
// as a backup, still needs them, and Scrub does not wait for one.
func (d *DB) Scrub(ctx context.Context) error {
	if d.file == "" {
		return nil
	}
	// These are not interrupted, since the connection must go back to its pool as it was.
	whole := context.WithoutCancel(ctx)
	ctx, cancel := context.WithTimeout(ctx, scrubWait)
	defer cancel()
	conn, err := d.writer.Conn(ctx)
	if err != nil {
		return errors.New("other writes are using it")
	}
	defer conn.Close()
	if _, err := conn.ExecContext(whole, `PRAGMA busy_timeout = `+scrubMillis); err != nil {
		return unavailable(err)
	}
	var busy bool
	err = conn.QueryRowContext(whole, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, new(int64), new(int64))
	_, resetErr := conn.ExecContext(whole, `PRAGMA busy_timeout = `+busyMillis)
	if busy {
		return errors.New("a backup or another reader is using it")
	}
	return unavailable(errors.Join(err, resetErr))
}

func createPrivate(path string) error {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return f.Close()
}

// LockFile waits for a lock between processes, which ends with unlock or with the process.
func LockFile(ctx context.Context, path string) (unlock func(), err error) {
	lock := flock.New(path, flock.SetPermissions(0o600))
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return nil, err
	}
	return func() { _ = lock.Unlock() }, nil
}
