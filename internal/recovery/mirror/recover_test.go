package mirror_test

import (
	"bytes"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
	"github.com/voidkeys/voidkeys/internal/testenv/ledgertest"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func (r *rig) backup() string {
	var saved strings.Builder
	Must(0, r.Open().Backup(r.t.Context(), &saved))
	return saved.String()
}

// empty returns a new database of the store's kind, with the same wrapping key.
func (r *rig) empty() instance.Config {
	c := r.Config
	if c.KMSKeys == nil {
		c.KMSKeys = []string{"file:" + filepath.Join(c.DataDir, "wrap.key")}
	}
	c.DataDir = r.t.TempDir()
	if c.DatabaseURL != "" {
		c.DatabaseURL = pgtest.URL(r.t)
	}
	return c
}

// restore moves the rig to the restored store, if there is one.
func (r *rig) restore(saved string, acceptLedgerLoss bool) (ledger.Restored, error) {
	c, opts := r.empty(), instance.RestoreOptions{Current: true, AcceptLoss: true, AcceptLedgerLoss: acceptLedgerLoss, Mirror: &r.place}
	result, err := instance.Restore(r.t.Context(), c, strings.NewReader(saved), opts)
	if err == nil {
		r.Config = c
		r.Instance = r.Open()
		Must(0, errors.Join(r.Damage(r.t.Context())...))
	}
	return result.Ledger, err
}

func (r *rig) newMirror() {
	r.dir = r.t.TempDir()
	r.place = Must(mirror.Open(r.t.Context(), r.dir))
}

func (r *rig) proves(n int) bool {
	receipt, err := r.Ledger.Receipt(r.t.Context(), "void", sigOf(n), ledger.Latest)
	if err == nil {
		Must(ledgertest.Receipt(r.info().Key, receipt))
	}
	return err == nil
}

func says(t *testing.T, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) {
		t.Fatalf("got %v, want an error that says %q", err, phrase)
	}
}

func TestOneBackupRestoredAgainAndAgainKeepsEveryEntryAndName(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		saved := r.backup()
		var names []ledger.Identity
		handedOver := func(got, was ledger.Identity) bool { return got.Key == was.Key && got.Handover != "" }
		for range 3 {
			r.newMirror()
			r.Token(acl.Operator, "void", acl.Read) // a record that the backup lacks
			r.grow(200)
			Must(r.export())
			names = append(names, r.info().Identity)
			if got := Must(r.restore(saved, false)); !slices.EqualFunc(got.Previous, names, handedOver) || !r.proves(0) || !r.proves(r.signed-1) {
				t.Fatalf("restored %+v, want the names %v and %d signatures", got, names, r.signed)
			}
			// The mirror is no sign of a rollback, and goes on under the new name.
			Must(r.export())
			r.whole(r.info().Key)
			_, stop, err := r.start()
			Must(0, err)
			stop()
		}
	})
}

func TestMirrorMendsADamagedBackupAndIsPreferredToAForkOnRequest(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		putBack := r.Keep(everyTable...)
		r.grow(300)
		Must(r.export())
		r.SQL(`DELETE FROM ledger_entries WHERE first_index = 0`)
		damaged := r.backup()
		putBack()
		r.grow(5)
		forked := r.backup()

		if got := Must(r.restore(damaged, false)); got.Damage != nil || !r.proves(0) {
			t.Fatalf("restored %+v", got)
		}
		_, err := r.restore(forked, false)
		says(t, err, "--accept-ledger-loss")
		if got := Must(r.restore(forked, true)); !got.Replaced || !r.proves(299) || r.proves(300) {
			t.Fatalf("restored %+v", got)
		}
		r.write("tile/entries/000", bytes.Replace(r.read("tile/entries/000"), []byte("tok_test"), []byte("tok_evil"), 1))
		_, err = r.restore(damaged, false)
		says(t, err, "do not give the checkpoint's root")

		other := New(t, instance.Config{DataDir: t.TempDir()})
		r.newMirror()
		Must(r.place.Export(t.Context(), other.Store, other.Ledger, nil))
		_, err = r.restore(forked, false)
		says(t, err, "not signed by this store")
	})
}

func TestAdoptionTakesOnlyWhatTheKeyOrASavedCheckpointVouchesFor(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		ctx, old := t.Context(), r.info()
		r.grow(300)
		saved := Must(ledger.ParseTree(Must(r.Ledger.Checkpoint(ctx))))
		r.grow(300)
		Must(r.export())
		adopt := func(a ledger.Adoption) error {
			c := r.empty()
			a.Source = r.place.Source(ctx)
			if _, err := instance.Init(ctx, c, instance.InitOptions{AdoptLedger: &a}); err != nil {
				return err
			}
			r.Config = c
			r.Instance = r.Open()
			return errors.Join(r.Damage(ctx)...)
		}
		Must(0, adopt(ledger.Adoption{Key: old.Key}))
		if !r.proves(599) || !slices.Equal(r.info().Previous, []ledger.Identity{{Name: old.Name, Key: old.Key}}) {
			t.Fatalf("adopted %+v", r.info())
		}
		says(t, adopt(ledger.Adoption{Key: r.info().Key}), "not signed by --ledger-key")

		r.write("checkpoint", []byte("the thief's"))
		r.write("tile/entries/002.p/92", nil)
		Must(0, adopt(ledger.Adoption{Saved: &saved}))
		if !r.proves(299) || r.proves(300) {
			t.Fatalf("adopted %+v, want %d entries", r.info(), saved.N)
		}
		r.write("tile/entries/000", bytes.Replace(r.read("tile/entries/000"), []byte("tok_test"), []byte("tok_evil"), 1))
		says(t, adopt(ledger.Adoption{Saved: &saved}), "damaged or rewritten")
	})
}
