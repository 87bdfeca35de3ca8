package db

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func must[T any](result T, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}

func TestWipeRemovesTheCopiesThatSecureDeleteLeaves(t *testing.T) {
	t.Parallel()
	ctx, path, random := t.Context(), filepath.Join(t.TempDir(), "db"), rand.New(rand.NewPCG(1, 2))
	d := must(OpenSQLite(ctx, path, true))
	defer d.Close()
	const rows = 1500
	text := func(id int) []byte {
		return bytes.Repeat([]byte([]string{"<kept>", "<gone>"}[id%2]), 5+random.IntN(100))
	}
	// Rows that change their size, as deliveries do, make SQLite rearrange its pages.
	must(0, d.Write(ctx, func(tx *Tx) error {
		must(tx.Exec(`CREATE TABLE notes (id INTEGER PRIMARY KEY, text BLOB)`))
		for _, id := range slices.Concat(random.Perm(rows), random.Perm(rows), random.Perm(rows)) {
			must(tx.Exec(`INSERT INTO notes VALUES ($1, $2) ON CONFLICT DO UPDATE SET text = $2`, id, text(id)))
		}
		must(tx.Exec(`UPDATE notes SET text = zeroblob(length(text)) WHERE id % 2 = 1`))
		return nil
	}))
	kept := func() []string { return must(Strings(d.Direct(ctx), `SELECT text FROM notes ORDER BY id`)) }
	copies := func() int {
		return bytes.Count(slices.Concat(must(os.ReadFile(path)), must(os.ReadFile(path+"-wal"))), []byte("<gone>"))
	}
	before := kept()
	must(0, d.Scrub(ctx))
	if copies() == 0 {
		t.Fatal("SQLite left no copies, so this test shows nothing")
	}
	must(0, d.Wipe(ctx))
	if n, check := copies(), must(Strings(d.Direct(ctx), `PRAGMA integrity_check`)); n > 0 || fmt.Sprint(check) != "[ok]" || !slices.Equal(kept(), before) {
		t.Errorf("%d copies are left, or other rows have changed; the check says %v", n, check)
	}
}

func TestWipeGivesWayToWritersWhileAReaderHoldsTheLog(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	d := must(OpenSQLite(ctx, filepath.Join(t.TempDir(), "db"), true))
	defer d.Close()
	write := func() error {
		return d.Write(ctx, func(tx *Tx) error {
			return tx.Queue(`UPDATE changes SET serial = $1`, [][]any{{time.Now().UnixNano()}})
		})
	}
	must(0, d.Read(ctx, func(backup *Tx) error {
		must(Value[int64](backup, `SELECT serial FROM changes`))
		must(0, write())
		if d.Wipe(ctx) == nil {
			t.Error("it claims to have emptied a log that is in use")
		}
		return write()
	}))
	must(0, d.Wipe(ctx))
}

func TestLogIsEmptiedAfterASlowWriter(t *testing.T) {
	t.Parallel()
	d := must(OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "db"), true))
	defer d.Close()
	emptied := make(chan error)
	must(0, d.Write(t.Context(), func(*Tx) error {
		go func() { emptied <- d.EmptyLog(t.Context()) }()
		time.Sleep(2 * scrubWait)
		return nil
	}))
	must(0, <-emptied)
}

func TestWipeLeavesADamagedPageAsItIs(t *testing.T) {
	t.Parallel()
	// Each has one row, and says that its rows begin at 200.
	for name, start := range map[string][]byte{
		"a row in the gap":        {tableLeaf, 0, 0, 0, 1, 0, 200, 0, 0, 100},
		"a free block in the gap": {tableLeaf, 0, 100, 0, 1, 0, 200, 0, 0, 200},
	} {
		if gap := gapOf(append(start, make([]byte, 502)...)); len(gap) > 0 {
			t.Errorf("with %s, it would clear %d bytes", name, len(gap))
		}
	}
}

func TestClosedDatabaseMakesNoFile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	d := must(OpenSQLite(t.Context(), filepath.Join(dir, "db"), true))
	must(0, d.Close())
	must(0, os.RemoveAll(filepath.Join(dir, "db.write.lock")))
	before := len(must(os.ReadDir(dir)))
	if err := d.Write(t.Context(), func(*Tx) error { return nil }); err == nil || len(must(os.ReadDir(dir))) != before {
		t.Errorf("the write gave %v, and left %v", err, must(os.ReadDir(dir)))
	}
}
