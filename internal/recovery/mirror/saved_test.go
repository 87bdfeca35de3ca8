package mirror_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func (r *rig) update() error { return r.Open().UpdateMirror(r.t.Context(), r.place) }

func (r *rig) saved() *mirror.Saved { return Must(r.place.Saved(r.t.Context(), r.Store.Key())) }

func (r *rig) remove(path string) { Must(0, os.Remove(filepath.Join(r.dir, path))) }

func (r *rig) newToken() string {
	caller, _ := r.Token(acl.Operator, "void", acl.Read)
	return caller.ID
}

func (r *rig) revokeToken(id string) { Must(r.Tokens.Revoke(r.t.Context(), acl.Operator, id, true)) }

// storeRows returns the rows that a mirror should have.
func (r *rig) storeRows() (rows []string) {
	Must(0, r.Store.Read(r.t.Context(), func(tx *store.Tx) error {
		return r.Store.DB().Dump(tx.Tx, func(row db.Row) error {
			if db.Mirrored[row.Table] != "" || slices.Contains([]string{"store", "keys", "audit"}, row.Table) {
				rows = append(rows, fmt.Sprint(row))
			}
			return nil
		})
	}))
	return slices.Sorted(slices.Values(rows))
}

func (r *rig) rowsOf(saved *mirror.Saved) (rows []string) {
	for row, err := range saved.Rows(r.t.Context()) {
		rows = append(rows, fmt.Sprint(Must(row, err)))
	}
	return slices.Sorted(slices.Values(rows))
}

func (r *rig) wantSaved(want []string) {
	r.t.Helper()
	saved := r.saved()
	if got := r.rowsOf(saved); saved.Missing != nil || !slices.Equal(got, want) {
		r.t.Fatalf("the mirror has %d rows (%v), which are not the %d that are wanted", len(got), saved.Missing, len(want))
	}
}

func TestMirrorHasTheStoreAtEachMomentAndShowsNoSecret(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		ctx, k := t.Context(), r.keeper()
		id := r.newToken()
		moments := map[int64][]string{}
		for _, change := range []func(){
			func() {},
			func() { Must(r.Projects.Create(ctx, acl.Operator, project.Spec{Name: "news"})) },
			func() { r.revokeActiveKey() },
			func() { Must(0, k.WriteWhole(ctx)) },
			func() { r.revokeToken(id) },
			func() {
				Must(0, r.Store.Change(ctx, acl.Operator, func(c *store.Change) error { return store.Suspend(c, "restore") }))
			},
		} {
			change()
			Must(k.Pass(ctx))
			r.wantSaved(r.storeRows())
			moments[r.saved().AuditSeq] = r.storeRows()
		}
		for seq, want := range moments {
			if got := r.rowsOf(Must(r.place.SavedAsOf(ctx, r.Store.Key(), seq))); !slices.Equal(got, want) {
				t.Errorf("as of record %d the mirror has %d rows, want %d", seq, len(got), len(want))
			}
		}
		for path, data := range r.files() {
			if strings.HasPrefix(path, "store/") && (strings.Contains(data, id) || strings.Contains(data, "wrapped_seed")) {
				t.Errorf("%s shows its rows", path)
			}
		}
		r.newMirror()
		Must(r.export())
		if _, err := r.place.Saved(ctx, r.Store.Key()); !errors.Is(err, mirror.ErrNotSaved) {
			t.Errorf("an export gives %v, want no saved store", err)
		}
	})
}

func TestWritersThatAreKilledOrFrozenAtAnyWriteLoseNothing(t *testing.T) {
	onSQLite(t, func(t *testing.T, r *rig) {
		Must(0, r.update())
		for _, frozen := range []bool{false, true} {
			for at, reached := int64(1), true; reached; at++ {
				r.revokeActiveKey()
				var writes atomic.Int64
				var meanwhile sync.Once
				place := r.place.Watched(func(write bool, _ string, _ int) error {
					switch {
					case !write || writes.Add(1) < at:
					case frozen:
						meanwhile.Do(func() {
							r.revokeToken(r.newToken())
							Must(0, r.update())
						})
					default:
						return errors.New("killed")
					}
					return nil
				})
				err := r.UpdateMirror(t.Context(), place)
				reached = writes.Load() >= at
				if !frozen {
					_, err = r.export()
				}
				Must(0, err)
				r.wantSaved(r.storeRows())
				r.wantWhole()
			}
		}
	})
}

func TestRowThatIsDamagedOrPutBackNeverReplacesAGoodOne(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		ctx, k := t.Context(), r.keeper()
		id := r.newToken()
		putBack := r.Keep("tokens", "projects", "keys")
		r.revokeToken(id)
		r.revokeActiveKey()
		Must(k.Pass(ctx))
		good, undo := r.storeRows(), r.Keep("tokens", "projects", "keys", "audit", "store")
		for _, spoil := range []func(){
			putBack,
			func() { r.SQL(`UPDATE tokens SET revoked_at = 0`, `UPDATE keys SET revoked_at = 0`) },
			func() {
				r.SQL(`DELETE FROM tokens`, `UPDATE audit SET actor = 'x' WHERE seq = 2`, `UPDATE store SET wrapped_by = 'x'`)
			},
		} {
			spoil()
			Must(0, k.WriteWhole(ctx))
			r.wantSaved(good)
			undo()
		}

		// A change whose row is damaged before it is saved is known to be missing, until the damage is undone.
		r.newToken()
		undo = r.Keep("tokens")
		r.SQL(`UPDATE tokens SET name = 'other'`)
		Must(k.Pass(ctx))
		says(t, r.saved().Missing, "was damaged before")
		undo()
		Must(k.Pass(ctx))
		r.wantSaved(r.storeRows())
	})
}

func TestOlderStateIsNeverPassedOffAsTheLatest(t *testing.T) {
	onSQLite(t, func(t *testing.T, r *rig) {
		Must(0, r.update())
		firstHead := r.read("store/head.json")
		for range 2 {
			r.newToken()
			Must(0, r.update())
		}
		second := r.read("store/parts/0/002")
		r.write("store/parts/0/002", r.read("store/parts/0/003"))
		says(t, r.saved().Missing, "store/parts/0/002 was altered")
		if missing := Must(r.place.SavedAfter(t.Context(), r.Store.Key(), r.saved().AuditSeq-1)).Missing; missing != nil {
			t.Errorf("damage that a backup makes good counts: %v", missing)
		}
		r.write("store/parts/0/002", second)
		r.write("store/head.json", firstHead)
		r.wantSaved(r.storeRows())
		r.remove("store/parts/0/003")
		says(t, r.saved().Missing, "its ledger knows of record")
	})
}

func TestServerMirrorsSignaturesAndTheChangesOfCommands(t *testing.T) {
	onSQLite(t, func(t *testing.T, r *rig) {
		_, stop, err := r.start()
		Must(0, err)
		defer stop()
		for _, change := range []func(){func() { r.revokeActiveKey() }, func() { r.grow(1) }} {
			change()
			bintest.Eventually(t, "the mirror", func() bool {
				in, err := r.place.Inspect(t.Context(), r.Store, r.Ledger)
				return err == nil && in.Behind == 0 && in.Size == r.info().Size
			})
		}
	})
}

func TestCommandUpdatesItsMirrorButBeginsNone(t *testing.T) {
	onSQLite(t, func(t *testing.T, r *rig) {
		r.newToken()
		if err := r.MirrorChanges(r.place); !errors.Is(err, mirror.ErrEmpty) {
			t.Fatalf("got %v", err)
		}
		Must(0, r.update())
		key, before := r.revokeActiveKey(), r.files()
		if Must(0, r.Open().MirrorChanges(r.place)); !maps.Equal(r.files(), before) {
			t.Fatal("a command that changed nothing wrote the mirror")
		}
		Must(0, r.MirrorChanges(r.place))
		r.wantSaved(r.storeRows())
		if !bytes.Contains(r.read("keys/void.json"), []byte(`"revoked":[{"keyId":"`+key)) {
			t.Fatalf("the list is %s", r.read("keys/void.json"))
		}
	})
}

// A server's pass reads the lists before it saves the rows, so a change can fall between the two.
func TestCommandWritesItsListAlthoughAServerHasSavedItsRows(t *testing.T) {
	onSQLite(t, func(t *testing.T, r *rig) {
		Must(0, r.update())
		before := r.read("keys/void.json")
		key := r.revokeActiveKey()
		Must(0, r.update())
		r.write("keys/void.json", before)
		Must(0, r.MirrorChanges(r.place))
		if !bytes.Contains(r.read("keys/void.json"), []byte(`"revoked":[{"keyId":"`+key)) {
			t.Fatalf("the list is %s", r.read("keys/void.json"))
		}
	})
}
