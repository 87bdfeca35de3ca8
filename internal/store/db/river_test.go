package db

import (
	"path/filepath"
	"testing"

	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
)

func TestOnlyTheJobTablesOfFormat1AreDropped(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T) (*DB, error){
		"sqlite": func(t *testing.T) (*DB, error) {
			return OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "db"), true)
		},
		"postgres": func(t *testing.T) (*DB, error) { return OpenPostgres(t.Context(), pgtest.URL(t), nil, true) },
	} {
		t.Run(name, func(t *testing.T) {
			d, err := open(t)
			if err != nil {
				t.Fatal(err)
			}
			defer d.Close()
			exec := func(query string) {
				if _, err := d.writer.ExecContext(t.Context(), query); err != nil {
					t.Fatal(err)
				}
			}
			exec(`CREATE TABLE river_job (id BIGINT); CREATE TABLE river_migration (version BIGINT, created_at TIMESTAMPTZ);
				INSERT INTO river_migration (version) VALUES (1);
				UPDATE voidkeys_migrations SET tstamp = '2026-02-01 00:00:00' WHERE version_id = 2;
				UPDATE voidkeys_migrations SET tstamp = '2026-04-01 00:00:00' WHERE version_id = 3`)
			for _, c := range []struct {
				made string
				left int
			}{{"2026-01-01", 1}, {"2026-05-01", 1}, {"2026-03-01", 0}} {
				exec(`UPDATE river_migration SET created_at = '` + c.made + ` 00:00:00'`)
				if err := d.dropRiver(t.Context()); err != nil {
					t.Fatal(err)
				}
				if left, err := Value[int](d.Direct(t.Context()), d.engine.hasTable, "river_job"); left != c.left || err != nil {
					t.Fatalf("made on %s: %d tables are left (%v), want %d", c.made, left, err, c.left)
				}
			}
		})
	}
}
