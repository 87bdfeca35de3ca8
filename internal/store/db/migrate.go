package db

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/pressly/goose/v3"
)

//go:embed migrations/*.sql
var migrations embed.FS

const (
	versionTable     = "voidkeys_migrations"
	migrationTimeout = 10 * time.Minute
)

// migrated returns d with its schema up to date, or closes it.
func (d *DB) migrated(ctx context.Context, create bool) (*DB, error) {
	if err := d.migrate(ctx, create); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *DB) migrate(ctx context.Context, create bool) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.Dialect(d.engine.name), d.writer, files, goose.WithTableName(versionTable))
	if err != nil {
		return err
	}
	sources := provider.ListSources()
	d.knownSchema = sources[len(sources)-1].Version

	// A process that froze while it held the lock must not keep a revocation waiting.
	if d.engine.peek {
		if needed, err := d.needsMigration(ctx, create); !needed {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, migrationTimeout)
	defer cancel()
	unlock, err := d.engine.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if needed, err := d.needsMigration(ctx, create); !needed {
		return err
	}
	// Each migration is one transaction, so a crash leaves a version from which the next start goes on.
	if _, err := provider.Up(ctx); err != nil {
		return unavailable(fmt.Errorf("migrating the store: %w", err))
	}
	return d.dropRiver(ctx)
}

// needsMigration refuses a store that this release cannot open.
func (d *DB) needsMigration(ctx context.Context, create bool) (bool, error) {
	version, err := d.SchemaVersion(d.Direct(ctx))
	switch {
	case err != nil:
		return false, err
	case version == 0 && !create:
		return false, ErrEmpty
	}
	return version < d.knownSchema, d.RequireKnown("the store", version)
}

// RequireKnown refuses something whose schema is from a newer release.
func (d *DB) RequireKnown(what string, version int64) error {
	if version > d.knownSchema {
		return fmt.Errorf("%s has schema version %d, from a newer release, and this one knows up to %d; upgrade voidkeys", what, version, d.knownSchema)
	}
	return nil
}

// SchemaVersion returns the number of the last migration.
func (d *DB) SchemaVersion(tx Querier) (int64, error) {
	if n, err := Value[int](tx, d.engine.hasTable, versionTable); n == 0 || err != nil {
		return 0, err
	}
	return Value[int64](tx, `SELECT coalesce(max(version_id), 0) FROM `+versionTable)
}
