package rollback_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
	"github.com/voidkeys/voidkeys/internal/signer/live"
	"github.com/voidkeys/voidkeys/internal/store"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func revoke(t *testing.T, s *Fixture, key string, keep project.Keep) {
	Must(s.Projects.Revoke(t.Context(), acl.Operator, "void", project.Revocation{KeyID: key, Reason: "stolen", Keep: keep}))
	Must(0, s.Ledger.CatchUp(t.Context()))
}

// revokeKeepingThePast returns the key.
func revokeKeepingThePast(t *testing.T, s *Fixture) string {
	key := activeKey(t, s)
	s.Advance(2 * time.Second)
	revoke(t, s, key, project.Keep{Until: new(s.Now().Add(-time.Second))})
	return key
}

func TestAnyOneDamagedRecordLeavesTheKeyListServedAndStopsSigning(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx := t.Context()
		revoke(t, s, revokeKeepingThePast(t, s), project.Keep{Nothing: true})
		s.Freeze()
		want, undo := Must(s.Projects.Get(ctx, acl.Operator, "void")).KeyList(s.Now()).JSON(), s.Keep("audit")
		for seq := range Must(store.Get(ctx, s.Store, store.LastAuditSeq)) {
			s.SQL(fmt.Sprintf(`UPDATE audit SET actor = 'x' WHERE seq = %d`, seq+1))
			replica, stop, err := s.Open().Start(ctx, instance.DefaultRunOptions())
			if err != nil {
				t.Fatalf("record %d: %v", seq+1, err)
			}
			if got := Must(replica.View.Project(ctx, "void")).KeyList(s.Now()).JSON(); string(got) != string(want) {
				t.Errorf("record %d: the list is %s, want %s", seq+1, got, want)
			}
			standsOn(t, replica, live.AuditDamaged)
			Refused(t, replica.Signer.Ready(ctx, "void"), acl.IntegrityFailure, "audit record", runbook)
			stop()
			undo()
		}
	})
}

func TestDestroyedRecordHidesNoRolledBackKey(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		unrevoked := s.Keep("projects", "keys")
		key := revokeKeepingThePast(t, s)
		wide := s.Keep("projects", "keys")
		revoke(t, s, key, project.Keep{Nothing: true})
		s.Token(acl.Operator, "void", acl.Read)

		s.SQL(`DELETE FROM audit WHERE seq = (SELECT max(seq) FROM audit WHERE action = 'key.kept')`)
		wide()
		Refused(t, start(t, s), acl.IntegrityFailure, "older than the key list that the ledger records")

		s.SQL(`DELETE FROM audit WHERE action LIKE 'key.%'`)
		unrevoked()
		Refused(t, start(t, s), acl.IntegrityFailure, "older than the key list that the ledger records")
	})
}

func TestDamagedRecordOfWhatIsKeptIsNeitherPublishedNorExported(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, key := t.Context(), revokeKeepingThePast(t, s)
		s.SQL(`UPDATE keys SET keeping = '' WHERE id = '` + key + `'`)
		_, err := s.Replica().View.Project(ctx, "void")
		Refused(t, err, acl.IntegrityFailure, key)
		_, damage, err := s.Export(ctx, Must(mirror.Open(ctx, t.TempDir())), nil)
		Refused(t, errors.Join(damage, err), acl.IntegrityFailure, key)
		Refused(t, s.ProjectDamage(ctx), acl.IntegrityFailure, key)
	})
}

func TestOlderLedgerModeThatIsPutBackIsARollback(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		set := func(mode keyring.LedgerMode) {
			Must(s.Projects.Update(t.Context(), acl.Operator, "void", keyring.PolicyChange{Ledger: &mode}))
		}
		set(keyring.Off)
		putBack := s.Keep("projects")
		set(keyring.Require)
		putBack()
		Refused(t, start(t, s), acl.IntegrityFailure, "project.updated", runbook)
	})
}
