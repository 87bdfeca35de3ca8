package project_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
)

func revokeActive(t *testing.T, s *Fixture, keep project.Keep) project.Revocation {
	request := project.Revocation{KeyID: activeID(t, s), Reason: "stolen", Keep: keep}
	Must(0, Must(s.Projects.Revoke(t.Context(), acl.Operator, "void", request)).Unkept)
	s.Advance(time.Minute)
	return request
}

func activeID(t *testing.T, s *Fixture) string {
	key, _ := ring(t, s, "void").Active(s.Now())
	return key.ID
}

func listOf(keys []keyring.Key) []byte {
	return project.Project{Ring: keyring.Ring{Keys: keys}}.KeyList(time.Time{}).JSON()
}

func TestKeyIsRevokedPastDamageThatNoServerSawCome(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx := t.Context()
		s.Advance(time.Minute)
		revokeActive(t, s, project.Keep{All: true})
		Must(s.Projects.Update(ctx, acl.Operator, "void", keyring.PolicyChange{KeyLifetime: new(keyring.Duration(90 * day))}))
		for i, damage := range []string{
			`UPDATE projects SET ledger_mode = 2, key_lifetime = 1`,
			`UPDATE keys SET revoked_at = 0, keeping = '', valid_until = valid_until + 1000`,
			`DELETE FROM keys`,
			`UPDATE keys SET id = 'forged' WHERE ordinal = 0`,
		} {
			Must(s.Projects.Rotate(ctx, acl.Operator, "void", project.WithNotice))
			before, stolen := ring(t, s, "void"), activeID(t, s)
			s.SQL(damage)
			projects := s.Projects
			if i%2 == 1 {
				projects = s.Replica().Projects
			}
			Must(projects.Revoke(ctx, acl.Operator, "void", project.Revocation{KeyID: stolen, Reason: "stolen"}))

			after, earlier := ring(t, s, "void"), len(before.Keys)-2
			if after.Policy != before.Policy || !bytes.Equal(listOf(after.Keys[:earlier]), listOf(before.Keys[:earlier])) {
				t.Errorf("after %s, the ring is\n%+v\nand it was\n%+v", damage, after, before)
			}
			list := Must(s.Projects.Get(ctx, acl.Operator, "void")).KeyList(s.Now())
			if len(list.Revoked) != len(before.Keys) || len(list.Keys) != 1 || list.Active == "" {
				t.Errorf("after %s, the active and the pending key must give way to a fresh one: %s", damage, list.JSON())
			}
			Must(0, errors.Join(s.Damage(ctx)...))
			s.Advance(time.Minute)
		}
	})
}

func TestMendingKeepsTheWithdrawalsAndPrivateKeysOfSoundRows(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		s.Advance(time.Minute)
		request := revokeActive(t, s, withdrawal())
		before := ring(t, s, "void")
		s.SQL(`UPDATE projects SET created_by = 'x'`)
		request.Keep = project.Keep{}
		Must(s.Projects.Revoke(t.Context(), acl.Operator, "void", request))
		if after := ring(t, s, "void"); !after.Keys[0].Equal(before.Keys[0].Keeping) || !bytes.Equal(after.Keys[1].Wrapped, before.Keys[1].Wrapped) {
			t.Errorf("%+v", after)
		}
	})
}

func withdrawal() project.Keep {
	return project.Keep{Except: []wire.Exception{{SHA256: strings.Repeat("a", 64)}}}
}

func TestMendingBringsBackNothingThatTheAuditLogCannotRuleOut(t *testing.T) {
	const damage = `UPDATE keys SET reason = 'x' WHERE ordinal = 0`
	for name, harm := range map[string]func(*testing.T, *Fixture){
		"a revocation's record is gone": func(t *testing.T, s *Fixture) {
			revokeActive(t, s, project.Keep{})
			s.SQL(damage, `DELETE FROM audit WHERE action = 'key.revoked'`)
		},
		"the log is cut short": func(t *testing.T, s *Fixture) {
			revokeActive(t, s, project.Keep{})
			s.Replica()
			bintest.Eventually(t, "the record's entry", func() bool { return auditIsInLedger(t, s) })
			s.SQL(`DELETE FROM keys`, `DELETE FROM audit WHERE seq >= (SELECT seq FROM audit WHERE action = 'key.revoked')`)
		},
		"a row is from before its revocation": func(t *testing.T, s *Fixture) {
			putBack := s.Keep("keys")
			revokeActive(t, s, project.Keep{})
			putBack()
		},
		"the exceptions are lost": func(t *testing.T, s *Fixture) {
			revokeActive(t, s, withdrawal())
			s.SQL(damage)
		},
	} {
		t.Run(name, func(t *testing.T) {
			Each(t, func(t *testing.T, s *Fixture) {
				s.Advance(time.Minute)
				request := project.Revocation{KeyID: activeID(t, s), Reason: "stolen"}
				harm(t, s)
				_, err := s.Projects.Revoke(t.Context(), acl.Operator, "void", request)
				Refused(t, err, acl.IntegrityFailure)
			})
		})
	}
}

func auditIsInLedger(t *testing.T, s *Fixture) bool {
	return Must(store.Get(t.Context(), s.Store, ledger.AuditSeq)) == Must(store.Get(t.Context(), s.Store, store.LastAuditSeq))
}

func TestMendingDoesNotTrustAKeyThatWasAdoptedAsRevoked(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, old := t.Context(), s.Now().Truncate(time.Second).Add(-day)
		list := wire.KeyList{Revoked: []wire.Key{{ID: "old", Public: bytes.Repeat([]byte{7}, 32), ValidFrom: old, RevokedAt: old.Add(time.Hour)}}}
		adopted := Must(s.Projects.Create(ctx, acl.Operator, project.Spec{Name: "news", Adopt: &project.Adoption{List: list}}))
		s.SQL(`DELETE FROM keys WHERE id = 'old'`)
		_, err := s.Projects.Revoke(ctx, acl.Operator, "news", project.Revocation{KeyID: adopted.Ring.Keys[1].ID, Reason: "stolen"})
		Refused(t, err, acl.IntegrityFailure)
	})
}
