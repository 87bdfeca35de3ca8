package store_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/signer/live"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// view is a replica's memory.
type view struct {
	*live.View
	*instance.Instance
}

func (v view) Faults() int64 { return v.Store.Faults() }

// load returns a view that moves only when the test refreshes it.
func load(t *testing.T, in *instance.Instance) (view, error) {
	return view{live.New(in.Store, in.Projects, in.Tokens, in.Sessions, time.Hour), in}, in.Store.Load(t.Context())
}

func refresh(t *testing.T, v view, patrol bool) {
	t.Helper()
	if err := v.Store.Refresh(t.Context(), patrol); err != nil {
		t.Fatal(err)
	}
}

// The bubble's clock stands still while anything computes, so this times the design and not the machine.
func TestRevocationIsSeenWithinTwoSecondsWhereverInThePollItFalls(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := New(t, instance.Config{DataDir: t.TempDir()})
		v := s.Replica().View
		for phase := time.Millisecond; phase < 2*time.Second; phase += 170 * time.Millisecond {
			caller, presented := s.Token(acl.Operator, "void", acl.Sign)
			Must(v.Authenticate(t.Context(), presented))
			stolen, _ := Must(v.Project(t.Context(), "void")).Ring.Active(s.Now())
			time.Sleep(phase)
			Must(s.Projects.Revoke(t.Context(), acl.Operator, "void", project.Revocation{KeyID: stolen.ID, Reason: "stolen"}))
			Must(s.Tokens.Revoke(t.Context(), acl.Operator, caller.ID, false))

			time.Sleep(2 * time.Second)
			if key, _ := Must(v.Project(t.Context(), "void")).Ring.Find(stolen.ID); key.RevokedAt.IsZero() {
				t.Fatalf("%s is still trusted", stolen.ID)
			}
			_, err := v.Authenticate(t.Context(), presented)
			Refused(t, err, acl.InvalidToken, "revoked")
		}
	})
}

func TestIdleViewStaysFreshAndGoesOnPatrolling(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := New(t, instance.Config{DataDir: t.TempDir()})
		v := s.Replica().Store
		for range 20 {
			time.Sleep(170 * time.Millisecond)
			if age := s.Now().Sub(v.Confirmed()); age > 500*time.Millisecond {
				t.Fatalf("the database last confirmed the view %s ago", age)
			}
		}
		s.SQL(`UPDATE projects SET created_at = 1`)
		time.Sleep(2 * time.Second)
		if v.Faults() != 1 {
			t.Errorf("%d faults were noticed, want 1", v.Faults())
		}
	})
}

func TestChangeReloadsOnlyWhatChanged(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		for i := range 30 {
			name := fmt.Sprint("p", i)
			Must(s.Projects.Create(t.Context(), acl.Operator, project.Spec{Name: name}))
			s.Token(acl.Operator, name, acl.Sign)
		}
		replica := s.Open()
		v := Must(load(t, replica))
		// Every other row now fails its check, so the failures count the rows that are read.
		s.SQL(`UPDATE projects SET created_at = 1 WHERE name <> 'void'`, `UPDATE tokens SET created_at = 1`)

		Must(s.Projects.Rotate(t.Context(), acl.Operator, "void", project.WithNotice))
		_, presented := s.Token(acl.Operator, "void", acl.Sign)
		refresh(t, v, false)
		Must(v.Authenticate(t.Context(), presented))
		if keys, read := len(Must(v.Project(t.Context(), "void")).Ring.Keys), replica.Store.Key().Failures(); keys != 2 || read != 0 {
			t.Errorf("the view has %d keys, and read %d rows that had not changed", keys, read)
		}
		refresh(t, v, true)
		if read := replica.Store.Key().Failures(); read != 5+25 {
			t.Errorf("one patrol read %d rows", read)
		}
	})
}

func TestForgedRowsWhoseNamesAreNotTextDoNotStopThePoll(t *testing.T) {
	t.Parallel()
	s := New(t, instance.Config{DataDir: t.TempDir()}) // PostgreSQL would not store them
	v := Must(load(t, s.Open()))
	for i := range 25 {
		name := fmt.Sprintf(`CAST(x'61ff%02x' AS TEXT)`, 'a'+i)
		s.SQL(`INSERT INTO projects VALUES (`+name+`, 1, 0, 0, 0, 0, 0, 0, x'00', 0, '', 0, 0, x'00', 1)`,
			`INSERT INTO tokens VALUES (`+name+`, randomblob(32), '', '*', 'admin', 0, 0, 0, '', 0, 0, x'00', 0, '', '')`)
	}
	for range 7 {
		refresh(t, v, true)
	}
	if v.Faults() != 50 {
		t.Errorf("%d of 50 forged rows were noticed", v.Faults())
	}
}

func TestOlderDumpUnderARunningReplicaHidesNoLaterChange(t *testing.T) {
	// The history that replaces the lost one may be shorter, as long, or longer.
	for _, changes := range []int{1, 2, 3} {
		t.Run(fmt.Sprint(changes), func(t *testing.T) {
			Each(t, func(t *testing.T, s *Fixture) {
				loadDump := s.Keep("changes", "audit", "tokens")
				_, lost := s.Token(acl.Operator, "void", acl.Sign)
				s.Token(acl.Operator, "void", acl.Sign)
				v := Must(load(t, s.Open()))
				loadDump()
				var made [][]byte
				for range changes {
					_, presented := s.Token(acl.Operator, "void", acl.Sign)
					made = append(made, presented)
				}
				refresh(t, v, false)
				for _, presented := range made {
					Must(v.Authenticate(t.Context(), presented))
				}
				_, err := v.Authenticate(t.Context(), lost)
				Refused(t, err, acl.InvalidToken)
				if v.Faults() != 2 {
					t.Errorf("%d of 2 lost tokens were noticed", v.Faults())
				}
			})
		})
	}
}
