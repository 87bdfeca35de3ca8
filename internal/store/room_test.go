package store_test

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

func TestFullStoreTakesNoEventsOrEntriesAndStillSignsForDeliveriesAndRevokes(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		opts := instance.DefaultRunOptions()
		opts.MaxStoreSize = 1
		opts.Delivery.Lookup = func(context.Context, string) ([]netip.Addr, error) { return nil, errors.New("no such host") }
		ctx, r, snapshot := t.Context(), s.Run(opts), wire.SnapshotOf([]byte("x"))

		_, err := r.Webhooks.Publish(ctx, acl.Operator, "void", Must(event.Parse([]byte(`{"type":"a.b"}`), event.Limits{Depth: 8})))
		Refused(t, err, acl.StorageLow, "--max-store-size")
		hook, _, err := r.Webhooks.CreateEndpoint(ctx, acl.Operator, "void", endpoint.Spec{URL: new("https://receiver.example/")}, secret.Value{})
		Must(0, err)
		_, err = r.Webhooks.SendTest(ctx, acl.Operator, "void", hook.ID)
		Refused(t, err, acl.StorageLow)
		_, _, err = r.Signer.SnapshotWithReceipt(ctx, acl.Operator, "void", snapshot)
		Refused(t, err, acl.StorageLow)

		_, err = r.Signer.Snapshot(ctx, acl.Operator, "void", snapshot)
		Refused(t, err, acl.StorageLow)

		Must(r.Projects.Update(ctx, acl.Operator, "void", keyring.PolicyChange{Ledger: new(keyring.Off)}))
		signature := Must(r.Signer.Snapshot(ctx, acl.Operator, "void", snapshot))
		Must(r.Projects.Update(ctx, acl.Operator, "void", keyring.PolicyChange{Ledger: new(keyring.Require)}))
		_, err = r.Signer.RecordOlder(ctx, acl.Operator, "void", snapshot, signature)
		Refused(t, err, acl.StorageLow)
		delivered := Must(r.Signer.Snapshot(ctx, acl.QueueFor("cli", "void"), "void", snapshot))
		Must(r.Ledger.Receipt(ctx, "void", delivered.Sig, ledger.Latest))

		Must(r.Projects.Revoke(ctx, acl.Operator, "void", project.Revocation{KeyID: signature.KeyID, Reason: "stolen"}))
		if !strings.Contains(s.Log(), "the store is nearly full") {
			t.Error("the log does not say so")
		}
	})
}

func TestSpareFileThatWasPartlySpentIsFilledAgain(t *testing.T) {
	t.Parallel()
	s := New(t, instance.Config{DataDir: t.TempDir()})
	spare := filepath.Join(s.Config.DataDir, "voidkeys.db.spare")
	Must(0, os.WriteFile(spare, []byte("what is left"), 0o600))
	s.Replica()
	if size := Must(os.Stat(spare)).Size(); size != 4<<20 {
		t.Errorf("the file has %d bytes", size)
	}
}
