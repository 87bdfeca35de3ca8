package queue_test

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

func TestUpgradeGivesEachDeliveryItsTenantOrNone(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		s.Freeze()
		ctx, opts := t.Context(), instance.DefaultRunOptions()
		opts.AutoRotate, opts.MaxStale, opts.Delivery.Deliver = false, 1000*time.Hour, false
		opts.Delivery.Lookup = func(context.Context, string) ([]netip.Addr, error) { return nil, errors.New("no such host") }
		w := s.Run(opts).Webhooks
		spec := endpoint.Spec{URL: new("https://receiver.example/"), TenantID: endpoint.Clearable{Set: true, Value: "*"}}
		e, _, err := w.CreateEndpoint(ctx, acl.Operator, "void", spec, secret.Value{})
		Must(0, err)
		list := func() []queue.Delivery {
			return Must(w.Deliveries(ctx, acl.Operator, "void", queue.Filter{}, db.Page{})).Items
		}
		want := map[string]string{}
		publish := func(after time.Duration, id, tenants, owner string) {
			s.Advance(after)
			Must(w.Publish(ctx, acl.Operator, "void", Must(event.Parse([]byte(`{"type":"a","id":"`+id+`","tenantId":`+tenants+`}`), event.Limits{Depth: 8}))))
			want[id] = owner
			s.Advance(after)
		}
		// It changes the endpoint as format 2 did, where a change of hub also moved RoutedAfter.
		change := func(tenant, hub string) {
			newest := list()[0].ID
			Must(0, s.Store.Change(ctx, acl.Operator, func(c *store.Change) error {
				e.TenantID, e.HubID, e.RoutedAfter = tenant, hub, newest
				return e.Save(c, "endpoint.updated", e.Detail())
			}))
		}
		const both = `["acme","rival"]`
		publish(time.Minute, "to the operator", `"acme"`, "")
		change("rival", "")
		publish(time.Minute, "to rival", both, "rival")
		publish(time.Millisecond, "in doubt", both, "")
		publish(time.Millisecond, "for rival alone", `"rival"`, "rival")
		handedOver := list()[0].ID
		change("acme", "")
		publish(time.Minute, "before the change of hub", both, "acme")
		freed := list()[0].ID
		change("acme", "*")
		publish(time.Minute, "after it", both, "acme")

		Must(0, s.Store.Write(ctx, queue.ForgetTenants))
		for range 2 {
			Must(0, s.Store.Change(ctx, acl.System, queue.Upgrade))
		}
		got := map[string]string{}
		for _, d := range list() {
			got[d.EventID] = d.TenantID
		}
		if !maps.Equal(got, want) {
			t.Errorf("the tenants are %q, want %q", got, want)
		}
		if after := Must(w.Endpoint(ctx, acl.Operator, "void", e.ID)).RoutedAfter; after < handedOver || after >= freed {
			t.Errorf("deliveries up to %s cannot be sent again; want that from %s, and before %s", after, handedOver, freed)
		}
	})
}
