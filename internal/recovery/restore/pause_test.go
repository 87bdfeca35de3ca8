package restore_test

import (
	"bytes"
	"math"
	"testing"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/webhook"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/recovery/rebuild"
	"github.com/voidkeys/voidkeys/internal/recovery/repair"
	"github.com/voidkeys/voidkeys/internal/recovery/restore"
	"github.com/voidkeys/voidkeys/internal/store"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func TestTenantThatTheMirrorKnowsIsPausedStaysPaused(t *testing.T) {
	h, ctx := newHistory(t), t.Context()
	backup, standby, forked := h.backUp(h.Instance), h.copy(), h.copy()
	h.serve(func(w *webhook.Webhooks) {
		Must(w.PauseTenant(ctx, acl.Operator, "void", "acme", "unpaid"))
		Must(w.PauseTenant(ctx, acl.Operator, "void", "rival", "a mistake"))
		Must(w.ResumeTenant(ctx, acl.Operator, "void", "rival"))
	})
	open := func(c instance.Config) *instance.Instance {
		in := Must(instance.Open(ctx, c))
		t.Cleanup(func() { _ = in.Close() })
		return in
	}
	want := func(after string, c instance.Config) {
		paused := Must(store.Get(ctx, open(c).Store, func(tx *store.Tx) ([]endpoint.TenantPause, error) {
			return endpoint.PausedTenants(tx, "void", "", math.MaxInt64, 10)
		}))
		if len(paused) != 1 || paused[0].TenantID != "acme" || paused[0].Reason != "unpaid" {
			t.Errorf("after %s, the paused tenants are %+v", after, paused)
		}
	}

	c := h.Config
	c.DataDir = t.TempDir()
	Must(instance.Restore(ctx, c, bytes.NewReader(backup), restore.Options{Mirror: h.place(h.dir)}))
	want("a restore", c)

	Must(open(forked).Projects.Create(ctx, acl.Operator, project.Spec{Name: "later"}))
	for name, c := range map[string]instance.Config{"a failover": standby, "a fork": forked} {
		Must(open(c).RepairLedger(ctx, repair.Options{Mirror: h.place(copyOf(t, h.dir)), Ask: func(string, ...string) error { return nil }}))
		want(name, c)
	}

	c.DataDir, c.KMSKeys = t.TempDir(), nil
	source := h.place(h.dir).Source(ctx)
	_, tree, _ := source.Checkpoint()
	request := rebuild.Request{Mirror: *h.place(h.dir), Ledger: &ledger.Adoption{Source: source, Saved: &tree}}
	_, _, err := instance.Rebuild(ctx, c, instance.RebuildOptions{Request: request, OldKMSKeys: h.Config.KMSKeys, Ask: func([]string) error { return nil }})
	Must(0, err)
	want("a rebuild", c)
}
