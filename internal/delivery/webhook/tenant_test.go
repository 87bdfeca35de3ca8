package webhook_test

import (
	"math/big"
	"testing"

	"github.com/oklog/ulid/v2"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

var acme = acl.Caller{ID: "tenant:acme", Project: "void", Tenant: "acme", Scopes: []acl.Scope{acl.Read}}

func TestNewTenantGetsNothingOfTheEarlierOnes(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r, ctx := start(t, s), t.Context()
		rec := r.receiver(500, endpoint.Spec{
			TenantID: endpoint.Clearable{Set: true, Value: "rival"}, RetryLimit: new(int64(0)),
			Headers: endpoint.HeaderSpec{Set: true, Values: map[string]secret.Value{"Authorization": secret.Text("Bearer rival")}},
		})
		r.publish(`{"type":"a.b","tenantId":"rival"}`)
		r.await(1, queue.Failed)
		Must(r.UpdateEndpoint(ctx, acl.Operator, "void", rec.ID, endpoint.Spec{TenantID: endpoint.Clearable{Set: true, Value: "acme"}}))
		if e := Must(r.Endpoint(ctx, acme, "void", rec.ID)); e.Health != (endpoint.Health{}) || len(e.HeaderNames) > 0 {
			t.Errorf("the new tenant sees %+v and the headers %v", e.Health, e.HeaderNames)
		}

		Must(r.Resume(ctx, acl.Operator, "void", rec.ID))
		own := r.only(r.publish(`{"type":"a.b","tenantId":"acme"}`))
		// Events that were routed just before the change, and stored after it.
		err := s.Store.Change(ctx, acl.Operator, func(c *store.Change) error {
			Must(queue.PublishTo(c, &rec.Endpoint, event.Test("rival", "")))
			_, err := queue.PublishTo(c, &rec.Endpoint, Must(event.Parse([]byte(`{"type":"voidkeys.key.revoked","tenantId":"rival"}`), limits)))
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
		if list := Must(r.Deliveries(ctx, acme, "void", queue.Filter{}, db.Page{Limit: 1})); len(list.Items) != 1 || list.Items[0].ID != own || list.Next != nil {
			t.Errorf("the new tenant lists %+v", list)
		}
		for _, d := range r.list(queue.Filter{}) {
			if _, err := r.Delivery(ctx, acme, "void", d.ID); d.ID != own {
				Refused(t, err, acl.DeliveryNotFound)
			}
		}
	})
}

func TestTenantSeesTheKeyAnnouncementsThatItWasSent(t *testing.T) {
	t.Parallel()
	r := start(t, New(t, instance.Config{DataDir: t.TempDir()}))
	r.receiver(200, endpoint.Spec{TenantID: endpoint.Clearable{Set: true, Value: "acme"}, EventTypes: &[]string{event.KeyPublished}})
	Must(r.Projects.Rotate(t.Context(), acl.Operator, "void", project.Now))
	var sent []queue.Delivery
	bintest.Eventually(t, "an announcement", func() bool {
		sent = r.list(queue.Filter{})
		return len(sent) > 0
	})
	if _, err := r.Delivery(t.Context(), acme, "void", sent[0].ID); err != nil {
		t.Error(err)
	}
}

// It is not parallel, because the sequences of ids belong to the process, and another test's clock would restart them.
func TestGapsBetweenATenantsIDsDoNotCountOthersDeliveries(t *testing.T) {
	r := start(t, New(t, instance.Config{DataDir: t.TempDir()}))
	r.Freeze()
	for _, tenant := range []string{"acme", "rival"} {
		r.receiver(200, endpoint.Spec{TenantID: endpoint.Clearable{Set: true, Value: tenant}})
	}
	for _, tenants := range []string{`"acme"`, `"acme"`, `"rival"`, `["acme","rival"]`} {
		r.publish(`{"type":"a.b","tenantId":` + tenants + `}`)
	}
	own := Must(r.Deliveries(t.Context(), acme, "void", queue.Filter{}, db.Page{})).Items
	gap := func(newer, older queue.Delivery) *big.Int {
		number := new(big.Int).SetBytes(ulid.MustParse(newer.ID).Bytes())
		return number.Sub(number, new(big.Int).SetBytes(ulid.MustParse(older.ID).Bytes()))
	}
	if withOthers, alone := gap(own[0], own[1]), gap(own[1], own[2]); withOthers.Cmp(alone) != 0 {
		t.Errorf("the gap is %d with another's deliveries in between, and %d without", withOthers, alone)
	}
}
