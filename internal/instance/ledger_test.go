package instance_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/testenv/ledgertest"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
	"github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
)

func signMany(t *testing.T, s *storetest.Fixture, n int) ([]wire.Signature, []string) {
	snapshots := make([]wire.Snapshot, n)
	for i := range snapshots {
		snapshots[i] = wire.SnapshotOf([]byte(strconv.Itoa(i)))
	}
	signatures, receipts, err := s.Replica().Signer.BatchWithReceipts(t.Context(), acl.Operator, "void", snapshots)
	check(t, err)
	return signatures, receipts
}

func TestRestoredLedgerKeepsItsEntriesUnderANewNameAndKey(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *storetest.Fixture) {
		ctx := t.Context()
		signatures, receipts := signMany(t, s, 300)
		first := storetest.Must(s.Ledger.Info(ctx))
		before := storetest.Must(ledgertest.Receipt(first.Key, receipts[0]))
		handedOver := func(got, was ledger.Identity) bool { return got.Key == was.Key && got.Handover != "" && got.Salt == "" }
		in, previous := s.Instance, []ledger.Identity{first.Identity}
		for _, url := range []string{"", pgtest.URL(t)} {
			c := emptyLike(t, s)
			c.DatabaseURL = url
			storetest.Must(instance.Restore(ctx, c, strings.NewReader(backupOf(t, in)), acceptLoss))
			in = opened(t, c)
			info := storetest.Must(in.Ledger.Info(ctx))
			if !slices.EqualFunc(info.Previous, previous, handedOver) || info.Name == first.Name || info.Key[len(info.Key)-40:] == first.Key[len(first.Key)-40:] {
				t.Fatalf("restored %+v from %+v", info, previous)
			}
			after := storetest.Must(ledgertest.Receipt(info.Key, storetest.Must(in.Ledger.Receipt(ctx, "void", signatures[0].Sig, first.Size))))
			if !slices.Equal(after.Checkpoint.Hash, before.Checkpoint.Hash) || len(in.Damage(ctx)) > 0 {
				t.Fatalf("the restored tree is %+v, want %+v", after.Checkpoint, before.Checkpoint)
			}
			previous = append(previous, info.Identity)
		}
	})
}

func TestDamagedLedgerIsRestoredOnlyOnRequestAndUpToTheDamage(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *storetest.Fixture) {
		ctx := t.Context()
		signatures, _ := signMany(t, s, 600)
		putBack := s.Keep("ledger", "ledger_entries", "ledger_index")
		for damage, kept := range map[string]int64{
			`DELETE FROM ledger_entries WHERE first_index = 256`: 256,
			`UPDATE ledger SET size = 1`:                         0,
		} {
			s.SQL(damage)
			saved, c := backupOf(t, s.Instance), emptyLike(t, s)
			restoreRefused(t, c, strings.NewReader(saved), acceptLoss, "--accept-ledger-loss")
			result := storetest.Must(instance.Restore(ctx, c, strings.NewReader(saved), instance.RestoreOptions{AcceptLoss: true, AcceptLedgerLoss: true}))
			in := opened(t, c)
			_, err := in.Ledger.Receipt(ctx, "void", signatures[0].Sig, ledger.Latest)
			if left := in.Damage(ctx); result.Ledger.Size != kept || result.Ledger.Damage == nil || len(left) > 0 || (err == nil) != (kept > 0) {
				t.Errorf("after %s: restored %+v with damage %v; the receipt gives %v", damage, result.Ledger, left, err)
			}
			putBack()
		}
	})
}

func TestRestoreLosesNoEntryToDamageThatLeftThemAllWhole(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *storetest.Fixture) {
		ctx := t.Context()
		signatures, _ := signMany(t, s, 600)
		s.SQL(`DELETE FROM ledger_tiles`, `INSERT INTO ledger_entries SELECT 9000, entries FROM ledger_entries WHERE first_index = 256`)
		c := emptyLike(t, s)
		result := storetest.Must(instance.Restore(ctx, c, strings.NewReader(backupOf(t, s.Instance)), acceptLoss))
		in := opened(t, c)
		_, err := in.Ledger.Receipt(ctx, "void", signatures[len(signatures)-1].Sig, ledger.Latest)
		if left := in.Damage(ctx); err != nil || result.Ledger.Damage != nil || len(left) > 0 {
			t.Errorf("restored %+v with damage %v; the last receipt gives %v", result.Ledger, left, err)
		}
	})
}
