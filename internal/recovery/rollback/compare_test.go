package rollback_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
	"github.com/voidkeys/voidkeys/internal/recovery/rollback"
	"github.com/voidkeys/voidkeys/internal/server/api"
	"github.com/voidkeys/voidkeys/internal/signer/live"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func withMirror(t *testing.T, folder string) instance.RunOptions {
	opts := instance.DefaultRunOptions()
	opts.Mirror = new(Must(mirror.Open(t.Context(), folder)))
	return opts
}

func standsOn(t *testing.T, replica api.Backend, footing live.Footing) {
	t.Helper()
	bintest.Eventually(t, "the footing "+string(footing), func() bool { return replica.View.Footing() == footing })
}

// keepMirror runs a server until the store has had a mirror, and returns the path of its checkpoint.
func keepMirror(t *testing.T, s *Fixture, folder string) string {
	replica, stop, err := s.Open().Start(t.Context(), withMirror(t, folder))
	Must(0, err)
	defer stop()
	Must(0, replica.Signer.Ready(t.Context(), "void"))
	bintest.Eventually(t, "the mirror's record", func() bool {
		return len(Must(store.Get(t.Context(), s.Store, func(tx *store.Tx) ([]store.Record, error) { return store.RecordsOf(tx, 0, "mirror.added") }))) > 0
	})
	return filepath.Join(folder, "checkpoint")
}

func TestServerThatCannotCompareOnlyServesListsAndRevokesUntilItCan(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(string) error{
		"missing":    os.Remove,
		"empty":      func(path string) error { return os.WriteFile(path, nil, 0o600) },
		"junk":       func(path string) error { return os.WriteFile(path, []byte("junk"), 0o600) },
		"unreadable": func(path string) error { return errors.Join(os.Remove(path), os.Mkdir(path, 0o700)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, ctx, folder := New(t, instance.Config{DataDir: t.TempDir()}), t.Context(), t.TempDir()
			stolen, _ := s.Token(acl.Operator, "void", acl.Sign)
			checkpoint := keepMirror(t, s, folder)
			whole := Must(os.ReadFile(checkpoint))
			Must(0, damage(checkpoint))

			replica := s.Run(withMirror(t, folder))
			Must(0, errors.Join(replica.View.Ready(), replica.View.MayPublish()))
			_, err := replica.Projects.Rotate(ctx, acl.Operator, "void", project.Now)
			Refused(t, err, acl.NotReady, "resume --without-mirror")
			Must(replica.Tokens.Revoke(ctx, acl.Operator, stolen.ID, true))
			Must(replica.Projects.Revoke(ctx, acl.Operator, "void", project.Revocation{KeyID: activeKey(t, s), Reason: "stolen"}))
			Refused(t, replica.Signer.Ready(ctx, "void"), acl.NotReady, "resume --without-mirror")

			Must(0, errors.Join(os.RemoveAll(checkpoint), os.WriteFile(checkpoint, whole, 0o600)))
			standsOn(t, replica, live.Sound)
			Must(0, replica.Signer.Ready(ctx, "void"))
		})
	}
}

func TestWaiverIsForRunningServersAndEndsWithWhatTheMirrorShows(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, place, folder := t.Context(), t.TempDir(), filepath.Join(t.TempDir(), "link")
		pointTo := func(target string) {
			Must(0, errors.Join(os.Symlink(target, folder+".next"), os.Rename(folder+".next", folder)))
		}
		pointTo(place)
		keepMirror(t, s, folder)
		Must(0, rollback.WaiveMirror(ctx, s.Store)) // in some earlier outage
		putBack := s.Keep("projects", "keys", "audit", "ledger", "ledger_tiles", "ledger_entries", "ledger_listings")
		revoke(t, s, activeKey(t, s), project.Keep{})
		keepMirror(t, s, folder)
		putBack()
		pointTo(filepath.Join(place, "checkpoint")) // which is no folder, so nothing can be read or written

		replica := s.Run(withMirror(t, folder))
		time.Sleep(500 * time.Millisecond) // for it to look for a waiver
		Refused(t, replica.Signer.Ready(ctx, "void"), acl.NotReady)
		Must(0, rollback.WaiveMirror(ctx, s.Store))
		standsOn(t, replica, live.WithoutMirror)
		Must(0, replica.Signer.Ready(ctx, "void"))

		pointTo(place)
		standsOn(t, replica, live.RolledBack)
		Refused(t, replica.Signer.Ready(ctx, "void"), acl.IntegrityFailure, runbook)
		Refused(t, replica.View.MayPublish(), acl.IntegrityFailure, runbook)
	})
}

func TestOnlyAStoreThatKnowsItNeverHadAMirrorSignsWithoutIt(t *testing.T) {
	t.Parallel()
	s, ctx, junk := New(t, instance.Config{DataDir: t.TempDir()}), t.Context(), t.TempDir()
	Must(0, os.WriteFile(filepath.Join(junk, "checkpoint"), []byte("junk"), 0o600))
	signsWith := func(folder string) error { return s.Run(withMirror(t, folder)).Signer.Ready(ctx, "void") }
	Must(0, signsWith(junk))

	keepMirror(t, s, t.TempDir())
	Must(0, signsWith(t.TempDir()))
	Refused(t, signsWith(junk), acl.NotReady) // it may be the same mirror, by another name

	Must(0, s.Store.Change(ctx, acl.System, func(c *store.Change) error {
		c.Record(acl.AllProjects, store.ActionUpgraded, "store", nil)
		return nil
	}))
	Refused(t, signsWith(t.TempDir()), acl.NotReady)
}
