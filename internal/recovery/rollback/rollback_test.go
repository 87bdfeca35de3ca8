package rollback_test

import (
	"bytes"
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/recovery/restore"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

const runbook = `"A rolled-back database"`

// start starts a server and stops it again, and returns why it would not start or sign.
func start(t *testing.T, s *Fixture) error {
	replica, stop, err := s.Open().Start(t.Context(), instance.DefaultRunOptions())
	if err != nil {
		return err
	}
	defer stop()
	return replica.Signer.Ready(t.Context(), "void")
}

func starts(t *testing.T, s *Fixture) {
	t.Helper()
	if err := start(t, s); err != nil {
		t.Fatal(err)
	}
}

func activeKey(t *testing.T, s *Fixture) string {
	return Must(s.Projects.Get(t.Context(), acl.Operator, "void")).KeyList(s.Now()).Active
}

func TestOldRowIsCaughtAtAColdStartAndStopsNoRevocation(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, key := t.Context(), activeKey(t, s)
		stolen, _ := s.Token(acl.Operator, "void", acl.Sign)
		s.Advance(time.Second)
		Must(s.Projects.Rotate(ctx, acl.Operator, "void", project.Now)) // so that the revocation makes no key
		keep := func(keep project.Keep) func() {
			return func() {
				Must(s.Projects.Revoke(ctx, acl.Operator, "void", project.Revocation{KeyID: key, Keep: keep}))
			}
		}
		for _, step := range []struct {
			tables []string
			change func()
			want   string
		}{
			{[]string{"tokens"}, func() { Must(s.Tokens.Revoke(ctx, acl.Operator, stolen.ID, false)) }, stolen.ID},
			{[]string{"projects", "keys"}, func() {
				Must(s.Projects.Revoke(ctx, acl.Operator, "void", project.Revocation{KeyID: key, Reason: "stolen"}))
			}, "key.revoked"},
			{[]string{"projects", "keys"}, keep(project.Keep{Until: new(s.Now().Add(-time.Second))}), "key.kept"},
			{[]string{"projects", "keys"}, keep(project.Keep{Nothing: true}), "key.kept"},
		} {
			putBack := s.Keep(step.tables...)
			step.change()
			putBack()
			Refused(t, start(t, s), acl.IntegrityFailure, step.want, runbook)
			s.Advance(time.Second)
			step.change()
			starts(t, s)
		}
	})
}

func TestCutChainIsCaughtWhateverIsWrittenAfterwards(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx := t.Context()
		stolen, _ := s.Token(acl.Operator, "void", acl.Sign)
		cut := s.Keep("audit", "tokens")
		Must(s.Tokens.Revoke(ctx, acl.Operator, stolen.ID, false))
		Must(0, s.Ledger.CatchUp(ctx))
		cut()
		for range 3 {
			Refused(t, start(t, s), acl.IntegrityFailure, "audit record 6,", runbook)
			s.Token(acl.Operator, "void", acl.Read)
			Must(0, s.Ledger.CatchUp(ctx))
		}
		Must(s.Projects.Revoke(ctx, acl.Operator, "void", project.Revocation{KeyID: activeKey(t, s), Reason: "stolen"}))
	})
}

func TestRunningServerNoticesACutChainAndHeals(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		s.Token(acl.Operator, "void", acl.Read)
		replica, undo := s.Replica(), s.Keep("audit")
		s.SQL(`DELETE FROM audit WHERE seq = 5`)
		bintest.Eventually(t, "the alarm", func() bool { return replica.Store.Faults() == 1 })
		undo()
		bintest.Eventually(t, "its end", func() bool { return replica.Store.Faults() == 0 })
	})
}

// More records than one append takes are covered only through the chain, like those of release 0.1.
func TestRecordsWithoutEntriesRaiseNoAlarmAndCannotBeDeleted(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		Must(0, s.Store.Change(t.Context(), acl.Operator, func(c *store.Change) error {
			for range 1100 {
				c.Record("void", "test.recorded", "many", nil)
			}
			return nil
		}))
		starts(t, s)
		Must(0, s.Ledger.CatchUp(t.Context()))
		starts(t, s)
		s.SQL(`DELETE FROM audit WHERE seq = 10`)
		Refused(t, start(t, s), acl.IntegrityFailure, "audit record 10 is missing", runbook)
	})
}

// restored backs the store up as it is, and moves the fixture to a restored copy.
func restored(t *testing.T, s *Fixture) restore.Result {
	var saved bytes.Buffer
	Must(0, s.Backup(t.Context(), &saved))
	s.Config.KMSKeys = []string{"file:" + filepath.Join(s.Config.DataDir, "wrap.key")}
	s.Config.DataDir, s.Config.DatabaseURL = t.TempDir(), ""
	result := Must(instance.Restore(t.Context(), s.Config, &saved, instance.RestoreOptions{AcceptLoss: true}))
	s.Instance = s.Open()
	return result
}

func TestBrokenChainPassesOnceItIsRestoredUntilItBreaksAgain(t *testing.T) {
	t.Parallel()
	for _, damage := range []string{
		`DELETE FROM audit WHERE seq = 2`,
		`UPDATE audit SET actor = 'x' WHERE seq = 4`,
		`UPDATE audit SET seq = 0 WHERE seq = 2`,
		`UPDATE audit SET seq = 9223372036854775807 WHERE seq = 4`,
	} {
		t.Run(damage, func(t *testing.T) {
			Each(t, func(t *testing.T, s *Fixture) {
				Must(0, s.Ledger.CatchUp(t.Context()))
				s.SQL(damage)
				Refused(t, start(t, s), acl.IntegrityFailure, runbook)
				Refused(t, errors.Join(restored(t, s).Damage...), acl.IntegrityFailure, "audit")
				starts(t, s)
				Must(0, errors.Join(s.Damage(t.Context())...))
				s.SQL(`DELETE FROM audit WHERE seq = 3`)
				Refused(t, start(t, s), acl.IntegrityFailure, runbook)
			})
		})
	}
}

func TestDamagedLedgerHidesNoLostEndOfTheChain(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		s.Token(acl.Operator, "void", acl.Read)
		Must(0, s.Ledger.CatchUp(t.Context()))
		undo := s.Keep("audit", "ledger_tiles", "ledger_entries")
		for _, ledger := range []string{`DELETE FROM ledger_tiles`, `DELETE FROM ledger_entries`} {
			for _, chain := range []string{`DELETE FROM audit WHERE seq = 5`, `UPDATE audit SET actor = 'x' WHERE seq = 5`} {
				s.SQL(ledger)
				starts(t, s)
				s.SQL(chain)
				Refused(t, start(t, s), acl.IntegrityFailure, "audit record 5,", runbook)
				undo()
			}
		}
	})
}

func TestProjectThatIsGoneIsCaught(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		putBack := s.Keep("projects", "keys")
		Must(s.Projects.Create(t.Context(), acl.Operator, project.Spec{Name: "news"}))
		putBack()
		Refused(t, start(t, s), acl.IntegrityFailure, "project news", runbook)
	})
}

func TestKeyThatTookALostKeysIDHidesNoRollback(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		putBack := s.Keep("projects", "keys")
		s.Freeze()
		for range 2 {
			putBack()
			Must(s.Projects.Rotate(t.Context(), acl.Operator, "void", project.Now))
		}
		Refused(t, start(t, s), acl.IntegrityFailure, "key.created", runbook)
		restored(t, s)
		starts(t, s)
	})
}

func TestOldRowThatComesAfterTheStartIsRefused(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, key := t.Context(), activeKey(t, s)
		news := Must(s.Projects.Create(ctx, acl.Operator, project.Spec{Name: "news"})).Ring.Keys[0].ID
		stolen, presented := s.Token(acl.Operator, "void", acl.Sign)
		s.Advance(2 * time.Second)
		wide := project.Keep{Until: new(s.Now().Add(-time.Second))}
		Must(s.Projects.Revoke(ctx, acl.Operator, "void", project.Revocation{KeyID: key, Reason: "stolen", Keep: wide}))
		oldTokens, oldRings := s.Keep("tokens"), s.Keep("projects", "keys")
		Must(s.Tokens.Revoke(ctx, acl.Operator, stolen.ID, false))
		Must(s.Projects.Revoke(ctx, acl.Operator, "news", project.Revocation{KeyID: news, Reason: "stolen"}))
		Must(s.Projects.Revoke(ctx, acl.Operator, "void", project.Revocation{KeyID: key, Keep: project.Keep{Nothing: true}}))
		s.SQL(`DELETE FROM tokens`, `UPDATE projects SET created_by = 'x'`)

		replica := s.Replica()
		oldTokens()
		oldRings()
		s.SQL(`UPDATE changes SET serial = serial - 1`) // which has every row read again, as a patrol would in time
		Must(0, replica.Store.Sync(ctx))
		if _, err := replica.View.Authenticate(ctx, presented); err == nil {
			t.Error("the revoked token works")
		}
		if _, err := replica.View.Project(ctx, "news"); err == nil {
			t.Error("the revoked key is trusted")
		}
		if _, err := replica.View.Project(ctx, "void"); err == nil {
			t.Error("the revoked key keeps its signatures again")
		}
		for _, keep := range []project.Keep{{Nothing: true}, wide} {
			Must(s.Projects.Revoke(ctx, acl.Operator, "void", project.Revocation{KeyID: key, Keep: keep}))
		}
		Must(0, replica.Store.Sync(ctx))
		if Must(replica.View.Project(ctx, "void")).KeyList(s.Now()).Revoked[0].Kept == nil {
			t.Error("a later change to what is kept is refused too")
		}
	})
}
