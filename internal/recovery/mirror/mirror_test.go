package mirror_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/host/wait"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
	"github.com/voidkeys/voidkeys/internal/server/api"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/ledgertest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
)

var everyTable = []string{
	"changes", "audit", "projects", "keys", "tokens", "ledger", "ledger_tiles", "ledger_entries", "ledger_index", "ledger_summaries",
}

// rig is a store and a folder for its mirror.
type rig struct {
	*Fixture
	t      *testing.T
	dir    string
	place  mirror.Place
	signed int
}

func each(t *testing.T, test func(*testing.T, *rig)) {
	Each(t, func(t *testing.T, s *Fixture) {
		dir := filepath.Join(t.TempDir(), "mirror")
		test(t, &rig{Fixture: s, t: t, dir: dir, place: Must(mirror.Open(t.Context(), dir))})
	})
}

func sigOf(n int) string { return base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%064d", n)) }

// grow appends entries, whose signatures the ledger does not verify.
func (r *rig) grow(n int) {
	signatures := make([]ledger.Signature, n)
	for i := range signatures {
		signatures[i] = ledger.Signature{Project: "void", KeyID: "k", SHA256: strings.Repeat("0", 64), Sig: sigOf(r.signed + i), Actor: "tok_test"}
	}
	r.signed += n
	backend, stop, err := r.Open().Start(r.t.Context(), instance.DefaultRunOptions())
	Must(0, err)
	defer stop()
	Must(0, backend.Ledger.Commit(r.t.Context(), Unchecked(signatures)))
}

func (r *rig) export() (int64, error) {
	in := r.Open()
	return r.place.Export(r.t.Context(), in.Store, in.Ledger, nil)
}

func (r *rig) start() (api.Backend, func(), error) {
	opts := instance.DefaultRunOptions()
	opts.Mirror = &r.place
	return r.Open().Start(r.t.Context(), opts)
}

// keeper returns one that makes a pass only when it is asked.
func (r *rig) keeper() *mirror.Keeper {
	b := r.Replica()
	return mirror.NewKeeper(r.place, b.Store, b.Ledger.Ledger, b.View)
}

func (r *rig) read(path string) []byte { return Must(os.ReadFile(filepath.Join(r.dir, path))) }

func (r *rig) write(path string, data []byte) {
	Must(0, os.WriteFile(filepath.Join(r.dir, path), data, 0o600))
}

func (r *rig) files() map[string]string {
	files := map[string]string{}
	Must(0, fs.WalkDir(os.DirFS(r.dir), ".", func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			files[path] = string(r.read(path))
		}
		return err
	}))
	return files
}

// whole checks the mirror as a reader would, and returns its size.
func (r *rig) whole(key string) int64 {
	r.t.Helper()
	checkpoint := Must(ledgertest.Checkpoint(key, r.read("checkpoint")))
	if err := ledgertest.Download(int64(checkpoint.Size), r.read).Extends(checkpoint); err != nil {
		r.t.Fatal(err)
	}
	return int64(checkpoint.Size)
}

func (r *rig) info() ledger.Info { return Must(r.Open().Ledger.Info(r.t.Context())) }

func (r *rig) revokeActiveKey() string {
	r.Advance(time.Second)
	key := Must(r.Projects.Get(r.t.Context(), acl.Operator, "void")).KeyList(r.Now()).Active
	Must(r.Projects.Revoke(r.t.Context(), acl.Operator, "void", project.Revocation{KeyID: key, Reason: "stolen"}))
	return key
}

func TestMirrorGetsOnlyWhatWasAppendedAndMakesReceipts(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		r.grow(1000)
		Must(r.export())
		Must(0, r.update())
		// Were the old tiles read or written again, these would be found wrong or be put right.
		good := r.read("tile/entries/000")
		r.write("tile/entries/000", []byte("not looked at"))
		before := r.files()
		r.grow(100)
		Must(0, r.update())
		size := r.info().Size
		var written []string
		for path, data := range r.files() {
			if before[path] != data {
				written = append(written, path)
			}
		}
		slices.Sort(written)
		want := fmt.Sprintf("checkpoint tile/0/003 tile/0/004.p/%d tile/1/000.p/4 tile/entries/003 tile/entries/004.p/%[1]d", size%256)
		if strings.TrimPrefix(strings.Join(written, " "), ".lock ") != want {
			t.Errorf("wrote %v, want %s", written, want)
		}
		r.write("tile/entries/000", good)
		if r.whole(r.info().Key) != size || size != r.info().Size {
			t.Fatalf("the export has %d of %d entries", size, r.info().Size)
		}
		source := r.place.Source(t.Context())
		for _, n := range []int{0, 251, 252, 1099} {
			if got, want := Must(source.Receipt(sigOf(n), ledger.Latest)), Must(r.Ledger.Receipt(t.Context(), "void", sigOf(n), ledger.Latest)); !strings.HasPrefix(got, want) {
				t.Errorf("the mirror gives %s, and the ledger %s", got, want)
			}
		}
		for _, size := range []int64{300, 512, 1030} {
			if got := Must(source.Receipt(sigOf(290), size)); !strings.HasPrefix(Must(r.Ledger.Receipt(t.Context(), "void", sigOf(290), size)), got) {
				t.Errorf("the receipt for %d entries is not the ledger's: %s", size, got)
			}
		}
		if _, err := source.Receipt(sigOf(296), 300); !errors.Is(err, ledger.ErrNotInMirror) {
			t.Errorf("an entry after the tree gives %v", err)
		}
	})
}

func TestRacingWritersAndStartsNeverGoBackOrRaiseAnAlarm(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		Must(r.export())
		key := r.info().Key
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer cancel()
		repeat := func(fn func() error) {
			running.Go(func() {
				for wait.For(ctx, 10*time.Millisecond) {
					if err := fn(); err != nil {
						t.Error(err)
						return
					}
				}
			})
		}
		for range 3 {
			k := r.keeper()
			repeat(func() error {
				_, err := k.Pass(t.Context())
				return err
			})
		}
		starting := r.Open()
		repeat(func() error {
			unusable, err := starting.CheckPast(t.Context(), &r.place)
			return cmp.Or(err, unusable)
		})
		var size int64
		var revoked int
		for round := 1; round <= 6; round++ {
			r.grow(100)
			r.revokeActiveKey()
			bintest.Eventually(t, "the revocation", func() bool {
				nowRevoked, nowSize := len(Must(wire.ParseKeyList(r.read("keys/void.json"))).Revoked), r.whole(key)
				if nowSize < size || nowRevoked < revoked {
					t.Fatalf("went from %d entries and %d revocations to %d and %d", size, revoked, nowSize, nowRevoked)
				}
				size, revoked = nowSize, nowRevoked
				return revoked == round || t.Failed()
			})
		}
	})
}

func TestWholeDatabasePutBackIsRefusedAndTheMirrorLeftAlone(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		ctx, putBack := t.Context(), r.Keep(everyTable...)
		r.revokeActiveKey()
		r.grow(3)
		Must(r.export())
		mirrored := r.files()
		refused := func(phrase string) {
			t.Helper()
			_, _, err := r.start()
			Refused(t, err, acl.IntegrityFailure, phrase, "A rolled-back database")
			if _, err := r.export(); err == nil || !maps.Equal(r.files(), mirrored) {
				t.Fatalf("an export gives %v, or the mirror has changed", err)
			}
		}
		putBack()
		refused("does not begin with")
		r.grow(20) // now longer than the mirror
		refused("does not begin with")
		r.SQL(`UPDATE ledger SET size = 1000`)
		refused("cannot be compared")
		r.SQL(`DELETE FROM ledger`, `DELETE FROM ledger_entries`, `DELETE FROM ledger_tiles`, `DELETE FROM ledger_index`)
		refused("does not begin with")
		Must(r.Open().Projects.Revoke(ctx, acl.Operator, "void", project.Revocation{KeyID: Must(r.Projects.Get(ctx, acl.Operator, "void")).Ring.Keys[0].ID, Reason: "again"}))
	})
}

func TestMirrorThatIsForeignJunkOrUnreadableOnlyRaisesAnAlarm(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		other := New(t, instance.Config{DataDir: t.TempDir()})
		Must(r.place.Export(t.Context(), other.Store, other.Ledger, nil))
		for i, spoil := range []func(){
			func() {},
			func() { r.write("checkpoint", []byte("junk")) },
			func() { Must(0, os.Remove(filepath.Join(r.dir, "checkpoint"))) }, // the label is still another's
			func() { Must(0, os.Mkdir(filepath.Join(r.dir, "checkpoint"), 0o700)) },
		} {
			spoil()
			before := r.files()
			backend, stop, err := r.start()
			Must(0, err)
			bintest.Eventually(t, "the alarm", func() bool { return strings.Count(r.Log(), "cannot keep the ledger's mirror") > i })
			r.revokeActiveKey()
			stop()
			if backend.Store.Faults() != 0 || !maps.Equal(r.files(), before) {
				t.Fatalf("case %d counts as a rollback, or the mirror was written", i)
			}
		}
	})
}

func TestListThatIsAheadOfTheStoreIsLeftAndJunkIsReplaced(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		putBack := r.Keep("projects", "keys")
		r.revokeActiveKey()
		Must(r.export())
		good := r.read("keys/void.json")
		r.write("keys/void.json", []byte("junk"))
		Must(r.export())
		takeLostID := func() { Must(r.Projects.Rotate(t.Context(), acl.Operator, "void", project.Now)) }
		for _, change := range []func(){putBack, takeLostID} {
			change()
			if _, err := r.export(); err == nil || !bytes.Equal(r.read("keys/void.json"), good) {
				t.Fatalf("got %v and the list %s", err, r.read("keys/void.json"))
			}
		}
	})
}

func TestRevocationReachesTheMirrorOfADamagedLedger(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		ctx, k := t.Context(), r.keeper()
		Must(k.Pass(ctx))
		r.grow(3)
		key := r.revokeActiveKey()
		Must(r.Projects.Revoke(ctx, acl.Operator, "void", project.Revocation{KeyID: key, Keep: project.Keep{Until: new(r.Now().Add(-time.Second))}}))
		Must(0, r.Ledger.CatchUp(ctx))
		mend := r.Keep("ledger", "ledger_tiles", "ledger_entries", "ledger_index", "ledger_summaries")
		r.SQL(`DELETE FROM ledger_tiles`)
		revoked := func() []wire.Key { return Must(wire.ParseKeyList(r.read("keys/void.json"))).Revoked }

		for range 2 { // the first may come before the server has seen the revocation
			_, err := k.Pass(ctx)
			Refused(t, err, acl.IntegrityFailure)
		}
		if got := revoked(); len(got) != 1 || got[0].Kept != nil {
			t.Fatalf("the mirror revokes %+v, want the key without the tree that the mirror lacks", got)
		}
		mend()
		Must(k.Pass(ctx))
		if revoked()[0].Kept == nil {
			t.Fatal("what the key keeps never reached the mirror")
		}
	})
}

func TestPartialTilesGoOnlyLongAfterTheFullOneHasCome(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		k := r.keeper()
		partialsAfter := func(d time.Duration, want int) {
			t.Helper()
			r.Advance(d)
			Must(k.Pass(t.Context()))
			if got := Must(filepath.Glob(filepath.Join(r.dir, "tile/*/*.p/*"))); len(got) != want {
				t.Fatalf("the partial tiles are %v, want %d", got, want)
			}
		}
		partialsAfter(0, 2)
		partialsAfter(11*time.Minute, 2)
		r.grow(300)
		partialsAfter(0, 5)
		partialsAfter(9*time.Minute, 5)
		partialsAfter(2*time.Minute, 3)
		r.whole(r.info().Key)
	})
}
