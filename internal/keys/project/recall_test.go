package project_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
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

func TestKeyIsRevokedPastLostAndOlderRowsAndRecords(t *testing.T) {
	const damage = `UPDATE keys SET reason = 'x'`
	for name, harm := range map[string]func(s *Fixture, oldProject, oldKeys func()){
		"the project is deleted":  func(s *Fixture, _, _ func()) { s.SQL(`DELETE FROM keys`, `DELETE FROM projects`) },
		"its own row is deleted":  func(s *Fixture, _, _ func()) { s.SQL(`DELETE FROM projects`) },
		"its own row is put back": func(_ *Fixture, oldProject, _ func()) { oldProject() },
		"its keys are put back":   func(_ *Fixture, _, oldKeys func()) { oldKeys() },
		"both are put back":       func(_ *Fixture, oldProject, oldKeys func()) { oldProject(); oldKeys() },
		"the exceptions are lost": func(s *Fixture, _, _ func()) { s.SQL(damage) },
		"some records are gone too": func(s *Fixture, _, _ func()) {
			s.SQL(damage, `DELETE FROM audit WHERE action IN ('key.revoked', 'key.kept')`)
		},
		"every record is altered": func(s *Fixture, _, _ func()) { s.SQL(damage, `UPDATE audit SET actor = 'x'`) },
		"the log is cut short": func(s *Fixture, _, _ func()) {
			s.SQL(damage, `DELETE FROM audit WHERE seq >= (SELECT min(seq) FROM audit WHERE action = 'key.revoked')`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			Each(t, func(t *testing.T, s *Fixture) {
				ctx, oldProject, oldKeys := t.Context(), s.Keep("projects"), s.Keep("keys")
				s.Advance(time.Minute)
				revokeActive(t, s, withdrawal())
				hidden := revokeActive(t, s, withdrawal())
				hidden.Keep = project.Keep{Nothing: true} // so that the key list does not show its exceptions
				Must(s.Projects.Revoke(ctx, acl.Operator, "void", hidden))
				Must(0, s.Ledger.CatchUp(ctx))
				before, stolen := ring(t, s, "void"), activeID(t, s)
				harm(s, oldProject, oldKeys)

				Must(s.Projects.Revoke(ctx, acl.Operator, "void", project.Revocation{KeyID: stolen, Reason: "stolen"}))
				after := ring(t, s, "void")
				Must(0, after.Follows(before))
				for _, was := range before.Keys {
					is, _ := after.Find(was.ID)
					if is.RevokedAt.IsZero() || !slices.Equal(is.Except, was.Except) || !was.RevokedAt.IsZero() && !bytes.Equal(listOf([]keyring.Key{is}), listOf([]keyring.Key{was})) {
						t.Errorf("the key was\n%+v\nand is\n%+v", was, is)
					}
				}
				if activeID(t, s) == "" {
					t.Error("no key has taken over")
				}
			})
		})
	}
}

func TestMendingBringsBackNothingThatNeitherTheAuditLogNorTheLedgerRulesOut(t *testing.T) {
	const damage = `UPDATE keys SET reason = 'x' WHERE ordinal = 0`
	for name, harm := range map[string]func(*testing.T, *Fixture){
		"a revocation's record is gone before the ledger saw it": func(t *testing.T, s *Fixture) {
			revokeActive(t, s, project.Keep{})
			s.SQL(damage, `DELETE FROM audit WHERE action = 'key.revoked'`)
		},
		"the ledger has gone on without a list from after it": func(t *testing.T, s *Fixture) {
			revokeActive(t, s, project.Keep{})
			s.SQL(damage, `DELETE FROM audit WHERE action = 'key.revoked'`)
			Must(0, s.Ledger.CatchUp(t.Context()))
		},
		"the exceptions are lost from the lists too": func(t *testing.T, s *Fixture) {
			revokeActive(t, s, withdrawal())
			s.SQL(damage, `DELETE FROM key_lists`)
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

func TestMendingDoesNotTrustAKeyThatWasAdoptedAsRevoked(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, old := t.Context(), s.Now().Truncate(time.Second).Add(-day)
		list := wire.KeyList{Revoked: []wire.Key{{ID: "old", Public: bytes.Repeat([]byte{7}, 32), ValidFrom: old, RevokedAt: old.Add(time.Hour)}}}
		adopted := Must(s.Projects.Create(ctx, acl.Operator, project.Spec{Name: "news", Adopt: &project.Adoption{List: list}}))
		request := project.Revocation{KeyID: adopted.Ring.Keys[1].ID, Reason: "stolen"}
		s.Advance(time.Minute)
		Must(0, s.Ledger.CatchUp(ctx))
		putListsBack := s.Keep("key_lists")
		s.SQL(`DELETE FROM keys WHERE id = 'old'`, `DELETE FROM key_lists`)
		_, err := s.Projects.Revoke(ctx, acl.Operator, "news", request)
		Refused(t, err, acl.IntegrityFailure)

		putListsBack()
		after := Must(s.Projects.Revoke(ctx, acl.Operator, "news", request)).Project.Ring
		Must(0, after.Follows(adopted.Ring))
	})
}
