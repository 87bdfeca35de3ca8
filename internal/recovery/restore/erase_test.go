package restore_test

import (
	"bytes"
	"context"
	"errors"
	"net/netip"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/delivery/webhook"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/recovery/rebuild"
	"github.com/voidkeys/voidkeys/internal/recovery/repair"
	"github.com/voidkeys/voidkeys/internal/recovery/restore"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

// serve runs a replica that sends nothing, for as long as fn takes.
func (h *history) serve(fn func(*webhook.Webhooks)) {
	opts := instance.DefaultRunOptions()
	opts.AutoRotate, opts.Delivery.Deliver = false, false
	opts.Delivery.Lookup = func(context.Context, string) ([]netip.Addr, error) { return nil, errors.New("no such host") }
	backend, stop, err := h.Open().Start(h.t.Context(), opts)
	Must(0, err)
	fn(backend.Webhooks)
	stop()
	h.settle()
}

func TestEventThatTheMirrorKnowsWasErasedStaysErased(t *testing.T) {
	h, ctx := newHistory(t), t.Context()
	publish := func(w *webhook.Webhooks, id string) {
		Must(w.Publish(ctx, acl.Operator, "void", Must(event.Parse([]byte(`{"type":"a","id":"`+id+`"}`), event.Limits{Depth: 8}))))
	}
	h.serve(func(w *webhook.Webhooks) {
		_, _, err := w.CreateEndpoint(ctx, acl.Operator, "void", endpoint.Spec{URL: new("https://receiver.test/")}, secret.Value{})
		Must(0, err)
		publish(w, "early")
		publish(w, "kept")
	})
	ciphertext := Must(db.Value[[]byte](h.Store.DB().Direct(ctx), `SELECT content FROM events WHERE id = 'early'`))
	backup, standby, forked := h.backUp(h.Instance), h.copy(), h.copy()
	h.serve(func(w *webhook.Webhooks) {
		publish(w, "late")
		Must(w.Erase(ctx, acl.Operator, "void", "early"))
		Must(w.Erase(ctx, acl.Operator, "void", "late"))
	})

	open := func(t *testing.T, c instance.Config) *instance.Instance {
		in := Must(instance.Open(ctx, c))
		t.Cleanup(func() { _ = in.Close() })
		return in
	}
	want := func(t *testing.T, c instance.Config, waiting string) {
		in := open(t, c)
		column := func(query string) string {
			return strings.Join(Must(db.Strings(in.Store.DB().Direct(ctx), query)), " ")
		}
		erased := column(`SELECT id FROM events WHERE erased ORDER BY id`)
		audited := column(`SELECT subject FROM audit WHERE action = 'event.erased' ORDER BY seq`)
		pending := column(`SELECT event_id FROM deliveries WHERE status = 'pending'`)
		if erased != "early late" || audited != erased || pending != waiting {
			t.Errorf("erased are %q, audited %q, and pending %q", erased, audited, pending)
		}
		if files, damage := FilesHolding(t, c, ciphertext), in.Damage(ctx); len(files) > 0 || len(damage) > 0 || BackupHolds(ctx, in, ciphertext) {
			t.Errorf("the files %v or a new backup hold it; damage: %v", files, damage)
		}
	}
	for name, url := range map[string]func(testing.TB) string{"sqlite": func(testing.TB) string { return "" }, "postgres": pgtest.URL} {
		t.Run("restore into "+name, func(t *testing.T) {
			c := h.Config
			c.DataDir, c.DatabaseURL = t.TempDir(), url(t)
			result := Must(instance.Restore(ctx, c, bytes.NewReader(backup), restore.Options{Mirror: h.place(h.dir)}))
			if !strings.Contains(text(result), "stay in force: 2") {
				t.Errorf("the report is:\n%s", text(result))
			}
			want(t, c, "kept")
		})
	}
	Must(open(t, forked).Projects.Create(ctx, acl.Operator, project.Spec{Name: "later"}))
	for name, c := range map[string]instance.Config{"a failover": standby, "a fork": forked} {
		t.Run("repair after "+name, func(t *testing.T) {
			Must(open(t, c).RepairLedger(ctx, repair.Options{Mirror: h.place(copyOf(t, h.dir)), Ask: func(string, ...string) error { return nil }}))
			want(t, c, "kept")
		})
	}
	t.Run("rebuild", func(t *testing.T) {
		c := h.Config
		c.DataDir, c.KMSKeys = t.TempDir(), nil
		source := h.place(h.dir).Source(ctx)
		_, tree, _ := source.Checkpoint()
		request := rebuild.Request{Mirror: *h.place(h.dir), Ledger: &ledger.Adoption{Source: source, Saved: &tree}}
		_, _, err := instance.Rebuild(ctx, c, instance.RebuildOptions{Request: request, OldKMSKeys: h.Config.KMSKeys, Ask: func([]string) error { return nil }})
		Must(0, err)
		want(t, c, "")
	})
}
