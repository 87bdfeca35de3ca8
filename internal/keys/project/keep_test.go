package project_test

import (
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func TestBadKeptOrModeRowWidensNothingAndStopsNoRevocation(t *testing.T) {
	for _, damage := range []string{"altered", "deleted", "put back"} {
		t.Run(damage, func(t *testing.T) {
			Each(t, func(t *testing.T, s *Fixture) {
				ctx, stolen, early := t.Context(), ring(t, s, "void").Keys[0].ID, s.Now().Truncate(time.Second)
				s.Advance(time.Hour)
				set := func(until time.Time, mode keyring.LedgerMode) {
					Must(s.Projects.Revoke(ctx, acl.Operator, "void", project.Revocation{KeyID: stolen, Reason: "stolen", Keep: project.Keep{Until: &until}}))
					Must(s.Projects.Update(ctx, acl.Operator, "void", keyring.PolicyChange{Ledger: &mode}))
				}
				set(early.Add(time.Minute), keyring.Off)
				putBack := s.Keep("kept", "ledger_modes")
				set(early, keyring.Require)
				replica := s.Replica()
				switch damage {
				case "altered":
					s.SQL(`UPDATE kept SET size = size + 1`, `UPDATE ledger_modes SET mode = 2`)
					if cold := ring(t, s, "void"); cold.Keys[0].Kept != nil || cold.Policy.Ledger != keyring.Require || len(s.Damage(ctx)) != 2 {
						t.Errorf("a command reads %+v", cold)
					}
				case "deleted":
					s.SQL(`DELETE FROM kept`, `DELETE FROM ledger_modes`)
				default:
					putBack()
				}
				bintest.Eventually(t, "both faults", func() bool { return replica.Store.Faults() == 2 })

				s.Advance(time.Second)
				Must(replica.Projects.Revoke(ctx, acl.Operator, "void", project.Revocation{KeyID: ring(t, s, "void").Keys[1].ID, Reason: "stolen too"}))
				served := Must(replica.View.Project(ctx, "void")).Ring
				if !served.Keys[0].Kept.Until.Equal(early) || served.Policy.Ledger != keyring.Require || served.Keys[1].RevokedAt.IsZero() {
					t.Errorf("the server publishes %+v", served)
				}
				Must(replica.Projects.Revoke(ctx, acl.Operator, "void", project.Revocation{KeyID: stolen, Keep: project.Keep{Nothing: true}}))
				if kept := Must(replica.View.Project(ctx, "void")).Ring.Keys[0].Kept; kept != nil {
					t.Errorf("the server still keeps %+v", kept)
				}
			})
		})
	}
}
