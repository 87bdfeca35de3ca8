package withdrawal_test

import (
	"crypto/sha256"
	"fmt"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/withdrawal"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/server/api"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// desk is a project with a replica that signs.
type desk struct {
	*Fixture
	t             *testing.T
	replica       api.Backend
	honest, thief acl.Caller
	signed        map[string]wire.Signature
}

func eachDesk(t *testing.T, test func(*testing.T, *desk)) {
	Each(t, func(t *testing.T, s *Fixture) {
		d := &desk{Fixture: s, t: t, signed: map[string]wire.Signature{}}
		d.honest, _ = s.Token(acl.Operator, "void", acl.Sign)
		d.thief, _ = s.Token(acl.Operator, "void", acl.Admin)
		d.replica = s.Replica()
		test(t, d)
	})
}

func (d *desk) sign(caller acl.Caller, texts ...string) {
	Must(0, d.replica.Store.Sync(d.t.Context()))
	for _, text := range texts {
		d.signed[text] = Must(d.replica.Signer.Snapshot(d.t.Context(), caller, "void", wire.SnapshotOf([]byte(text))))
	}
	d.Advance(time.Second)
}

func (d *desk) want(stands bool, texts ...string) {
	d.t.Helper()
	for _, text := range texts {
		if found := Must(d.Ledger.Find(d.t.Context(), "void", d.signed[text].Sig)); found.Standing.Stands() != stands {
			d.t.Errorf("%q is %s", text, found.Standing)
		}
	}
}

func (d *desk) withdraw(r withdrawal.Request) (withdrawal.Result, error) {
	return d.Backend().Withdrawals().Withdraw(d.t.Context(), acl.Operator, "void", r)
}

func (d *desk) key(text string) keyring.Key {
	key, _ := Must(d.Projects.Get(d.t.Context(), acl.Operator, "void")).Ring.Find(d.signed[text].KeyID)
	return key
}

func (d *desk) keep(text string, keep project.Keep) {
	result := Must(d.Projects.Revoke(d.t.Context(), acl.Operator, "void", project.Revocation{KeyID: d.signed[text].KeyID, Reason: "stolen", Keep: keep}))
	Must(0, result.Unkept)
}

func (d *desk) setLedger(mode keyring.LedgerMode) {
	Must(d.Projects.Update(d.t.Context(), acl.Operator, "void", keyring.PolicyChange{Ledger: &mode}))
}

func digest(text string) []string { return []string{fmt.Sprintf("%x", sha256.Sum256([]byte(text)))} }

func TestLeakedTokenCanWithdrawItselfAndWhatItMade(t *testing.T) {
	eachDesk(t, func(t *testing.T, d *desk) {
		d.sign(d.thief, "before the leak")
		d.sign(d.thief, "forged", "both")
		child, _ := d.Token(d.thief, "void", acl.Sign)
		d.sign(child, "forged too")
		d.sign(d.honest, "honest", "both")
		first := Must(d.Ledger.Find(t.Context(), "void", d.signed["forged"].Sig))
		r := withdrawal.Request{Actor: d.thief.ID, Since: first.Time(), DryRun: true}
		preview := Must(d.withdraw(r)).Keys[0]
		d.want(true, "forged")

		r.DryRun = false
		done := Must(d.Backend().Withdrawals().Withdraw(t.Context(), d.thief, "void", r)).Keys[0]
		for _, k := range []withdrawal.Key{preview, done} {
			if k.KeptSignatures != 4 || k.VoidedSignatures != 2 || k.FirstVoided.Index != first.Index || len(k.AlsoSigned) != 1 || k.AlsoSigned[0].Actor != d.honest.ID {
				t.Errorf("the counts are %+v", k.Survey)
			}
		}
		d.want(true, "before the leak", "honest", "both")
		d.want(false, "forged", "forged too")
		if key := d.key("forged"); key.Kept.Size != first.Index || key.Unfinished {
			t.Errorf("the key keeps %+v", key.Keeping)
		}
		before := d.key("forged").Keeping
		if Must(d.withdraw(r)); !d.key("forged").Equal(before) {
			t.Error("running it again changed what is kept")
		}
	})
}

func TestOnlyUndoBringsAWithdrawnSignatureBack(t *testing.T) {
	eachDesk(t, func(t *testing.T, d *desk) {
		d.sign(d.honest, "early")
		early := d.Now()
		d.Advance(time.Second)
		d.sign(d.honest, "wrong", "late")
		d.keep("early", project.Keep{Until: &early})
		Must(d.withdraw(withdrawal.Request{SHA256: digest("wrong")}))
		d.want(false, "wrong", "late")

		d.keep("early", project.Keep{Nothing: true})
		d.keep("early", project.Keep{All: true})
		d.want(true, "early", "late")
		d.want(false, "wrong")

		_, err := d.Backend().Withdrawals().Undo(t.Context(), d.thief, "void", withdrawal.Request{SHA256: digest("wrong")})
		Refused(t, err, acl.MissingScope, "on the store")
		Must(d.Backend().Withdrawals().Undo(t.Context(), acl.Operator, "void", withdrawal.Request{SHA256: digest("wrong")}))
		d.want(true, "early", "wrong", "late")
		if damage := d.Damage(t.Context()); len(damage) > 0 {
			t.Error(damage)
		}
	})
}

func TestKeyWithUnrecordedSignaturesIsRevokedOnlyOnTheOperatorsWord(t *testing.T) {
	eachDesk(t, func(t *testing.T, d *desk) {
		since := d.Now()
		d.sign(d.honest, "recorded")
		d.setLedger(keyring.Off)
		d.sign(d.thief, "unseen")
		d.setLedger(keyring.Require)

		r := withdrawal.Request{Actor: d.thief.ID, Since: since}
		_, err := d.withdraw(r)
		Refused(t, err, acl.LossNotAccepted, "the token and all that it made are revoked", "the ledger was off", "--accept-loss")
		if !d.key("unseen").RevokedAt.IsZero() || Must(d.Tokens.Trace(t.Context(), acl.Operator, d.thief.ID)).Token.RevokedAt.IsZero() {
			t.Fatal("the token should be revoked, and the key not")
		}
		r.AcceptLoss = true
		if keys := Must(d.withdraw(r)).Keys; len(keys) != 1 || len(keys[0].Doubts) != 1 || d.key("unseen").RevokedAt.IsZero() {
			t.Errorf("the withdrawal touched %+v", keys)
		}
		d.want(true, "recorded")
	})
}

func TestTooManyExceptionsForTheListRefuseMoreAndNeverLess(t *testing.T) {
	eachDesk(t, func(t *testing.T, d *desk) {
		d.sign(d.honest, "early", "wrong", "late")
		except := []wire.Exception{{SHA256: digest("wrong")[0]}}
		for i := range wire.MaxExceptions {
			except = append(except, wire.Exception{SHA256: digest(fmt.Sprint(i))[0]})
		}
		d.keep("wrong", project.Keep{Except: except})
		d.want(true, "early")
		d.want(false, "wrong", "late")
		undone := Must(d.Backend().Withdrawals().Undo(t.Context(), acl.Operator, "void", withdrawal.Request{SHA256: digest("0")}))
		if undone.Keys[0].ExceptionsHidden {
			t.Error("1,000 exceptions are not listed")
		}
		d.want(true, "early", "late")
		d.want(false, "wrong")
	})
}

func TestRequestThatWouldMisleadIsRefused(t *testing.T) {
	eachDesk(t, func(t *testing.T, d *desk) {
		for phrase, r := range map[string]withdrawal.Request{
			"say what to withdraw": {},
			"say since when":       {Actor: d.thief.ID},
			"in the future":        {Actor: d.thief.ID, Since: d.Now().Add(time.Hour)},
			"64 hexadecimal":       {SHA256: []string{"abc"}},
		} {
			_, err := d.withdraw(r)
			Refused(t, err, acl.InvalidRequest, phrase)
		}
		if result := Must(d.withdraw(withdrawal.Request{SHA256: digest("never signed")})); len(result.Keys) > 0 || len(result.Unmatched) != 1 {
			t.Errorf("an unknown snapshot gave %+v", result)
		}
	})
}
