package instance

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"

	"github.com/voidkeys/voidkeys/internal/store/db"
)

// scratch returns an empty SQLite store with the same wrapping keys, for the dry run of a command that makes a store.
// It is in the folder for temporary files until discard is called.
func (c Config) scratch() (_ Config, discard func(), err error) {
	dir, err := os.MkdirTemp("", "voidkeys-dry-run-")
	if err != nil {
		return c, nil, fmt.Errorf("a dry run needs room for a copy of the store; set TMPDIR to a folder that has it: %w", err)
	}
	if len(c.KMSKeys) == 0 && exists(c.path(keyFile)) {
		c.KMSKeys = []string{"file:" + c.path(keyFile)}
	}
	c.DataDir, c.DatabaseURL, c.PasswordSecret = dir, "", ""
	return c, func() { _ = os.RemoveAll(dir) }, nil
}

// temporaryDB loads rows into a SQLite database, which is in the folder for temporary files until discard is called.
func temporaryDB(ctx context.Context, what string, schema int64, rows iter.Seq2[db.Row, error]) (_ *db.DB, discard func(), err error) {
	dir, err := os.MkdirTemp("", "voidkeys-")
	if err != nil {
		return nil, nil, fmt.Errorf("reading %s needs a temporary folder; set TMPDIR to one that can be written: %w", what, err)
	}
	d, err := db.OpenSQLite(ctx, filepath.Join(dir, databaseFile), true)
	if err != nil {
		return nil, nil, errors.Join(err, os.RemoveAll(dir))
	}
	discard = func() {
		_ = d.Close()
		_ = os.RemoveAll(dir)
	}
	err = d.RequireKnown(what, schema)
	if err == nil {
		err = d.Write(ctx, func(tx *db.Tx) error { return d.LoadOver(tx, rows) })
	}
	if err != nil {
		discard()
		return nil, nil, err
	}
	return d, discard, nil
}
