package mirror_test

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"golang.org/x/time/rate"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
	"github.com/voidkeys/voidkeys/internal/testenv"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

var atOnce = rate.NewLimiter(rate.Inf, 0)

// onSQLite is each for a test in which the database makes no difference.
func onSQLite(t *testing.T, test func(*testing.T, *rig)) {
	t.Parallel()
	r := &rig{Fixture: New(t, instance.Config{DataDir: t.TempDir()}), t: t}
	r.newMirror()
	test(t, r)
}

func (r *rig) damage() error {
	return errors.Join(Must(r.place.Inspect(r.t.Context(), r.Store, r.Ledger)).Damage...)
}

func (r *rig) wantWhole() {
	r.t.Helper()
	if err := r.damage(); err != nil {
		r.t.Fatal(err)
	}
}

func TestEachBadFileIsNamedAndMended(t *testing.T) {
	testenv.Exhaustive(t)
	for name, mend := range map[string]func(*rig, *mirror.Keeper){
		"export": func(r *rig, _ *mirror.Keeper) { Must(r.export()) },
		"server": func(r *rig, k *mirror.Keeper) {
			ctx, before := r.t.Context(), k.Mended()
			Must(k.IdlePass(ctx))
			Must(0, k.Mend(ctx, atOnce))
			Must(k.Pass(ctx))
			if k.Mended() != before+1 {
				r.t.Errorf("the count went from %d to %d", before, k.Mended())
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			onSQLite(t, func(t *testing.T, r *rig) {
				r.grow(300)
				k, random := r.keeper(), rand.New(rand.NewPCG(1, 2))
				Must(k.Pass(t.Context()))
				Must(0, k.WriteWhole(t.Context()))
				whole := r.files()
				maps.DeleteFunc(whole, func(path, _ string) bool {
					return path == ".lock" || strings.HasPrefix(path, "store/") && path != "store/head.json"
				})
				paths := append(slices.Sorted(maps.Keys(whole)), "store/parts/", "store/whole/")
				for _, path := range paths {
					for _, lose := range []bool{true, false} {
						bad := r.fileInUse(path)
						if data := r.read(bad); lose {
							r.remove(bad)
						} else {
							data[random.IntN(len(data)-8)] ^= 4
							r.write(bad, data)
						}
						says(t, r.damage(), bad)
						mend(r, k)
						r.wantWhole()
						r.wantSaved(r.storeRows())
					}
				}
			})
		})
	}
}

// fileInUse returns the last file that a reader of the saved store asks for under a folder, or else the path itself.
func (r *rig) fileInUse(path string) (found string) {
	if !strings.HasSuffix(path, "/") {
		return path
	}
	asked := make(chan string, 100)
	place := r.place.Watched(func(_ bool, path string, _ int) error {
		asked <- path
		return nil
	})
	Must(place.Saved(r.t.Context(), r.Store.Key()))
	close(asked)
	for file := range asked {
		if strings.HasPrefix(file, path) {
			found = file
		}
	}
	return found
}

func TestStoreThatWasPutBackMendsNothing(t *testing.T) {
	for name, lost := range map[string]func(*rig){
		"signatures": func(r *rig) { r.grow(3) },
		"a change":   func(r *rig) { r.newToken() },
	} {
		t.Run(name, func(t *testing.T) {
			onSQLite(t, func(t *testing.T, r *rig) {
				r.grow(1)
				Must(0, r.update())
				putBack := r.Keep(everyTable...)
				lost(r)
				Must(0, r.update())
				putBack()
				for _, path := range []string{"keys/void.json", "checkpoint", "ledger.json", "store/head.json"} {
					r.remove(path)
					before := r.files()
					if _, err := r.export(); err == nil || r.update() == nil || !maps.Equal(r.files(), before) {
						t.Fatalf("without %s an export gives %v, or the mirror has changed", path, err)
					}
				}
				if name == "a change" {
					_, err := r.place.Check(t.Context(), r.Open().Ledger)
					Refused(t, err, acl.IntegrityFailure, "which the mirror has")
				}
			})
		})
	}
}

func TestRestoredStoreTakesTheMirrorOverAndShutsOutTheOldServers(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		ctx, old := t.Context(), r.keeper()
		Must(0, r.Ledger.CatchUp(ctx))
		Must(old.Pass(ctx))
		saved, first := r.backup(), r.Open()

		// A writer is killed before its checkpoint, and its tiles are where the restored ledger's will be.
		r.grow(300)
		killed := r.place.Watched(func(write bool, path string, _ int) error {
			if write && path == ledger.CheckpointFile {
				return errors.New("killed")
			}
			return nil
		})
		says(t, first.UpdateMirror(ctx, killed), "killed")

		Must(r.restore(saved, false))
		r.grow(300)
		Must(0, r.update())
		r.wantSaved(r.storeRows())
		r.wantWhole()
		if size := r.whole(r.info().Key); size != r.info().Size {
			t.Fatalf("the mirror has %d of %d entries", size, r.info().Size)
		}
		before := r.files()
		_, err := old.Pass(ctx)
		Refused(t, err, acl.IntegrityFailure, "goes on under the name")
		if old.Mend(ctx, atOnce) == nil || first.UpdateMirror(ctx, r.place) == nil || !maps.Equal(r.files(), before) {
			t.Fatal("the old database can still write the mirror")
		}
	})
}
