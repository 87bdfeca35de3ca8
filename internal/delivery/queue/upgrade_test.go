package queue_test

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

func TestEventOfFormat2IsSignedUnlessItsPublisherWasCascaded(t *testing.T) {
	Databases(t, func(t *testing.T, c instance.Config) {
		s, ctx, opts := New(t, c), t.Context(), instance.DefaultRunOptions()
		opts.Delivery.Deliver, opts.Delivery.DevNetworks = false, []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
		receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		t.Cleanup(receiver.Close)
		replaced, _ := s.Token(acl.Operator, "void", acl.Publish, acl.Sign)
		leaked, _ := s.Token(acl.Operator, "void", acl.Publish, acl.Sign)
		w := s.Run(opts).Webhooks
		_, _, err := w.CreateEndpoint(ctx, acl.Operator, "void", endpoint.Spec{URL: &receiver.URL, Environment: new(endpoint.Development)}, secret.Value{})
		Must(0, err)
		publish := func(caller acl.Caller) string {
			ev := Must(event.Parse([]byte(`{"type":"a","document":{"snapshotBytes":"aGk="}}`), event.Limits{Depth: 8, Snapshot: 100}))
			return Must(w.Publish(ctx, caller, "void", ev)).ID
		}
		await := func(eventID string, status queue.Status) (d queue.Delivery) {
			bintest.Eventually(t, "a delivery that is "+string(status), func() bool {
				d = Must(w.Deliveries(ctx, acl.Operator, "void", queue.Filter{EventID: eventID}, db.Page{})).Items[0]
				return d.Status == status
			})
			return d
		}
		honest, forged := publish(replaced), publish(leaked)
		Must(0, s.Store.Write(ctx, func(tx *store.Tx) error { return queue.AsInFormat2(tx, "tok_replayer") }))
		Must(s.Tokens.Revoke(ctx, acl.Operator, replaced.ID, false))
		Must(s.Tokens.Revoke(ctx, acl.Operator, leaked.ID, true))

		Must(0, s.Store.Change(ctx, acl.System, queue.Upgrade))
		opts.Delivery.Deliver = true
		s.Run(opts)
		if d := await(honest, queue.Delivered); d.Attempts[0].KeyID == "" {
			t.Errorf("it was sent unsigned: %+v", d)
		}
		id := await(forged, queue.Cancelled).ID
		if d := Must(w.Retry(ctx, acl.Operator, "void", id, false)); d.Blocked == "" {
			t.Errorf("an admin's plain retry would sign it: %+v", d)
		}
		Must(w.Retry(ctx, acl.Operator, "void", id, true))
		await(forged, queue.Delivered)
	})
}

func TestEventOfFormat2NeverGetsASeal(t *testing.T) {
	Databases(t, func(t *testing.T, c instance.Config) {
		s, ctx, opts := New(t, c), t.Context(), instance.DefaultRunOptions()
		opts.Delivery.Deliver, opts.Delivery.DevNetworks = false, []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
		receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the event was sent") }))
		t.Cleanup(receiver.Close)
		w := s.Run(opts).Webhooks
		_, _, err := w.CreateEndpoint(ctx, acl.Operator, "void", endpoint.Spec{URL: &receiver.URL, Environment: new(endpoint.Development)}, secret.Value{})
		Must(0, err)
		publisher, _ := s.Token(acl.Operator, "void", acl.Publish, acl.Sign)
		Must(w.Publish(ctx, publisher, "void", Must(event.Parse([]byte(`{"type":"a","document":{"snapshotBytes":"aGk="}}`), event.Limits{Depth: 8, Snapshot: 100}))))
		Must(0, s.Store.Write(ctx, func(tx *store.Tx) error { return queue.AsInFormat2(tx, publisher.ID) }))
		Must(0, s.Store.Write(ctx, func(tx *store.Tx) error { return queue.SetSnapshots(tx, []byte(wire.SealLine)) }))

		opts.Delivery.Deliver = true
		s.Run(opts)
		bintest.Eventually(t, "the delivery to be blocked", func() bool {
			return strings.Contains(Must(w.Deliveries(ctx, acl.Operator, "void", queue.Filter{}, db.Page{})).Items[0].Blocked, "seal")
		})
	})
}

func TestEventsOfFormat2AreOrderedByTheirContent(t *testing.T) {
	t.Parallel()
	s, ctx, opts := New(t, instance.Config{DataDir: t.TempDir()}), t.Context(), instance.DefaultRunOptions()
	opts.Delivery.DevNetworks = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
	receiver := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(receiver.Close)
	w := s.Run(opts).Webhooks
	e, _, err := w.CreateEndpoint(ctx, acl.Operator, "void", endpoint.Spec{URL: &receiver.URL, Environment: new(endpoint.Development)}, secret.Value{})
	Must(0, err)
	Must(w.Pause(ctx, acl.Operator, "void", e.ID, ""))
	publish := func(documentID string) string {
		ev := Must(event.Parse([]byte(`{"type":"a","document":{"id":"`+documentID+`"}}`), event.Limits{Depth: 8}))
		return Must(w.Publish(ctx, acl.Operator, "void", ev)).ID
	}
	deliveryOf := func(eventID string) queue.Delivery {
		return Must(w.Deliveries(ctx, acl.Operator, "void", queue.Filter{EventID: eventID}, db.Page{})).Items[0]
	}
	first, other := publish("a"), publish("b")
	Must(0, s.Store.Write(ctx, queue.ForgetPositions))
	second := publish("a")
	Must(w.UpdateEndpoint(ctx, acl.Operator, "void", e.ID, endpoint.Spec{Ordered: new(true)}))
	Must(w.Resume(ctx, acl.Operator, "void", e.ID))
	bintest.Eventually(t, "an attempt for each document", func() bool {
		return len(deliveryOf(first).Attempts) > 0 && len(deliveryOf(other).Attempts) > 0
	})
	if d := deliveryOf(second); d.WaitsFor != deliveryOf(first).ID || len(d.Attempts) > 0 {
		t.Errorf("%+v", d)
	}
}
