package live_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/signer/live"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func published(t *testing.T, v *live.View) *live.Published {
	return Must(v.Project(t.Context(), "void")).Published(v.Now())
}

func awaitFaults(t *testing.T, s *store.Store, n int64) {
	t.Helper()
	bintest.Eventually(t, "the count of faults", func() bool { return s.Faults() == n })
}

func TestWhatWasMadeAMomentAgoWorksAtOnce(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		v := s.Replica().View
		for _, name := range []string{"a", "b", "c"} {
			Must(s.Projects.Create(t.Context(), acl.Operator, project.Spec{Name: name}))
			Must(v.Project(t.Context(), name))
			want, presented := s.Token(acl.Operator, name, acl.Sign)
			if got := Must(v.Authenticate(t.Context(), presented)); got.ID != want.ID {
				t.Fatalf("%+v", got)
			}
		}
		_, err := v.Authenticate(t.Context(), []byte("vk_unknown"))
		Refused(t, err, acl.InvalidToken)
		_, err = v.Project(t.Context(), "d")
		Refused(t, err, acl.ProjectNotFound)
	})
}

func TestListIsBuiltOnceAndChangesAtTheBoundaryWithNoWrite(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		successor := Must(s.Projects.Rotate(t.Context(), acl.Operator, "void", project.WithNotice)).Project.Ring.Keys[1]
		v, other := s.Replica().View, s.Replica().View
		before := published(t, v)
		if published(t, v) != before || published(t, other).Keys.ETag != before.Keys.ETag {
			t.Error("one list was built twice, or has two ETags")
		}
		s.Advance(3*time.Hour + 2*time.Second)
		after := published(t, v)
		if !bytes.Contains(after.Keys.Body, []byte(`"active":"`+successor.ID+`"`)) || after.Keys.ETag == before.Keys.ETag {
			t.Errorf("%s, ETag %s", after.Keys.Body, after.Keys.ETag)
		}
	})
}

func TestRolledBackRingIsNeitherPublishedNorBuiltOn(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		replica := s.Replica()
		v := replica.View
		rollBack := s.Keep("projects", "keys")
		stolen := Must(v.Project(t.Context(), "void")).Ring.Keys[0].ID
		Must(replica.Projects.Revoke(t.Context(), acl.Operator, "void", project.Revocation{KeyID: stolen, Reason: "stolen"}))
		good, repair := published(t, v).Keys.ETag, s.Keep("projects", "keys")

		rollBack()
		awaitFaults(t, replica.Store, 1)
		_, err := replica.Projects.Rotate(t.Context(), acl.Operator, "void", project.WithNotice)
		Refused(t, err, acl.IntegrityFailure, "went back")
		// A command knows no better, and lifts the old ring's revision past the one that the replica saw.
		for range 2 {
			s.Advance(2 * time.Second)
			Must(s.Projects.Rotate(t.Context(), acl.Operator, "void", project.Now))
		}
		if err := replica.Store.Sync(t.Context()); err != nil || published(t, v).Keys.ETag != good {
			t.Fatalf("%v: %s", err, published(t, v).Keys.Body)
		}
		faulty := Must(v.Project(t.Context(), "void"))
		if err := v.Current(faulty, v.Now()); err != nil {
			t.Errorf("signing stopped before --max-stale: %v", err)
		}
		Refused(t, v.Current(faulty, v.Now().Add(61*time.Minute)), acl.IntegrityFailure)

		repair()
		awaitFaults(t, replica.Store, 0)
		if !strings.Contains(s.Log(), "integrity failure") {
			t.Error("the log is silent")
		}
	})
}

func TestRevokedTokenStaysDeadWhenItsOldRowIsPutBack(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		caller, presented := s.Token(acl.Operator, "void", acl.Sign)
		replica, rollBack := s.Replica(), s.Keep("tokens")
		Must(replica.Tokens.Revoke(t.Context(), acl.Operator, caller.ID, false))
		rollBack()
		awaitFaults(t, replica.Store, 1)
		_, err := replica.View.Authenticate(t.Context(), presented)
		Refused(t, err, acl.InvalidToken)
	})
}

func TestDeletedRowsAreNoticedAndTheListStays(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		replica, repair := s.Replica(), s.Keep("projects", "tokens")
		v := replica.View
		good := published(t, v).Keys.ETag
		s.SQL(`DELETE FROM projects`, `DELETE FROM tokens`)
		awaitFaults(t, replica.Store, 2)
		_, err := v.Authenticate(t.Context(), s.AdminToken.Reveal())
		Refused(t, err, acl.InvalidToken)
		if published(t, v).Keys.ETag != good {
			t.Error("the list changed")
		}
		repair()
		awaitFaults(t, replica.Store, 0)
		Must(v.Authenticate(t.Context(), s.AdminToken.Reveal()))
	})
}

func TestReadinessEndsOnlyAfterMaxStaleWithoutTheDatabase(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		replica := s.Replica()
		v := replica.View
		s.SQL(`ALTER TABLE changes RENAME TO away`)
		Refused(t, replica.Store.Sync(t.Context()), acl.StoreUnavailable)
		s.Advance(50 * time.Minute)
		if err := v.Ready(); err != nil {
			t.Fatal(err)
		}
		s.Advance(11 * time.Minute)
		Refused(t, v.Ready(), acl.StoreUnavailable, "--max-stale")
		if len(published(t, v).Keys.Body) == 0 {
			t.Error("the list is gone")
		}
		s.SQL(`ALTER TABLE away RENAME TO changes`)
		bintest.Eventually(t, "readiness", func() bool { return v.Ready() == nil })
	})
}

func TestNextPassIsDueAfterAChangeOrWhenTheClockSaysSo(t *testing.T) {
	t.Parallel()
	s := New(t, instance.Config{DataDir: t.TempDir()})
	s.Freeze()
	replica := s.Replica()
	v := replica.View
	pass := v.BeginPass()
	pass.RepeatBy(s.Now().Add(10 * time.Second))
	for offset, want := range map[time.Duration]bool{-time.Second: true, 0: false, 9 * time.Second: false, 10 * time.Second: true} {
		s.Advance(offset)
		if v.PassDue(pass) != want {
			t.Errorf("due after %s: want %t", offset, want)
		}
		s.Advance(-offset)
	}
	Must(replica.Projects.Rotate(t.Context(), acl.Operator, "void", project.WithNotice))
	if !v.PassDue(pass) {
		t.Error("a rotation made no pass due")
	}
}
