package db_test

import (
	"context"
	"errors"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func open(t *testing.T, c instance.Config, create bool) (d *db.DB, err error) {
	if c.DatabaseURL != "" {
		d, err = db.OpenPostgres(t.Context(), c.DatabaseURL, nil, create)
	} else {
		d, err = db.OpenSQLite(t.Context(), c.DataDir+".db", create)
	}
	if err == nil {
		t.Cleanup(func() { _ = d.Close() })
	}
	return d, err
}

// written reads a value on the connection that writes.
func written(t *testing.T, d *db.DB, query string) (value string) {
	t.Helper()
	err := d.Write(t.Context(), func(tx *db.Tx) (err error) {
		value, err = db.Value[string](tx, query)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func TestSQLiteCommitsDurablyAndOverwritesWhatItDeletes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "odd ?#% name.db")
	d := Must(db.OpenSQLite(t.Context(), path, true))
	defer d.Close()
	for pragma, want := range map[string]string{
		"journal_mode": "wal", "synchronous": "2", "foreign_keys": "1", "secure_delete": "1", "busy_timeout": "10000",
	} {
		if got := written(t, d, "PRAGMA "+pragma); got != want {
			t.Errorf("%s is %s, want %s", pragma, got, want)
		}
	}
	if Must(os.Stat(path)).Size() == 0 {
		t.Error("the database is not at its path")
	}
}

func TestPostgresCommitsDurablyWhateverTheServerPrefers(t *testing.T) {
	d := Must(open(t, instance.Config{DatabaseURL: pgtest.URL(t) + "&synchronous_commit=off"}, true))
	if got := written(t, d, "SHOW synchronous_commit"); got != "on" {
		t.Errorf("synchronous_commit is %s", got)
	}
}

func TestPasswordReachesNoError(t *testing.T) {
	for _, url := range []string{"postgres://me:hunter2@127.0.0.1:port/db", "postgres://me:hunter2%zz@127.0.0.1/db", "hunter2"} {
		if _, err := db.OpenPostgres(t.Context(), url, nil, false); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestMistypedDatabaseOrUserIsNotCalledAnOutage(t *testing.T) {
	absent := Must(url.Parse(pgtest.URL(t)))
	stranger := *absent
	absent.Path, stranger.User = "/absent", url.User("stranger")
	for _, target := range []*url.URL{absent, &stranger} {
		_, err := open(t, instance.Config{DatabaseURL: target.String()}, true)
		if acl.CodeOf(err) != acl.StoreUnavailable || !strings.HasPrefix(err.Error(), "the database refuses") {
			t.Errorf("%s: %v", target, err)
		}
	}
}

func TestOpeningDoesNotCreate(t *testing.T) {
	Databases(t, func(t *testing.T, c instance.Config) {
		for range 2 {
			if _, err := open(t, c, false); !errors.Is(err, db.ErrEmpty) {
				t.Fatal(err)
			}
		}
	})
}

func TestRacingMigrationsAllSucceed(t *testing.T) {
	Databases(t, func(t *testing.T, c instance.Config) {
		var racers errgroup.Group
		for range 6 {
			racers.Go(func() error { _, err := open(t, c, true); return err })
		}
		if err := racers.Wait(); err != nil {
			t.Fatal(err)
		}
	})
}

func TestStoreFromANewerReleaseIsNeitherOpenedNorBackedUp(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		s.SQL(`INSERT INTO voidkeys_migrations (version_id, is_applied) VALUES (999, true)`)
		if err := s.Backup(t.Context(), io.Discard); err == nil || !strings.Contains(err.Error(), "upgrade voidkeys") {
			t.Errorf("a backup by a process that had it open: %v", err)
		}
		if _, err := instance.Open(t.Context(), s.Config); err == nil || !strings.Contains(err.Error(), "upgrade voidkeys") {
			t.Fatal(err)
		}
	})
}

func TestProcessThatWritesWithoutAPauseLetsAnotherGoNext(t *testing.T) {
	t.Parallel()
	c := instance.Config{DataDir: filepath.Join(t.TempDir(), "data")}
	server, command := Must(open(t, c, true)), Must(open(t, c, true))
	ctx, stop := context.WithCancel(t.Context())
	var writes atomic.Int64
	var load errgroup.Group
	load.Go(func() (err error) {
		for ctx.Err() == nil && err == nil {
			err = server.Write(t.Context(), func(*db.Tx) error {
				writes.Add(1)
				time.Sleep(50 * time.Millisecond)
				return nil
			})
		}
		return err
	})
	for range 3 {
		time.Sleep(70 * time.Millisecond)
		before := writes.Load()
		written(t, command, `SELECT 'my turn'`)
		if overtaken := writes.Load() - before; overtaken > 10 {
			t.Errorf("the command waited for %d writes", overtaken)
		}
	}
	stop()
	if err := load.Wait(); err != nil {
		t.Fatal(err)
	}
}

func TestFailedOrReadOnlyTransactionWritesNothing(t *testing.T) {
	Databases(t, func(t *testing.T, c instance.Config) {
		d, failure := Must(open(t, c, true)), errors.New("no")
		bump := func(tx *db.Tx) error {
			if _, err := tx.Exec(`UPDATE changes SET serial = 7`); err != nil {
				return err
			}
			return failure
		}
		if err := d.Write(t.Context(), bump); !errors.Is(err, failure) {
			t.Fatal(err)
		}
		if err := d.Read(t.Context(), bump); errors.Is(err, failure) {
			t.Fatal("a read could write")
		}
		if got := written(t, d, `SELECT serial FROM changes`); got != "0" {
			t.Fatalf("serial is %s", got)
		}
	})
}

func TestNULInAParameterIsTheCallersMistakeAndNoOutage(t *testing.T) {
	Databases(t, func(t *testing.T, c instance.Config) {
		_, err := db.Get(context.Background(), Must(open(t, c, true)), func(tx *db.Tx) (int, error) {
			return db.Value[int](tx, `SELECT count(*) FROM tokens WHERE id = $1`, "a\x00b")
		})
		Refused(t, err, acl.InvalidRequest)
	})
}

func TestDirectQueryGivesAValueOrZeroAndNamesAnOutage(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		const query = `SELECT name FROM projects WHERE name = $1`
		d := s.Store.DB()
		if got := Must(db.Value[string](d.Direct(t.Context()), query, "void")); got != "void" {
			t.Errorf("got %q", got)
		}
		if got := Must(db.Value[string](d.Direct(t.Context()), query, "none")); got != "" {
			t.Errorf("got %q for no row", got)
		}
		_ = d.Close()
		_, err := db.Value[string](d.Direct(t.Context()), query, "void")
		Refused(t, err, acl.StoreUnavailable, "not answering")
	})
}

func TestPagesHoldEveryItemOnce(t *testing.T) {
	all := []int64{9, 7, 6, 4, 2, 1}
	paginate := func(page db.Page) (db.List[int64], error) {
		return db.Paginate(page, func(n int64) int64 { return n }, func(before int64, limit int) ([]int64, error) {
			rest := slices.DeleteFunc(slices.Clone(all), func(n int64) bool { return n >= before })
			return rest[:min(limit, len(rest))], nil
		})
	}
	for limit := 1; limit <= len(all)+1; limit++ {
		list := Must(paginate(db.Page{Limit: limit}))
		got := list.Items
		for list.Next != nil {
			list = Must(paginate(db.Page{Limit: limit, Cursor: *list.Next}))
			got = append(got, list.Items...)
		}
		if !slices.Equal(got, all) || len(list.Items) == 0 {
			t.Errorf("by %d: %v, ending with %v", limit, got, list.Items)
		}
	}
	for _, page := range []db.Page{{Limit: -1}, {Limit: db.MaxLimit + 1}, {Cursor: "x"}} {
		_, err := paginate(page)
		Refused(t, err, acl.InvalidRequest)
	}
}

func TestCommitThatPostgresTurnsIntoARollbackIsAnError(t *testing.T) {
	t.Parallel()
	d := Must(open(t, instance.Config{DatabaseURL: pgtest.URL(t)}, true))
	err := d.Write(t.Context(), func(tx *db.Tx) error {
		_, _ = tx.Exec(`SELECT 1 / 0`)
		return nil
	})
	if err == nil {
		t.Error("a transaction that was rolled back is reported as committed")
	}
}
