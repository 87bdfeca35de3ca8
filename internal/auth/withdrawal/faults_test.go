package withdrawal_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/withdrawal"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// cutShort runs fn on a database that takes only some more audit records, and so fails every change after those.
func cutShort(t *testing.T, s *Fixture, records int, fn func()) {
	last := Must(store.Get(t.Context(), s.Store, store.LastAuditSeq)) + int64(records)
	if s.Config.DatabaseURL == "" {
		s.SQL(fmt.Sprintf(`CREATE TRIGGER cut BEFORE INSERT ON audit WHEN NEW.seq > %d BEGIN SELECT RAISE(ABORT, 'cut short'); END`, last))
		defer s.SQL(`DROP TRIGGER cut`)
	} else {
		s.SQL(fmt.Sprintf(`ALTER TABLE audit ADD CONSTRAINT cut CHECK (seq <= %d)`, last))
		defer s.SQL(`ALTER TABLE audit DROP CONSTRAINT cut`)
	}
	fn()
}

func TestWithdrawalThatIsCutShortAtEachStepIsFinishedByRunningItAgain(t *testing.T) {
	eachDesk(t, func(t *testing.T, d *desk) {
		for records, cut := 0, true; cut; records++ {
			thief, _ := d.Token(acl.Operator, "void", acl.Sign)
			r := withdrawal.Request{Actor: thief.ID, Since: d.Now()}
			d.sign(thief, "forged")
			d.sign(d.honest, "before")
			cutShort(t, d.Fixture, records, func() {
				_, err := d.withdraw(r)
				cut = err != nil
			})
			d.sign(d.honest, "between")
			Must(d.withdraw(r))
			d.want(true, "before", "between")
			d.want(false, "forged")
			if d.key("forged").Unfinished || !cut && records < 5 {
				t.Fatalf("after %d records the key keeps %+v", records, d.key("forged").Keeping)
			}
		}
	})
}

func TestWithdrawalsAtOnceLoseNoException(t *testing.T) {
	eachDesk(t, func(t *testing.T, d *desk) {
		wrong := []string{"a", "b", "c", "d"}
		d.sign(d.honest, slices.Concat(wrong, []string{"right"})...)
		var group errgroup.Group
		for _, text := range wrong {
			group.Go(func() error {
				_, err := d.withdraw(withdrawal.Request{SHA256: digest(text)})
				return err
			})
		}
		Must(0, group.Wait())
		d.want(true, "right")
		d.want(false, wrong...)
		if d.key("right").Unfinished {
			t.Error("the key is left unfinished")
		}
	})
}

func TestDamagedRowSheltersNoTokenThatAThiefMade(t *testing.T) {
	for name, damage := range map[string]string{
		"altered":  `UPDATE tokens SET name = 'other' WHERE id = '%s'`,
		"disowned": `UPDATE tokens SET created_by = 'other' WHERE id = '%s'`,
		"deleted":  `DELETE FROM tokens WHERE id = '%s'`,
	} {
		t.Run(name, func(t *testing.T) {
			eachDesk(t, func(t *testing.T, d *desk) {
				since := d.Now()
				child, _ := d.Token(d.thief, "void", acl.Admin)
				grandchild, _ := d.Token(child, "void", acl.Sign)
				d.sign(child, "by the child")
				d.sign(grandchild, "by the grandchild")
				d.sign(d.honest, "honest")
				d.SQL(fmt.Sprintf(damage, child.ID))
				Must(d.withdraw(withdrawal.Request{Actor: d.thief.ID, Since: since}))
				d.want(true, "honest")
				d.want(false, "by the child", "by the grandchild")
				if Must(d.Tokens.Trace(t.Context(), acl.Operator, grandchild.ID)).Token.RevokedAt.IsZero() {
					t.Error("the grandchild can still sign")
				}
			})
		})
	}
}

func TestSuccessorThatAReplicaHasStartedKeepsItsSignatures(t *testing.T) {
	eachDesk(t, func(t *testing.T, d *desk) {
		since := d.Now()
		d.sign(d.thief, "forged")
		soon := keyring.PolicyChange{PublishLead: new(keyring.Duration(20 * time.Minute)), KeysMaxAge: new(keyring.Duration(time.Minute))}
		Must(d.Projects.Update(t.Context(), acl.Operator, "void", soon))
		ring := Must(d.Projects.Rotate(t.Context(), acl.Operator, "void", project.WithNotice)).Project.Ring
		lead := ring.Keys[len(ring.Keys)-1].ValidFrom.Sub(d.Now())
		d.Advance(lead)
		d.replica = d.Replica()
		d.sign(d.honest, "honest")
		d.Advance(-lead) // to the clock of the replica that withdraws
		if ring.State(d.key("honest"), d.Now()) != keyring.Pending {
			t.Fatal("the successor did not sign, or is not pending")
		}
		Must(d.withdraw(withdrawal.Request{Actor: d.thief.ID, Since: since}))
		d.want(true, "honest")
		d.want(false, "forged")
	})
}

func TestFailureBesideAKeyThatNeedsTheOperatorsWordIsReported(t *testing.T) {
	eachDesk(t, func(t *testing.T, d *desk) {
		r := withdrawal.Request{Actor: d.thief.ID, Since: d.Now()}
		d.sign(d.thief, "seen")
		Must(d.Projects.Rotate(t.Context(), acl.Operator, "void", project.Now))
		d.sign(d.honest, "a", "b")
		d.sign(d.honest, "c")
		d.setLedger(keyring.Off)
		cutShort(t, d.Fixture, 1, func() {
			if _, err := d.withdraw(r); err == nil || acl.CodeOf(err) == acl.LossNotAccepted {
				t.Errorf("got %v, want the database's failure", err)
			}
		})
	})
}

func TestCopyOfAVoidSignatureFallsWithTheLastCallerWhoSignedItAnew(t *testing.T) {
	eachDesk(t, func(t *testing.T, d *desk) {
		r := withdrawal.Request{Actor: d.thief.ID, Since: d.Now()}
		d.sign(d.honest, "text")
		original := d.signed["text"]
		d.keep("text", project.Keep{All: true})
		d.Advance(time.Second)
		d.sign(d.thief, "text")
		copied := ledger.Signature{Project: "void", KeyID: d.signed["text"].KeyID, SHA256: digest("text")[0], Sig: d.signed["text"].Sig, Actor: d.honest.ID, CopyOf: original.Sig}
		Must(0, d.replica.Ledger.Commit(t.Context(), Unchecked([]ledger.Signature{copied})))
		d.signed["original"] = original
		d.keep("original", project.Keep{Nothing: true})
		d.want(true, "text")
		Must(d.withdraw(r))
		d.want(false, "original", "text")
	})
}
