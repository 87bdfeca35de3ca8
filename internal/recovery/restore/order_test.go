package restore_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/delivery/webhook"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/recovery/restore"
	"github.com/voidkeys/voidkeys/internal/store/db"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

func TestOrderedEndpointAndTheOrderOfItsBacklogComeBack(t *testing.T) {
	h, ctx := newHistory(t), t.Context()
	var first endpoint.Endpoint
	spec := endpoint.Spec{URL: new("https://receiver.test/"), Ordered: new(true)}
	h.serve(func(w *webhook.Webhooks) {
		var err error
		first, _, err = w.CreateEndpoint(ctx, acl.Operator, "void", spec, secret.Value{})
		Must(0, err)
		for _, id := range []string{"v1", "v2"} {
			Must(w.Publish(ctx, acl.Operator, "void", Must(event.Parse([]byte(`{"type":"a","id":"`+id+`"}`), event.Limits{Depth: 8}))))
		}
	})
	backup := h.backUp(h.Instance)
	h.serve(func(w *webhook.Webhooks) { // only the mirror has this one
		_, _, err := w.CreateEndpoint(ctx, acl.Operator, "void", spec, secret.Value{})
		Must(0, err)
	})
	c := h.Config
	c.DataDir = t.TempDir()
	Must(instance.Restore(ctx, c, bytes.NewReader(backup), restore.Options{Mirror: h.place(h.dir)}))
	in := Must(instance.Open(ctx, c))
	t.Cleanup(func() { _ = in.Close() })
	direct := in.Store.DB().Direct(ctx)
	ordered := Must(db.Value[int](direct, `SELECT count(*) FROM endpoints WHERE ordered`))
	backlog := Must(db.Strings(direct, `SELECT event_id FROM deliveries WHERE endpoint_id = $1 AND order_key <> '' ORDER BY sequence`, first.ID))
	if damage := in.Damage(ctx); ordered != 2 || strings.Join(backlog, " ") != "v1 v2" || len(damage) > 0 {
		t.Errorf("%d ordered endpoints, the backlog %v, and damage %v", ordered, backlog, damage)
	}
}
