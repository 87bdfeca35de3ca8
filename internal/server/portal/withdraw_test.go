package portal_test

import (
	"crypto/sha256"
	"fmt"
	"html"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
)

func hashOf(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// open follows the page's first link whose address has a text.
func (r reply) open(part string) reply {
	r.to.t.Helper()
	link := regexp.MustCompile(`href="([^"]*` + regexp.QuoteMeta(part) + `[^"]*)"`).FindStringSubmatch(r.Body.String())
	if link == nil {
		r.to.t.Fatalf("%s has no link to %s:\n%s", r.what, part, r.Body)
	}
	return r.to.get(html.UnescapeString(link[1]))
}

func (v visitor) check(sig string) reply {
	return v.get(void + "/signatures/check?signature=" + url.QueryEscape(sig))
}

// signWithoutLedger turns the ledger off, and signs.
func (r *replica) signWithoutLedger(caller acl.Caller) {
	Must(r.projects.Update(r.t.Context(), acl.Operator, "void", keyring.PolicyChange{Ledger: new(keyring.Off)}))
	Must(r.signer.Snapshot(r.t.Context(), caller, "void", wire.SnapshotOf([]byte("unrecorded"))))
}

func TestOperatorGoesFromAForgeryToWithdrawingItsTokensLaterSignatures(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		v, key := r.as("void", acl.Admin), r.activeKey()
		thief, _ := s.Token(acl.Operator, "void", acl.Admin, acl.Sign)
		made, _ := s.Token(thief, "void", acl.Sign)
		before := r.sign(thief, "before")
		s.Advance(time.Second)
		forged := []string{r.sign(thief, "forged"), r.sign(made, "forged too")}
		r.sign(thief, "shared")
		shared, honest := r.sign(acl.Operator, "shared"), r.sign(acl.Operator, "honest")

		page := v.get(void+"/signatures?sha256="+hashOf("forged")).open("/withdraw?since=").
			want(200, key, made.ID, `"kept">4<`, `"voided">2<`, hashOf("forged")[:16], hashOf("honest")[:16], "1 signature still stands").lacks("acceptLoss")
		v.check(forged[0]).want(200, "It stands.")
		for range 2 { // a double click
			v.post(void+"/tokens/"+thief.ID+"/withdraw", "since", page.hidden("since"), "reason", markup).
				leadsTo("The token is revoked", "2 signatures are void and 4 are kept", "1 signature still stands", "less what is withdrawn", "from entry", markup).lacks(markup)
		}
		for _, sig := range forged {
			v.check(sig).want(200, "It is void")
		}
		for _, sig := range []string{before, shared, honest} {
			v.check(sig).want(200, "It stands, with its receipt")
		}
		thiefsRow := v.get(void+"/signatures?actor="+thief.ID+"&sha256="+hashOf("shared")).want(200, ">kept<").lacks(">void</span>")
		thiefsRow.open("/check?signature=").want(200, "?actor="+thief.ID, "Stands by", "command line", "signed more than once")
		v.get(void+"/audit?action=key.kept").want(200, "keeps <b>its signatures until", "withdrawn: ").lacks("exceptDigest")
	})
}

func TestSnapshotIsWithdrawnFromItsSignaturesPage(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		v, target := r.as("void", acl.Admin), void+"/signatures/withdraw"
		wrong, right := r.sign(acl.Operator, "wrong"), r.sign(acl.Operator, "right")
		page := v.check(wrong).lacks("by this token").open("/withdraw?sha256=").want(200, `"kept">1<`, `"voided">1<`)
		v.get(target+"?sha256=abc").want(400, "64 hexadecimal digits").marks("sha256")
		v.post(target, "sha256", hashOf("never signed")).leadsTo("nothing was withdrawn")
		v.post(target, "sha256", page.hidden("sha256")).leadsTo("1 signature is void and 1 is kept", "the snapshot", hashOf("wrong")[:16])
		v.check(wrong).want(200, "It is void")
		v.check(right).want(200, "It stands, with its receipt")
		r.as("void", acl.Sign).get(void+"/keys").want(200, "less what is withdrawn").lacks("/signatures?")
	})
}

func TestLossIsAcceptedOnlyByChoiceAndNeverHoldsUpTheToken(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		v, key := r.as("void", acl.Admin), r.activeKey()
		thief, _ := s.Token(acl.Operator, "void", acl.Sign)
		r.signWithoutLedger(thief)
		target := void + "/tokens/" + thief.ID + "/withdraw"
		v.get(void+"/tokens").open(target).want(200, "In other hands since")
		v.get(target+"?since=2999-01-01").want(400, "in the future").marks("since")
		target += "?since=2020-01-01"
		v.get(target).want(200, `"voided">Unknown`, "the ledger was off", "Accept the loss")
		v.post(target, "since", "2020-01-01").leadsTo("still trusted", "state revoked").lacks("--accept-loss").marks("acceptLoss")
		if r.activeKey() != key {
			t.Fatal("the key was revoked although the loss was not accepted")
		}
		v.post(target, "since", "2020-01-01", "acceptLoss", "on").leadsTo("1 key is revoked", "the ledger was off")
	})
}

func TestFailingPreviewDoesNotKeepATokenAlive(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		v := r.as("void", acl.Admin)
		thief, _ := s.Token(acl.Operator, "void", acl.Sign)
		r.sign(thief, "forged")
		s.SQL(`ALTER TABLE ledger_entries RENAME TO mislaid`)
		target := void + "/tokens/" + thief.ID + "/withdraw?since=2020-01-01"
		v.get(target).want(200, "could not be counted", "Revoke and withdraw")
		v.post(target, "since", "2020-01-01").leadsTo("are revoked, but the withdrawal is not finished", "state revoked")
	})
}

func TestWithdrawingTheSessionsOwnTokenSaysWhatWasDone(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		own, presented := s.Token(acl.Operator, "void", acl.Admin, acl.Sign)
		r.sign(own, "forged")
		r.signIn(presented).post(void+"/tokens/"+own.ID+"/withdraw", "since", "2020-01-01").leadsTo("1 signature is void", "Your session ended with it")
	})
}

func TestKeyKeepsEverythingUntilNowOrOnlyWhatCameBeforeAPastedTime(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		v, key := r.as("void", acl.Admin), r.activeKey()
		twice := r.sign(acl.Operator, "twice")
		s.Advance(time.Second)
		forged := r.sign(acl.Operator, "forged")
		r.sign(acl.Operator, "twice")
		target := void + "/keys/" + key + "/revoke"
		seen := v.get(target+"?distrust=now").want(200, `"kept">3<`, `"voided">0<`).hidden("seen")
		for range 2 { // a double click
			v.post(target, "seen", seen, "distrust", "now", "confirm", key, "reason", "Stolen").leadsTo("The key is revoked, and it keeps 3 signatures")
		}
		printed := Must(r.projects.FindSignature(t.Context(), acl.Operator, "void", forged)).At
		seen = v.get(target+"?distrust=from&from="+printed).want(200, `"kept">2<`, `"voided">1<`, "First voided", hashOf("forged")[:16], "Last kept").hidden("seen")
		v.post(target, "seen", seen, "distrust", "from", "from", printed, "confirm", key).leadsTo("it keeps 2 signatures")
		v.check(forged).want(200, "It is void")
		v.check(twice).want(200, "It stands")
		v.get(void+"/signatures?sha256="+hashOf("twice")).want(200, ">kept<").lacks(">void</span>")

		Must(r.projects.Revoke(t.Context(), acl.Operator, "void", project.Revocation{KeyID: key, Keep: project.Keep{Nothing: true}}))
		v.get(void+"/audit").want(200, "keeps <b>nothing</b>")
	})
}

func TestRevocationClaimsNothingThatTheLedgerLacks(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		v, key := r.as("void", acl.Admin), r.activeKey()
		r.signWithoutLedger(acl.Operator)
		target := void + "/keys/" + key + "/revoke?distrust=now"
		v.get(target).want(200, `"voided">Unknown`, "the ledger was off")
		v.post(target, "distrust", "now", "confirm", key, "reason", "Stolen").leadsTo("none of its signatures is kept", "the ledger was off").lacks("are kept")
	})
}

func TestPagesSayWhenTheKeyListCannotNameWhatIsWithdrawn(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		v, key := r.as("void", acl.Admin), r.activeKey()
		r.sign(acl.Operator, "wrong")
		r.sign(acl.Operator, "right")
		var keep project.Keep
		for i := range wire.MaxExceptions {
			keep.Except = append(keep.Except, wire.Exception{SHA256: hashOf(fmt.Sprint(i))})
		}
		Must(r.projects.Revoke(t.Context(), acl.Operator, "void", project.Revocation{KeyID: key, Reason: "Wrong", Keep: keep}))
		target := void + "/signatures/withdraw?sha256=" + hashOf("wrong")
		v.get(target).want(200, `"kept">0<`, `"voided">2`, "than the key list can name")
		v.post(target, "sha256", hashOf("wrong")).leadsTo("than the key list can name", "Receivers keep", "and 981 more")
	})
}

func TestPreviewNamesTheQueuesCopiesOfWhatItVoids(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		v, key, original := r.as("void", acl.Admin), r.activeKey(), r.sign(acl.Operator, "copied")
		Must(r.projects.Revoke(t.Context(), acl.Operator, "void", project.Revocation{KeyID: key, Reason: "Stolen", Keep: project.Keep{All: true}}))
		copied := ledger.Signature{
			Project: "void", KeyID: r.activeKey(), SHA256: hashOf("copied"), Sig: strings.Repeat("A", 86) + "==", Actor: acl.Operator.ID, CopyOf: original,
		}
		Must(0, r.ledger.Commit(t.Context(), Unchecked([]ledger.Signature{copied})))
		v.get(void+"/keys/"+key+"/revoke?distrust=always").want(200, "Its copies, 1 in all")
		v.get(void + "/keys/" + key + "/revoke?distrust=now").want(200).lacks("Its copies")
	})
}

func TestCountThatLeftOutTheSlowSearchSaysSoAndOffersIt(t *testing.T) {
	t.Parallel()
	r := start(t, New(t, instance.Config{DataDir: t.TempDir()}))
	key, twice := r.activeKey(), make([]ledger.Signature, 4400)
	for i := range twice {
		digest := wire.Digest(fmt.Append(nil, i))
		twice[i] = ledger.Signature{Project: "void", KeyID: key, Actor: "tok_1", SHA256: digest, Sig: digest}
	}
	for range 2 {
		Must(0, r.ledger.Commit(t.Context(), Unchecked(twice)))
		r.Advance(time.Hour)
	}
	v := r.as("void", acl.Admin)
	target := void + "/keys/" + key + "/revoke?distrust=from&from=" + r.Now().UTC().Add(-90*time.Minute).Format("2006-01-02T15:04")
	v.get(target).want(200, "Fewer may be voided", "thorough=on")
	v.get(target+"&thorough=on").want(200, "4,400 signatures still stand")
}
