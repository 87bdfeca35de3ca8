package project_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

const day = 24 * time.Hour

func ring(t *testing.T, s *Fixture, name string) keyring.Ring {
	return Must(s.Projects.Get(t.Context(), acl.Operator, name)).Ring
}

// actions returns the latest n records as "action subject", oldest first.
func actions(t *testing.T, s *Fixture, n int) (got []string) {
	for _, r := range slices.Backward(Must(s.Store.ListAudit(t.Context(), acl.Operator, "*", store.AuditFilter{}, db.Page{Limit: n})).Items) {
		got = append(got, r.Action+" "+r.Subject)
	}
	return got
}

func TestRacingJobsMakeOneSuccessor(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		s.Advance(340 * day)
		var jobs errgroup.Group
		for range 6 {
			projects := s.Open().Projects
			jobs.Go(func() error { _, err := projects.RotateAllDue(t.Context(), acl.System); return err })
		}
		if err := jobs.Wait(); err != nil {
			t.Fatal(err)
		}
		keys := ring(t, s, "void").Keys
		if len(keys) != 2 || !keys[1].ValidFrom.Equal(keys[0].ValidUntil) {
			t.Fatalf("%+v", keys)
		}
		if got, want := actions(t, s, 2), []string{"key.created " + keys[1].ID, "key.rotated " + keys[1].ID}; !slices.Equal(got, want) {
			t.Errorf("recorded %v, want %v", got, want)
		}
	})
}

func TestDueCheckDeletesARetiredSeedAndRecordsNoRotation(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		Must(s.Projects.Rotate(t.Context(), acl.Operator, "void", project.WithNotice))
		for range 2 {
			s.Advance(5 * time.Hour)
			Must(s.Projects.RotateAllDue(t.Context(), acl.System))
			s.Advance(time.Hour)
		}
		keys := ring(t, s, "void").Keys
		if len(keys) != 2 || len(keys[0].Wrapped) != 0 || len(keys[1].Wrapped) == 0 {
			t.Fatalf("%+v", keys)
		}
		if got := actions(t, s, 2); !slices.Equal(got, []string{"key.ended " + keys[0].ID, "key.erased " + keys[0].ID}) {
			t.Errorf("recorded %s", got)
		}
	})
}

func TestRevokingTheActiveKeyTakesThePendingOneAndLeavesAKeyThatSigns(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		before := Must(s.Projects.Rotate(t.Context(), acl.Operator, "void", project.WithNotice)).Project.Ring
		Must(s.Projects.Revoke(t.Context(), acl.Operator, "void", project.Revocation{KeyID: before.Keys[0].ID, Reason: "stolen"}))
		list := Must(s.Projects.Get(t.Context(), acl.Operator, "void")).KeyList(s.Now())
		if len(list.Revoked) != 2 || len(list.Keys) != 1 || !strings.Contains(string(list.JSON()), `"active":"`+list.Keys[0].ID+`"`) {
			t.Fatalf("%s", list.JSON())
		}
		_, err := s.Projects.Revoke(t.Context(), acl.Operator, "void", project.Revocation{KeyID: "void-1999-01", Reason: "stolen"})
		Refused(t, err, acl.KeyNotFound)
		_, err = s.Projects.Revoke(t.Context(), acl.Operator, "void", project.Revocation{KeyID: list.Keys[0].ID, Reason: " "})
		Refused(t, err, acl.InvalidRequest, "reason")
	})
}

func TestRotateScopeCannotSkipTheNotice(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		job, _ := s.Token(acl.Operator, "void", acl.Rotate)
		_, err := s.Projects.Rotate(t.Context(), job, "void", project.Now)
		Refused(t, err, acl.MissingScope)
		_, err = s.Projects.Revoke(t.Context(), job, "void", project.Revocation{KeyID: ring(t, s, "void").Keys[0].ID, Reason: "x"})
		Refused(t, err, acl.MissingScope)
		_, err = s.Projects.Update(t.Context(), job, "void", keyring.PolicyChange{})
		Refused(t, err, acl.MissingScope)
		Must(s.Projects.Rotate(t.Context(), job, "void", project.WithNotice))
	})
}

func TestDamagedProjectDoesNotHoldUpTheOthersRotation(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		Must(s.Projects.Create(t.Context(), acl.Operator, project.Spec{Name: "a"}))
		s.SQL(`DELETE FROM keys WHERE project = 'a'`)
		s.Advance(340 * day)
		results, err := s.Projects.RotateAllDue(t.Context(), acl.System)
		Refused(t, err, acl.IntegrityFailure, `project "a"`)
		if len(results) != 1 || len(ring(t, s, "void").Keys) != 2 {
			t.Fatalf("%+v", results)
		}
	})
}

func TestProjectIsNeverStartedAfresh(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		for _, loss := range []string{`SELECT 1`, `DELETE FROM projects`} {
			s.SQL(loss)
			_, err := s.Projects.Create(t.Context(), acl.Operator, project.Spec{Name: "void"})
			Refused(t, err, acl.ProjectExists)
		}
	})
}

func TestPolicyIsStoredOnlyIfSound(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		_, err := s.Projects.Update(t.Context(), acl.Operator, "void", keyring.PolicyChange{PublishLead: new(keyring.Duration(time.Hour))})
		Refused(t, err, acl.InvalidPolicy)
		Must(s.Projects.Update(t.Context(), acl.Operator, "void", keyring.PolicyChange{KeyLifetime: new(keyring.Duration(90 * day))}))
		want := keyring.DefaultPolicy()
		want.KeyLifetime = keyring.Duration(90 * day)
		if got := ring(t, s, "void").Policy; got != want {
			t.Errorf("%+v", got)
		}
	})
}

func TestNameThatWouldNotSurviveAURLOrHeaderIsRefused(t *testing.T) {
	for _, name := range []string{"", "*", "A", "1a", "a/b", "a b", "a\n", "é", strings.Repeat("a", 41)} {
		Refused(t, project.CheckName(name), acl.InvalidRequest)
	}
}

func TestRotationWithNoActiveKeyReturnsOneThatSigns(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		for _, mode := range []project.Mode{project.WithNotice, project.IfDue} {
			s.Advance(2*time.Second - time.Duration(s.Now().Nanosecond())) // so that the next steps share a second
			started := Must(s.Projects.Rotate(t.Context(), acl.Operator, "void", project.Now))
			key, _ := started.Project.Ring.Active(started.At)
			unreplaced := Must(started.Project.Ring.Revoke(key.ID, "stolen", s.Now(), false))
			Must(project.SaveRing(t.Context(), s.Projects, started.Project, unreplaced.Ring))

			result := Must(s.Projects.Rotate(t.Context(), acl.Operator, "void", mode))
			if _, ok := result.Project.Ring.Active(result.At); !ok {
				t.Errorf("%s: no key signs at %s: %+v", mode, result.At, result.Changes)
			}
		}
	})
}
