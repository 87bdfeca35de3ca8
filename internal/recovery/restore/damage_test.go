package restore_test

import (
	"bytes"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/recovery/doctor"
	"github.com/voidkeys/voidkeys/internal/recovery/restore"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

var seed = flag.Uint64("seed", 1, "picks the damage")

// checkRestore requires the latest lists of a restore that needed no flag. One that did must still revoke every key
// that it has, or else say that it may not.
func (h *history) checkRestore(t *testing.T, backup []byte, opts restore.Options) (flawless bool) {
	t.Helper()
	result, told, err := h.restoreAsTold(t, backup, opts)
	if err != nil {
		if backup != nil && opts.Mirror != nil {
			t.Errorf("a backup and its mirror were refused for good: %v", err)
		}
		return false
	}
	wrong := h.wrong(result)
	if len(wrong) > 0 && !told {
		t.Errorf("%v were restored wrongly, with no refusal:\n%s", wrong, text(result))
	}
	for _, p := range result.Projects {
		for _, revoked := range h.lists[p.Project.Name()].List.Revoked {
			if k, found := p.Project.Ring.Find(revoked.ID); found && k.RevokedAt.IsZero() && !strings.Contains(text(result), "trusted again") {
				t.Errorf("key %s is trusted, and the report does not say so:\n%s", k.ID, text(result))
			}
		}
	}
	return !told && len(wrong) == 0
}

func TestNoDamagedFileOfAMirrorRestoresAWrongList(t *testing.T) {
	testenv.Exhaustive(t)
	h := newHistory(t)
	random, latest := rand.New(rand.NewPCG(*seed, 0)), h.backUp(h.Instance)
	size := Must(h.place(h.dir).Inspect(t.Context(), h.Store, h.Ledger)).Size
	Must(0, fs.WalkDir(os.DirFS(h.dir), ".", func(path string, entry fs.DirEntry, err error) error {
		outgrown := strings.Contains(path, ".p/") && !slices.Contains(slices.Collect(ledger.Paths(size)), path)
		if err != nil || entry.IsDir() || outgrown || path == ".lock" {
			return err
		}
		how, damage := damageFile(random, filepath.Join(h.dir, path), filepath.Join(h.earlierDir, path))
		backup := [][]byte{nil, h.backup, latest}[random.IntN(3)]
		t.Run(fmt.Sprintf("%s %s, with a backup of %d bytes", how, path, len(backup)), func(t *testing.T) {
			t.Parallel()
			dir := copyOf(t, h.dir)
			Must(0, damage(filepath.Join(dir, path)))
			if found := fmt.Sprint(h.place(dir).Inspect(t.Context(), h.Store, h.Ledger)); !strings.Contains(found, path) {
				t.Errorf("the inspection does not name the file:\n%s", found)
			}
			flawless := h.checkRestore(t, backup, restore.Options{Mirror: h.place(dir)})
			// Without its checkpoint, nothing shows that the mirror had no more than the backup.
			if !flawless && len(backup) == len(latest) && path != "checkpoint" {
				t.Error("the backup has everything, and did not make the damage good")
			}
		})
		return nil
	}))
}

// faults returns what doctor finds that it does not find in the undamaged store and mirror.
func (h *history) faults(c instance.Config, mirror string) (found string) {
	for _, f := range instance.Examine(h.t.Context(), c, doctor.Options{Mirror: h.place(mirror)}).Findings {
		if f.Status != doctor.OK && !slices.Contains(h.usual, f) {
			found += f.Detail + "\n"
		}
	}
	return found
}

func damageFile(random *rand.Rand, present, earlier string) (how string, damage func(path string) error) {
	data := Must(os.ReadFile(present))
	older, err := os.ReadFile(earlier)
	switch choice := random.IntN(4); {
	case choice == 0:
		return "deleted", os.Remove
	case choice == 1:
		how, data = "cut", data[:random.IntN(len(data)-1)]
	case choice == 2 && err == nil && !bytes.Equal(older, data):
		how, data = "older", older
	default:
		how = "flipped"
		data[random.IntN(len(data)-1)] ^= 1 << random.IntN(8)
	}
	return how, func(path string) error { return os.WriteFile(path, data, 0o600) }
}

// rowDamage is a statement that damages one row.
type rowDamage struct {
	name, statement string
	args            []any
}

// damageRows returns a damage for each project and key, and for a few rows of the other tables.
func (h *history) damageRows(random *rand.Rand) (all []rowDamage) {
	earlier := h.Config
	earlier.DataDir = h.earlierData
	old := Must(instance.Open(h.t.Context(), earlier))
	defer func() { _ = old.Close() }()
	for _, table := range []string{"projects", "keys", "tokens", "audit", "ledger", "ledger_entries", "ledger_tiles", "key_lists"} {
		rows, older := h.rowsOf(h.Instance, table), h.rowsOf(old, table)
		for n, i := range random.Perm(len(rows)) {
			if n >= 2 && table != "projects" && table != "keys" {
				break
			}
			columns := slices.Sorted(maps.Keys(rows[i].Values))
			where := fmt.Sprintf(" WHERE rowid = (SELECT rowid FROM %s ORDER BY rowid LIMIT 1 OFFSET %d)", table, i)
			name := fmt.Sprint(table, " ", i)
			switch column := columns[random.IntN(len(columns))]; {
			case i < len(older) && fmt.Sprint(older[i]) != fmt.Sprint(rows[i]) && random.IntN(2) == 0:
				d := rowDamage{name: "older " + name}
				d.statement = fmt.Sprintf("UPDATE %s SET (%s) = (?%s)", table, strings.Join(columns, ", "), strings.Repeat(", ?", len(columns)-1)) + where
				for _, column := range columns {
					d.args = append(d.args, older[i].Values[column])
				}
				all = append(all, d)
			case random.IntN(4) == 0:
				all = append(all, rowDamage{"deleted " + name, "DELETE FROM " + table + where, nil})
			default:
				all = append(all, rowDamage{"flipped " + name + " " + column, "UPDATE " + table + " SET " + column + " = ?" + where, []any{flipped(random, rows[i].Values[column])}})
			}
		}
	}
	return all
}

func (h *history) rowsOf(in *instance.Instance, table string) (rows []db.Row) {
	Must(0, in.Store.Read(h.t.Context(), func(tx *store.Tx) error {
		return tx.EachRow(table, func(row db.Row) error {
			rows = append(rows, row)
			return nil
		}, "ORDER BY rowid")
	}))
	return rows
}

func flipped(random *rand.Rand, value any) any {
	flip := func(data []byte) []byte {
		if len(data) == 0 {
			return []byte{'x'}
		}
		data[random.IntN(len(data))] ^= 1
		return data
	}
	switch v := value.(type) {
	case int64:
		return v ^ 1<<(8+random.IntN(8))
	case bool:
		return !v
	case string:
		return string(flip([]byte(v)))
	case []byte:
		return flip(bytes.Clone(v))
	}
	return flip(nil)
}

func TestNoDamagedRowPublishesExportsOrRestoresAWrongList(t *testing.T) {
	testenv.Exhaustive(t)
	h := newHistory(t)
	for i, damage := range h.damageRows(rand.New(rand.NewPCG(*seed, 0))) {
		c := h.copy()
		t.Run(damage.name, func(t *testing.T) {
			t.Parallel()
			in := Must(instance.Open(t.Context(), c))
			defer func() { _ = in.Close() }()
			Must(0, in.Store.DB().Write(t.Context(), func(tx *db.Tx) error {
				_, err := tx.Exec(damage.statement, damage.args...)
				return err
			}))
			// A list that the ledger no longer names as the latest is not needed.
			if found := h.faults(c, h.dir); found == "" && !strings.Contains(damage.name, "key_lists") {
				t.Error("doctor finds nothing")
			}
			if backup := h.backUp(in); i%2 == 0 {
				h.checkRestore(t, backup, restore.Options{Current: true})
			} else if !h.checkRestore(t, backup, restore.Options{Mirror: h.place(h.dir)}) && !strings.Contains(damage.name, " ledger 0") {
				t.Error("the mirror has everything, and did not make the damage good")
			}
			h.checkExport(t, in)
			h.checkPublished(t, in)
		})
	}
}

func (h *history) checkList(t *testing.T, how, name string, list []byte) {
	t.Helper()
	if want := h.lists[name].List.JSON(); !bytes.Equal(list, want) {
		t.Errorf("%s\n%s\nin place of\n%s", how, list, want)
	}
}

func (h *history) checkExport(t *testing.T, in *instance.Instance) {
	place := h.place(t.TempDir())
	_, _, _ = in.Export(t.Context(), *place, nil) // what it wrote counts, whether or not it failed
	for _, name := range names {
		if list, err := place.PublishedList(t.Context(), name); err == nil {
			h.checkList(t, "exported", name, list.JSON())
		}
	}
}

func (h *history) checkPublished(t *testing.T, in *instance.Instance) {
	opts := instance.DefaultRunOptions()
	opts.AutoRotate = false
	backend, stop, err := in.Start(t.Context(), opts)
	if err != nil {
		return
	}
	defer stop()
	for _, name := range names {
		if p, err := backend.View.Project(t.Context(), name); err == nil && backend.View.MayPublish() == nil {
			h.checkList(t, "published", name, p.KeyList(h.Now()).JSON())
		}
	}
}
