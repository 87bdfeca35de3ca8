package storetest

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
)

// Migrating takes longer than most tests, so each package does it once for each database, and its
// tests get copies. A copy has tables and no store, so no two tests share a key.

var migratedPostgres = pgtest.Template{Fill: func(url string) error {
	d, err := db.OpenPostgres(context.Background(), url, nil, true)
	if err != nil {
		return err
	}
	return d.Close()
}}

var migratedSQLite = sync.OnceValues(func() ([]byte, error) {
	folder, err := os.MkdirTemp("", "storetest")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, "migrated.db")
	d, err := db.OpenSQLite(context.Background(), path, true)
	if err != nil {
		return nil, err
	}
	if err := d.Close(); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
})

// migrated gives the configuration a database of the named kind that has its tables.
func migrated(t *testing.T, c instance.Config, database string) instance.Config {
	t.Helper()
	if database == postgres {
		c.DatabaseURL = migratedPostgres.URL(t)
		return c
	}
	if err := os.MkdirAll(c.DataDir, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(c.Place(), Must(migratedSQLite()), 0o600); err != nil {
		t.Fatal(err)
	}
	return c
}
