package project_test

import (
	"errors"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
)

func TestOlderOrAlteredRowsWidenNothing(t *testing.T) {
	for name, damage := range map[string][]string{
		"kept altered": {`UPDATE keys SET keeping = replace(keeping, '"size":', '"size":1')`},
		"kept blanked": {`UPDATE keys SET keeping = ''`},
		"mode altered": {`UPDATE projects SET ledger_mode = 2`},
		"put back":     nil,
	} {
		t.Run(name, func(t *testing.T) {
			Each(t, func(t *testing.T, s *Fixture) {
				ctx, stolen, early := t.Context(), ring(t, s, "void").Keys[0].ID, s.Now().Truncate(time.Second)
				s.Advance(time.Hour)
				set := func(until time.Time, mode keyring.LedgerMode) {
					Must(s.Projects.Revoke(ctx, acl.Operator, "void", project.Revocation{KeyID: stolen, Reason: "stolen", Keep: project.Keep{Until: &until}}))
					Must(s.Projects.Update(ctx, acl.Operator, "void", keyring.PolicyChange{Ledger: &mode}))
				}
				set(early.Add(time.Minute), keyring.Off)
				putBack := s.Keep("projects", "keys")
				set(early, keyring.Require)
				replica := s.Replica()
				if s.SQL(damage...); damage == nil {
					putBack()
				}
				bintest.Eventually(t, "the fault", func() bool { return replica.Store.Faults() == 1 })
				served := Must(replica.View.Project(ctx, "void")).Ring
				if !served.Keys[0].Kept.Until.Equal(early) || served.Policy.Ledger != keyring.Require {
					t.Errorf("the server publishes %+v", served)
				}
				Refused(t, errors.Join(s.Damage(ctx)...), acl.IntegrityFailure)
			})
		})
	}
}

func TestRevocationInAKeysFirstSecondLeavesNoCallerWithoutAKey(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, replica := t.Context(), s.Replica()
		for range 2 {
			stolen := Must(replica.Signer.Snapshot(ctx, acl.Operator, "void", wire.SnapshotOf([]byte("x")))).KeyID
			var revoking errgroup.Group
			revoking.Go(func() error {
				_, err := s.Projects.Revoke(ctx, acl.Operator, "void", project.Revocation{KeyID: stolen, Reason: "stolen"})
				return err
			})
			bintest.Eventually(t, "the next key", func() bool {
				return Must(replica.Signer.Snapshot(ctx, acl.Operator, "void", wire.SnapshotOf([]byte("x")))).KeyID != stolen
			})
			Must(0, revoking.Wait())
		}
	})
}

func TestEveryReplicaRecordsOnceTheLedgerHasBeenTurnedOn(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx := t.Context()
		Must(s.Projects.Update(ctx, acl.Operator, "void", keyring.PolicyChange{Ledger: new(keyring.Off)}))
		replica := s.Replica()
		Must(s.Projects.Update(ctx, acl.Operator, "void", keyring.PolicyChange{Ledger: new(keyring.Require)}))
		if _, _, err := replica.Signer.SnapshotWithReceipt(ctx, acl.Operator, "void", wire.SnapshotOf([]byte("x"))); err != nil {
			t.Error(err)
		}
	})
}

// Reports of a repair or a restore print the time of a kept tree for --keep-until. That is the time of the tree's
// last entry, which any key may have made after the revocation.
func TestKeyCanBeMadeToKeepUntilAnyTimeThatItHasPublished(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, replica := t.Context(), s.Replica()
		sign := func() string {
			return Must(replica.Signer.Snapshot(ctx, acl.Operator, "void", wire.SnapshotOf([]byte("x")))).KeyID
		}
		stolen := sign()
		keep := func(k project.Keep) (*keyring.Kept, error) {
			_, err := s.Projects.Revoke(ctx, acl.Operator, "void", project.Revocation{KeyID: stolen, Reason: "stolen", Keep: k})
			key, _ := ring(t, s, "void").Find(stolen)
			return key.Tree(), err
		}
		Must(keep(project.Keep{}))
		s.Advance(time.Minute)
		bintest.Eventually(t, "the next key", func() bool { return sign() != stolen })
		published := Must(keep(project.Keep{All: true}))

		for _, before := range []project.Keep{{}, {Nothing: true}} {
			Must(keep(before))
			if kept := Must(keep(project.Keep{Until: &published.Until})); kept.Size != published.Size {
				t.Errorf("the key keeps %d entries, want %d", kept.Size, published.Size)
			}
		}
		s.Advance(time.Minute)
		_, err := keep(project.Keep{Until: new(published.Until.Add(time.Second))})
		Refused(t, err, acl.InvalidRequest, "no later than the revocation")
	})
}
