package ledger_test

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/ledgertest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

var tables = []string{"ledger", "ledger_entries", "ledger_tiles", "ledger_index", "ledger_indexed", "ledger_summaries"}

// edit changes the bytes of one value.
func edit(table, column, where string, change func([]byte) []byte) func(*testing.T, *Fixture) {
	return func(t *testing.T, s *Fixture) {
		check(t, s.Store.Write(t.Context(), func(tx *store.Tx) error {
			value := Must(db.Value[[]byte](tx, fmt.Sprintf(`SELECT %s FROM %s WHERE %s`, column, table, where)))
			_, err := tx.Exec(fmt.Sprintf(`UPDATE %s SET %s = $1 WHERE %s`, table, column, where), change(value))
			return err
		}))
	}
}

func flip(at int) func([]byte) []byte {
	return func(value []byte) []byte {
		value[at] ^= 1
		return value
	}
}

func run(statements ...string) func(*testing.T, *Fixture) {
	return func(_ *testing.T, s *Fixture) { s.SQL(statements...) }
}

// fill appends signatures through a process that then ends, so that nothing patrols the ledger.
func fill(t *testing.T, s *Fixture, signatures []ledger.Signature) {
	in := s.Open()
	stopFollowing := Must(in.Store.Follow(t.Context()))
	defer stopFollowing()
	r := ledger.NewRecorder(in.Ledger)
	defer r.Start()()
	check(t, r.Commit(t.Context(), Unchecked(signatures)))
	check(t, r.Index(t.Context()))
}

func TestDamageIsNamedNeverVouchedForAndStopsNoRevocation(t *testing.T) {
	testenv.Exhaustive(t)
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, signatures := t.Context(), made(0, 1400)
		fill(t, s, signatures)
		key, log := Must(s.Ledger.Info(ctx)).Key, download(t, s.Ledger)
		entry := 2 + len(log[256]) // all signatures' entries are as long
		bundle := func(change func([]byte) []byte) func(*testing.T, *Fixture) {
			return edit("ledger_entries", "entries", "first_index = 256", change)
		}
		putBack := s.Keep(tables...)
		for _, damage := range []struct {
			named string
			do    func(*testing.T, *Fixture)
		}{
			{"entry 259 of the ledger was altered", bundle(flip(3*entry + 100))},
			{"entry 259 of the ledger is missing", bundle(func(b []byte) []byte { return slices.Delete(b, 3*entry, 4*entry) })},
			{"entry 259 of the ledger has had another added", bundle(func(b []byte) []byte { return slices.Concat(b[:3*entry], b[:entry], b[3*entry:]) })},
			{"entry 511 of the ledger was altered", bundle(func(b []byte) []byte { return b[:len(b)-1] })},
			{"added to the ledger's entries 256 to 511", bundle(func(b []byte) []byte { return append(b, b[:entry]...) })},
			{"entry 512 of the ledger is missing", run(`DELETE FROM ledger_entries WHERE first_index = 512`)},
			{"entry 1280 of the ledger is missing", run(`DELETE FROM ledger_entries WHERE first_index = 1280`)},
			{"entry 9000 was added", run(`INSERT INTO ledger_entries SELECT 9000, entries FROM ledger_entries WHERE first_index = 256`)},
			{"tile/0/001 has an altered hash", edit("ledger_tiles", "hashes", "level = 0 AND number = 1", flip(70))},
			{"tile/1/000.p/5", edit("ledger_tiles", "hashes", "level = 1", flip(70))},
			{"tile/1/000.p/5 has 192 bytes", edit("ledger_tiles", "hashes", "level = 1", func(b []byte) []byte { return append(b, b[:32]...) })},
			{"tile/0/002 has 0 bytes", run(`DELETE FROM ledger_tiles WHERE level = 0 AND number = 2`)},
			{"added to table ledger_tiles", run(`INSERT INTO ledger_tiles SELECT 0, 99, hashes FROM ledger_tiles WHERE level = 1`)},
			{"table ledger fails authentication", run(`UPDATE ledger SET size = size - 1`)},
			{"the row of table ledger is gone", run(`DELETE FROM ledger`)},
		} {
			damage.do(t, s)
			// Whatever a process that has yet to find the damage gives out must be true.
			for i := 0; i < len(signatures); i += 85 {
				receipt, err := ledger.New(s.Store, project.PublishedKeys).Receipt(ctx, "void", signatures[i].Sig, ledger.Latest)
				if err != nil {
					Refused(t, err, acl.IntegrityFailure)
					continue
				}
				proved := Must(ledgertest.Receipt(key, receipt))
				if !bytes.Equal(proved.Entry, log[proved.Index]) || log.Extends(proved.Checkpoint) != nil {
					t.Fatalf("%s: vouched for\n%s", damage.named, receipt)
				}
			}
			l := ledger.New(s.Store, project.PublishedKeys)
			_, err := verify(t, l)
			Refused(t, err, acl.IntegrityFailure, damage.named)
			_, err = l.Checkpoint(ctx)
			Refused(t, err, acl.IntegrityFailure, damage.named)

			s.Advance(time.Second)
			active := Must(s.Projects.Get(ctx, acl.Operator, "void")).KeyList(s.Now()).Active
			keep := project.Keep{Until: new(s.Now().Add(-time.Second))}
			if result := Must(s.Projects.Revoke(ctx, acl.Operator, "void", project.Revocation{KeyID: active, Reason: "stolen", Keep: keep})); result.Changes[0].Kind != keyring.Withdrawn {
				t.Fatalf("%s: the revocation did %v", damage.named, result.Changes)
			}
			Refused(t, l.CatchUp(ctx), acl.IntegrityFailure)

			putBack()
			Must(l.Checkpoint(ctx))
		}
	})
}

func TestRunningServerSignsNothingThatContradictsWhatItHasSeen(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx := t.Context()
		fill(t, s, made(0, 10))
		cutBack := s.Keep(tables...)
		fill(t, s, made(10, 20))
		undo, witness := s.Keep(tables...), ledger.New(s.Store, project.PublishedKeys)
		served := Must(witness.Checkpoint(ctx))
		refuses := func(phrase string) {
			t.Helper()
			_, err := witness.Checkpoint(ctx)
			Refused(t, err, acl.IntegrityFailure, phrase)
			_, err = witness.Receipt(ctx, "void", made(0, 1)[0].Sig, ledger.Latest)
			Refused(t, err, acl.IntegrityFailure, phrase)
		}
		cutBack()
		refuses("cut back")
		fill(t, s, made(100, 110))
		refuses("not those that this process has seen")
		fill(t, s, made(110, 400))
		refuses("not those that this process has seen")
		for _, table := range tables {
			s.SQL(`DELETE FROM ` + table)
		}
		refuses("is gone")
		fill(t, s, made(0, 30))
		refuses("was replaced")
		undo()
		if again := Must(witness.Checkpoint(ctx)); !bytes.Equal(again, served) || witness.Damage() != nil {
			t.Errorf("after the undo it serves %s", again)
		}
	})
}

func TestDamageStopsOnlyProjectsThatRequireTheLedger(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx := t.Context()
		Must(s.Projects.Create(ctx, acl.Operator, project.Spec{Name: "lax", Policy: keyring.PolicyChange{Ledger: new(keyring.Off)}}))
		replica := s.Replica()
		check(t, replica.Ledger.Commit(ctx, Unchecked(made(0, 10))))
		putBack := s.Keep("ledger_entries")
		edit("ledger_entries", "entries", "first_index = 0", flip(20))(t, s)
		bintest.Eventually(t, "the patrol to find the damage", func() bool { return replica.Ledger.Damage() != nil })

		Must(replica.Signer.Snapshot(ctx, acl.Operator, "lax", snapshot("signed")))
		_, err := replica.Signer.Snapshot(ctx, acl.Operator, "void", snapshot("refused"))
		Refused(t, err, acl.IntegrityFailure)

		putBack()
		bintest.Eventually(t, "the patrol to find it whole", func() bool { return replica.Ledger.Damage() == nil })
		Must(replica.Signer.Snapshot(ctx, acl.Operator, "void", snapshot("again")))
		if log := s.Log(); strings.Count(log, "the ledger is damaged") != 1 || !strings.Contains(log, "the ledger is whole again") {
			t.Errorf("the log is\n%s", log)
		}
	})
}

func TestLockedLedgerStopsNoRevocation(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		if s.Config.DatabaseURL == "" {
			return // SQLite has one lock for the whole database
		}
		ctx, replica := t.Context(), s.Replica()
		revoke := func(keep project.Keep) project.Result {
			s.Advance(time.Second)
			active := Must(s.Projects.Get(ctx, acl.Operator, "void")).KeyList(s.Now()).Active
			return Must(replica.Projects.Revoke(ctx, acl.Operator, "void", project.Revocation{KeyID: active, Reason: "stolen", Keep: keep}))
		}
		check(t, s.Ledger.CatchUp(ctx))
		keep := project.Keep{Until: new(s.Now())}
		// Each revocation returns while the lock is still held, so its change cannot have waited for it.
		check(t, s.Store.Write(ctx, func(tx *store.Tx) error {
			Must(tx.Exec(`UPDATE ledger SET id = id`))
			if result := revoke(keep); result.Project.KeyList(s.Now()).Revoked[0].Tree().Size == 0 {
				t.Errorf("the append lock kept the past from being kept: %v", result.Unkept)
			}
			return nil
		}))
		check(t, s.Store.Write(ctx, func(tx *store.Tx) error {
			Must(tx.Exec(`LOCK TABLE ledger`))
			revoke(project.Keep{})
			Refused(t, revoke(keep).Unkept, acl.StoreUnavailable, "the key is revoked")
			return nil
		}))
	})
}

func TestOpenRoutesShareABoundThatHoldsUpNobodyElse(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, replica := t.Context(), s.Replica()
		release := replica.Ledger.FillAnonymousBound()
		brief, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
		defer cancel()
		_, infoErr := replica.Ledger.Info(brief)
		_, checkpointErr := replica.Ledger.Checkpoint(brief)
		_, tileErr := replica.Ledger.Tile(brief, acl.Caller{}, "tile/0/000.p/1")
		_, receiptErr := replica.Ledger.Receipt(brief, "void", "", ledger.Latest)
		for _, err := range []error{infoErr, checkpointErr, tileErr, receiptErr} {
			Refused(t, err, acl.Busy)
		}
		signature, _, err := replica.Signer.SnapshotWithReceipt(ctx, acl.Operator, "void", snapshot("a"))
		check(t, err)
		Must(replica.Ledger.Signatures(ctx, acl.Operator, "void", ledger.Filter{}, db.Page{}))
		s.Advance(2 * time.Second)
		check(t, Must(replica.Projects.Revoke(ctx, acl.Operator, "void", project.Revocation{KeyID: signature.KeyID, Reason: "stolen", Keep: project.Keep{Until: new(s.Now().Add(-time.Second))}})).Unkept)
		release()
		Must(replica.Ledger.Info(ctx))
	})
}

func TestLookupsDoNotStarveWhoeverFetchesOneReceipt(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		fill(t, s, made(0, 1))
		s.Ledger.FillLookupBound()
		Must(s.Ledger.Receipt(t.Context(), "void", made(0, 1)[0].Sig, ledger.Latest))
	})
}
