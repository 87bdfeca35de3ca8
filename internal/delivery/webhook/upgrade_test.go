package webhook_test

import (
	"bytes"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/store/db"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func ownedBy(tenant string) endpoint.Spec {
	return endpoint.Spec{TenantID: endpoint.Clearable{Set: true, Value: tenant}}
}

func TestUpgradeListsOldEventsAndShowsATenantNothingOfEarlierOnes(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r, ctx := start(t, s), t.Context()
		used, idle := r.receiver(200, ownedBy("rival")), r.receiver(200, ownedBy("rival"))
		r.publish(`{"type":"a.b","tenantId":"rival"}`)
		r.await(2, queue.Delivered)
		for _, rec := range []string{used.ID, idle.ID} {
			Must(r.UpdateEndpoint(ctx, acl.Operator, "void", rec, ownedBy("acme")))
			Must(r.Resume(ctx, acl.Operator, "void", rec))
		}
		Must(r.UpdateEndpoint(ctx, acl.Operator, "void", idle.ID, endpoint.Spec{EventTypes: &[]string{"other"}}))
		own := r.only(r.publish(`{"type":"a.b","tenantId":"acme"}`))
		r.await(3, queue.Delivered)
		events := func() []queue.EventSummary {
			return Must(r.Events(ctx, acl.Operator, "void", queue.EventFilter{}, db.Page{})).Items
		}
		listed := events()

		// Format 1 had no summaries, and kept a lane when its endpoint changed hands.
		s.SQL(`DELETE FROM event_summaries`,
			`UPDATE lanes SET failures = 3, failing_since = 1, last_failure = 1`, `UPDATE lanes SET last_success = 1 WHERE last_success = 0`)
		for range 2 {
			if err := s.Store.Change(ctx, acl.System, queue.Upgrade); err != nil {
				t.Fatal(err)
			}
		}

		if got := events(); len(got) != 2 || !bytes.Equal(Must(json.Marshal(got)), Must(json.Marshal(listed))) {
			t.Errorf("the events are %+v, want %+v", got, listed)
		}
		if got := Must(r.Deliveries(ctx, acme, "void", queue.Filter{}, db.Page{})).Items; len(got) != 1 || got[0].ID != own {
			t.Errorf("the tenant's deliveries are %+v", got)
		}
		for id, succeeded := range map[string]bool{used.ID: true, idle.ID: false} {
			health := Must(r.Endpoint(ctx, acme, "void", id)).Health
			if health.LastSuccessAt.IsZero() == succeeded || health.ConsecutiveFailures != 0 || !health.LastFailureAt.IsZero() {
				t.Errorf("the tenant sees %+v; its own delivery succeeded: %t", health, succeeded)
			}
		}
	})
}
