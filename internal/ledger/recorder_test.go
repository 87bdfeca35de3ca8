package ledger_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/server/api"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// takeAway makes every append fail as it would in an outage, and leaves the rest of the store working.
func takeAway(s *Fixture) (bringBack func()) {
	s.SQL(`ALTER TABLE ledger_tiles RENAME TO away`)
	return func() { s.SQL(`ALTER TABLE away RENAME TO ledger_tiles`) }
}

func countSignatures(t *testing.T, s *Fixture) int64 {
	return int64(len(slices.DeleteFunc(entries(t, s.Ledger), func(e ledger.Entry) bool { return e.Type != "snapshot" })))
}

func TestNoSignatureIsGivenOutWithoutItsEntryUnlessTheLedgerIsOff(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, replica := t.Context(), s.Replica()
		sign := replica.Signer
		recorded := func(sig string) bool {
			_, err := s.Ledger.Receipt(ctx, "void", sig, ledger.Latest)
			return err == nil
		}
		if !recorded(Must(sign.Snapshot(ctx, acl.Operator, "void", snapshot("by default"))).Sig) {
			t.Error("a signature was given out before its entry")
		}
		s.Advance(2 * time.Second) // so that the next append reads the ledger
		bringBack := takeAway(s)
		_, err := sign.Snapshot(ctx, acl.Operator, "void", snapshot("refused"))
		Refused(t, err, acl.StoreUnavailable)
		if !replica.Ledger.Failing() {
			t.Error("the recorder does not say that it is failing")
		}

		Must(replica.Projects.Update(ctx, acl.Operator, "void", keyring.PolicyChange{Ledger: new(keyring.Off)}))
		unrecorded := Must(sign.Snapshot(ctx, acl.Operator, "void", snapshot("off")))
		_, _, err = sign.SnapshotWithReceipt(ctx, acl.Operator, "void", snapshot("off"))
		Refused(t, err, acl.LedgerOff)
		_, err = sign.RecordOlder(ctx, acl.Operator, "void", snapshot("off"), unrecorded)
		Refused(t, err, acl.LedgerOff)
		bringBack()
		Must(sign.Webhook(ctx, acl.Operator, "void", []byte("headers are not recorded")))
		if got := countSignatures(t, s); got != 1 || recorded(unrecorded.Sig) {
			t.Errorf("recorded %d signatures, want 1", got)
		}
	})
}

// Each signature is asked for on a replica that has not polled since the change, and that appends from memory.
func TestAppendSeesEveryRevocationThatWasCommittedBeforeIt(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx := t.Context()
		leaked, _ := s.Token(acl.Operator, "void", acl.Sign, acl.Publish)
		sign := s.Replica().Signer
		warmUp := func() (keyID string) {
			for range 3 {
				keyID = Must(sign.Snapshot(ctx, leaked, "void", snapshot("before"))).KeyID
			}
			return keyID
		}
		for _, ask := range []func() string{
			func() string { return Must(sign.Snapshot(ctx, leaked, "void", snapshot("after"))).KeyID },
			func() string {
				_, keyID := wire.SignedWith(Must(sign.Webhook(ctx, leaked, "void", []byte("after"))))
				return keyID
			},
		} {
			s.Advance(time.Second)
			stolen := warmUp()
			Must(s.Projects.Revoke(ctx, acl.Operator, "void", project.Revocation{KeyID: stolen, Reason: "stolen"}))
			if ask() == stolen {
				t.Error("the revoked key signed")
			}
		}
		warmUp()
		Must(s.Tokens.Revoke(ctx, acl.Operator, leaked.ID, false))
		_, err := sign.Snapshot(ctx, leaked, "void", snapshot("after"))
		Refused(t, err, acl.InvalidToken, "revoked")
		if got := countSignatures(t, s); got != 10 {
			t.Errorf("recorded %d signatures, and gave out 10", got)
		}
	})
}

func TestReplicasThatAppendFromMemoryLoseNothingAndEachProvesTheOthersSignatures(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, replicas := t.Context(), []api.Backend{s.Replica(), s.Replica()}
		const turns, each = 6, 70
		for turn := range turns {
			var last wire.Signature
			for i := range each {
				last = Must(replicas[turn%2].Signer.Snapshot(ctx, acl.Operator, "void", snapshot(fmt.Sprint(turn, i))))
			}
			Must(replicas[1-turn%2].Ledger.Receipt(ctx, "void", last.Sig, ledger.Latest))
			Must(verify(t, s.Ledger))
		}
		bintest.Eventually(t, "the last tile to be written, and the first bundle's rows joined", func() bool {
			return Must(db.Value[int](s.Store.DB().Direct(ctx), `SELECT untiled + (SELECT count(*) FROM ledger_entries WHERE first_index < 256) FROM ledger`)) == 1
		})
		Must(verify(t, s.Ledger))
		if got := countSignatures(t, s); got != turns*each {
			t.Errorf("recorded %d of %d", got, turns*each)
		}
	})
}

func TestTimeNeverGoesBackAndIsNotDraggedForwardByAFastClock(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx := t.Context()
		withClock := func(offset time.Duration) *ledger.Recorder {
			c := s.Config
			c.Now, c.SimulatedClock = func() time.Time { return time.Now().Add(offset) }, false
			in := Must(instance.Open(ctx, c))
			stopFollowing := Must(in.Store.Follow(ctx))
			r := ledger.NewRecorder(in.Ledger)
			stop := r.Start()
			t.Cleanup(func() { stop(); stopFollowing(); _ = in.Close() })
			return r
		}
		check(t, withClock(0).Commit(ctx, Unchecked(made(0, 1))))
		check(t, withClock(-time.Hour).Commit(ctx, Unchecked(made(1, 2))))
		if s.Config.DatabaseURL != "" { // SQLite has no clock of its own
			Refused(t, withClock(time.Hour).Commit(ctx, Unchecked(made(2, 3))), acl.StoreUnavailable, "clock", "ahead")
		}
		all := entries(t, s.Ledger)
		sorted := slices.IsSortedFunc(all, func(a, b ledger.Entry) int { return cmp.Compare(a.At, b.At) })
		if last := all[len(all)-1]; !sorted || last.Sig != made(1, 2)[0].Sig || Must(time.Parse(time.RFC3339, last.At)).After(time.Now()) {
			t.Errorf("the entries are %+v", all)
		}
	})
}

// Until it is closed, a store that a command opened writes records as a release without a ledger does.
func TestEveryAuditRecordGetsOneEntryWhoeverWroteIt(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		caughtUp := func() bool {
			chain, all := Must(s.Store.VerifyAudit(t.Context(), acl.Operator)), entries(t, s.Ledger)
			all = slices.DeleteFunc(all, func(e ledger.Entry) bool { return e.Type != "audit" })
			return int64(len(all)) == chain.Records && all[len(all)-1].Seq == chain.Records && all[len(all)-1].Head == chain.Head
		}
		check(t, s.Ledger.CatchUp(t.Context()))
		if !caughtUp() {
			t.Fatal("the first change has no entries")
		}
		s.Token(acl.Operator, "void", acl.Sign)
		if caughtUp() {
			t.Fatal("a change waited for its entry")
		}
		check(t, s.Open().Close())
		if !caughtUp() {
			t.Fatal("a command left a change without its entry")
		}
		s.Replica()
		s.Replica()
		s.Token(acl.Operator, "void", acl.Sign)
		bintest.Eventually(t, "a server to catch up", caughtUp)

		size := len(entries(t, s.Ledger))
		s.SQL(`INSERT INTO audit (seq, at, project, actor, actor_name, action, subject, detail, previous, mac)
			SELECT seq + 1, at, project, actor, actor_name, action, subject, detail, mac, mac FROM audit ORDER BY seq DESC LIMIT 1`)
		check(t, s.Ledger.CatchUp(t.Context()))
		if len(entries(t, s.Ledger)) != size {
			t.Error("a forged record got an entry")
		}
	})
}

func TestDamageToARowThatSharesAnAppendDoesNotStopSigning(t *testing.T) {
	t.Parallel()
	s := New(t, instance.Config{DataDir: t.TempDir()})
	err := s.Ledger.Write(t.Context(), func(tx *store.Tx) ([]ledger.Request, error) {
		return nil, tx.Key.Tampered("an event was altered")
	})
	Refused(t, err, acl.IntegrityFailure, "an event")
	check(t, s.Ledger.Damage())
}
