package webhook_test

import (
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

func (r *rig) createAs(caller acl.Caller) (endpoint.Endpoint, error) {
	e, _, err := r.CreateEndpoint(r.t.Context(), caller, "void", specOf(`{"url":"https://receiver.example/"}`), secret.Value{})
	return e, err
}

func TestPausedTenantGetsNothingWhateverItTries(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r, other, ctx := start(t, s), start(t, s, storeOnly), t.Context()
		tenant := r.asTenant("acme")
		own, rivals := r.receiver(400, inHub("acme", "")), r.receiver(200, ownedBy("rival"))
		failed := r.only(r.publish(`{"type":"a","tenantId":"acme"}`))
		r.await(1, queue.Failed)
		own.status.Store(200)
		Must(other.PauseTenant(ctx, acl.Operator, "void", "acme", "unpaid"))

		_, err := r.ResumeTenant(ctx, tenant, "void", "acme")
		Refused(t, err, acl.MissingScope)
		wantInJSON(t, Must(r.Pause(ctx, tenant, "void", own.ID, "")), `"hold":{"cause":"tenant_paused","reason":"unpaid"}`)
		_, err = r.Resume(ctx, tenant, "void", own.ID)
		Refused(t, err, acl.MissingScope, "unpaid")
		Must(r.Resume(ctx, acl.Operator, "void", own.ID))
		Must(r.Replay(ctx, tenant, "void", own.ID, queue.Replay{Since: time.Unix(1, 0)}))
		Must(r.Retry(ctx, tenant, "void", failed, false))
		Must(r.SendTest(ctx, tenant, "void", own.ID))
		made, later := Must(r.createAs(tenant)), r.receiver(200, ownedBy("acme"))
		r.publish(`{"type":"a","tenantId":["acme","rival"]}`)
		r.settle()
		tried := r.list(queue.Filter{EndpointID: made.ID})[0].Attempts
		if len(own.got()) != 1 || len(later.got())+len(tried) != 0 || !made.Held {
			t.Fatalf("%d and %d requests, and the attempts %v at %+v", len(own.got()), len(later.got()), tried, made)
		}
		bintest.Eventually(t, "another tenant's delivery", func() bool { return len(rivals.got()) == 1 })
		wantInJSON(t, Must(r.PausedTenants(ctx, tenant, "void", db.Page{})), `"reason":"unpaid"`, `"endpoints":3`)
		wantInJSON(t, Must(r.PausedTenants(ctx, r.asTenant("rival"), "void", db.Page{})), `"items":[]`)

		Must(other.ResumeTenant(ctx, acl.Operator, "void", "acme"))
		bintest.Eventually(t, "what waited", func() bool { return len(own.got()) == 4 && len(later.got()) == 1 })
		if paused, resumed := r.records("tenant.paused"), r.records("tenant.resumed"); len(resumed) != 1 || paused[0].Detail["reason"] != "unpaid" {
			t.Errorf("the records are %v and %v", paused, resumed)
		}
	})
}

func TestAlteredPauseStillHoldsItsTenant(t *testing.T) {
	t.Parallel()
	s, ctx := New(t, instance.Config{DataDir: t.TempDir()}), t.Context()
	Must(start(t, s, storeOnly).PauseTenant(ctx, acl.Operator, "void", "acme", "unpaid"))
	s.SQL(`UPDATE tenant_pauses SET reason = ''`)
	r := start(t, s, storeOnly)
	rec := r.receiver(200, ownedBy("acme"))
	wantInJSON(t, r.endpoint(rec), `"tenant_paused"`, "damaged")
	Must(r.ResumeTenant(ctx, acl.Operator, "void", "acme"))
	if e := r.endpoint(rec); e.Held {
		t.Errorf("%+v", e.Hold)
	}
}

func TestTenantSeesWhyItsEndpointIsPausedAndCannotGetRoundIt(t *testing.T) {
	t.Parallel()
	r, ctx := start(t, New(t, instance.Config{DataDir: t.TempDir()}), storeOnly), t.Context()
	tenant := r.asTenant("acme")
	paused, spare := Must(r.createAs(tenant)), Must(r.createAs(tenant))
	const reason = "9000 attempts failed in a row" // as a pause that a tenant may end is worded
	Must(r.Pause(ctx, acl.Operator, "void", paused.ID, reason))
	Must(r.Pause(ctx, tenant, "void", paused.ID, ""))
	mended := Must(r.UpdateEndpoint(ctx, tenant, "void", paused.ID, specOf(`{"url":"https://mended.example/"}`)))
	wantInJSON(t, mended, `"status":"paused"`, `"paused by an administrator: `+reason)

	_, err := r.Resume(ctx, tenant, "void", paused.ID)
	Refused(t, err, acl.MissingScope)
	Refused(t, r.DeleteEndpoint(ctx, tenant, "void", paused.ID), acl.MissingScope, reason)
	_, err = r.createAs(tenant)
	Refused(t, err, acl.MissingScope, reason)
	for _, text := range []string{`{"url":"https://mended.example/"}`, `{"eventTypes":["a"]}`, `{"hubId":"*"}`} {
		_, err = r.UpdateEndpoint(ctx, tenant, "void", spare.ID, specOf(text))
		Refused(t, err, acl.MissingScope, reason)
	}
	Must(r.UpdateEndpoint(ctx, tenant, "void", spare.ID, specOf(`{"description":"harmless"}`)))
	Must(r.createAs(r.asTenant("rival")))

	Must(r.Resume(ctx, acl.Operator, "void", paused.ID))
	Must(r.createAs(tenant))
}
