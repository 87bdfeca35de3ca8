package webhook_test

import (
	"slices"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/store/db"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

// asTenant is a tenant that may change its endpoints.
func (r *rig) asTenant(id string) acl.Caller {
	caller, _ := r.Token(acl.Operator, "void", acl.Read, acl.Endpoints)
	caller.Tenant = id
	return caller
}

func inHub(tenant, hub string) endpoint.Spec {
	spec := ownedBy(tenant)
	spec.HubID, spec.RetryLimit = endpoint.Clearable{Set: true, Value: hub}, new(int64(0))
	return spec
}

// wantHistory checks which deliveries a tenant lists and can fetch.
func (r *rig) wantHistory(tenant string, want ...string) {
	r.t.Helper()
	var listed []string
	caller := r.asTenant(tenant)
	for _, d := range Must(r.Deliveries(r.t.Context(), caller, "void", queue.Filter{}, db.Page{})).Items {
		listed = append(listed, d.ID)
	}
	if !slices.Equal(slices.Sorted(slices.Values(listed)), slices.Sorted(slices.Values(want))) {
		r.t.Errorf("%s lists %v, want %v", tenant, listed, want)
	}
	for _, d := range r.list(queue.Filter{}) {
		if _, err := r.Delivery(r.t.Context(), caller, "void", d.ID); (err == nil) != slices.Contains(want, d.ID) {
			r.t.Errorf("%s fetches %s: %v", tenant, d.ID, err)
		}
	}
}

func TestChangingTheHubOrDeletingHidesAndStrandsNothing(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r, ctx := start(t, s), t.Context()
		rec := r.receiver(400, inHub("acme", "sport"))
		publish := func() string { return r.only(r.publish(`{"type":"a","tenantId":"acme","hubId":"sport"}`)) }
		retried, replayed := publish(), publish()
		r.await(2, queue.Failed)
		Must(r.UpdateEndpoint(ctx, acl.Operator, "void", rec.ID, inHub("acme", "news")))
		r.wantHistory("acme", retried, replayed)

		rec.status.Store(200)
		Must(r.Retry(ctx, r.asTenant("acme"), "void", retried, false))
		r.await(1, queue.Delivered)
		Must(r.Pause(ctx, r.asTenant("acme"), "void", rec.ID, ""))
		Must(r.Replay(ctx, r.asTenant("acme"), "void", rec.ID, queue.Replay{Since: time.Unix(1, 0)}))
		Must(r.UpdateEndpoint(ctx, acl.Operator, "void", rec.ID, inHub("acme", ""))) // while one waits
		Must(r.Resume(ctx, r.asTenant("acme"), "void", rec.ID))
		r.await(2, queue.Delivered)

		Must(0, r.DeleteEndpoint(ctx, acl.Operator, "void", rec.ID))
		r.wantHistory("acme", retried, replayed)
		r.wantHistory("rival")
		Must(r.Body(ctx, r.asTenant("acme"), "void", retried))
	})
}

func TestEndpointThatLeavesATenantIsPausedAndLosesWhatThatTenantKnows(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		s.Freeze()
		r, ctx := start(t, s), t.Context()
		spec := ownedBy("rival")
		spec.Headers = endpoint.HeaderSpec{Set: true, Values: map[string]secret.Value{"Authorization": secret.Text("Bearer rival")}}
		rec := r.receiver(200, spec)
		theirs := r.only(r.publish(`{"type":"a","tenantId":["acme","rival"]}`))
		r.await(1, queue.Delivered)
		_, next, err := r.RotateSecret(ctx, acl.Operator, "void", rec.ID, secret.Value{}, time.Time{}, false)
		Must(0, err)

		// Having no tenant in between must not get round it.
		if e := Must(r.UpdateEndpoint(ctx, acl.Operator, "void", rec.ID, ownedBy(""))); e.Status != endpoint.Paused || e.Warning == "" {
			t.Fatalf("%+v", e)
		}
		Must(r.UpdateEndpoint(ctx, acl.Operator, "void", rec.ID, ownedBy("acme")))
		_, err = r.Resume(ctx, r.asTenant("acme"), "void", rec.ID)
		Refused(t, err, acl.MissingScope)
		Must(r.Resume(ctx, acl.Operator, "void", rec.ID))
		s.Advance(48 * time.Hour)
		ours := r.only(r.publish(`{"type":"a","tenantId":"acme"}`))
		r.attempted(ours, 1)
		last := rec.got()[1]
		for _, known := range []secret.Value{rec.secret, next} {
			if h := wire.VoidHeaders(known, s.Now(), last.body)[1]; last.header.Get(h.Name) == h.Value || last.header.Get("Authorization") != "" {
				t.Errorf("it was sent with what the earlier tenant knows: %v", last.header)
			}
		}

		r.wantHistory("rival", theirs)
		r.wantHistory("acme", ours)
		for _, caller := range []acl.Caller{acl.Operator, r.asTenant("rival"), r.asTenant("acme")} {
			if _, err := r.Retry(ctx, caller, "void", theirs, false); err == nil {
				t.Errorf("%s sent it again", caller.ID)
			}
		}
	})
}

func TestTenantIsNotShownWhereItsDeliveryWentOnceTheEndpointWasTheOperators(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r, ctx := start(t, s), t.Context()
		rec := r.receiver(200, ownedBy("acme"))
		id := r.only(r.publish(`{"type":"a","tenantId":"acme"}`))
		r.await(1, queue.Delivered)
		Must(r.UpdateEndpoint(ctx, acl.Operator, "void", rec.ID, ownedBy("*")))
		Must(r.Resume(ctx, acl.Operator, "void", rec.ID))
		Must(r.Retry(ctx, acl.Operator, "void", id, false))
		r.attempted(id, 2)
		if a := Must(r.Delivery(ctx, r.asTenant("acme"), "void", id)).Attempts; len(a) != 1 || a[0].Number != 1 {
			t.Errorf("%+v", a)
		}
	})
}

func TestTenantCannotSendWhatAnOperatorCancelled(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r, ctx := start(t, s, func(o *queue.Options) { o.Deliver = false }), t.Context()
		r.receiver(200, ownedBy("acme"))
		tenant := r.asTenant("acme")
		id := r.only(r.publish(`{"id":"wrong","type":"a","tenantId":"acme"}`))
		Must(r.Cancel(ctx, tenant, "void", id))
		Must(r.Retry(ctx, tenant, "void", id, false))

		Must(r.Cancel(ctx, acl.Operator, "void", id))
		_, err := r.Retry(ctx, tenant, "void", id, false)
		Refused(t, err, acl.MissingScope, "cancelled")
		if d := Must(r.Delivery(ctx, tenant, "void", id)); d.Status != queue.Cancelled || d.NoRetry == "" {
			t.Errorf("%+v", d)
		}
		Must(r.Retry(ctx, acl.Operator, "void", id, false))
	})
}
