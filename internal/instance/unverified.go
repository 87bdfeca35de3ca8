package instance

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/store/backup"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

// Unverified reads a project without the store's wrapping key, and so without any check.
func Unverified(ctx context.Context, c Config, name string) (project.Project, error) {
	d, err := c.openDB(ctx, false)
	if errors.Is(err, db.ErrEmpty) {
		err = fmt.Errorf("%s %w; check --data-dir and --database-url", c.Place(), err)
	}
	if err != nil {
		return project.Project{}, err
	}
	defer func() { _ = d.Close() }()
	return db.Get(ctx, d, func(tx *db.Tx) (project.Project, error) { return project.Unverified(tx, name) })
}

// UnverifiedInBackup is Unverified for a backup, of which it loads the public keys into a temporary database.
func UnverifiedInBackup(ctx context.Context, from io.Reader, name string) (p project.Project, err error) {
	ctx, cancel := db.WithLongTimeout(ctx)
	defer cancel()
	r, err := backup.NewReader(from)
	if err != nil {
		return p, err
	}
	d, discard, err := temporaryDB(ctx, "the backup", r.Header.Schema, r.Unverified("projects", "keys", "kept"))
	if err != nil {
		return p, err
	}
	defer discard()
	return db.Get(ctx, d, func(tx *db.Tx) (project.Project, error) { return project.Unverified(tx, name) })
}
