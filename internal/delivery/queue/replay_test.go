package queue_test

import (
	"context"
	"errors"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/instance"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

func TestReplayThatRunsOutOfTimeGoesOnWithItsCursor(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, opts := t.Context(), instance.DefaultRunOptions()
		opts.AutoRotate, opts.Delivery.Deliver = false, false
		opts.Delivery.Lookup = func(context.Context, string) ([]netip.Addr, error) { return nil, errors.New("no such host") }
		page := queue.ReplayPage
		w := s.Run(opts).Webhooks
		ev := Must(event.Parse([]byte(`{"type":"a"}`), event.Limits{Depth: 1}))
		var producers sync.WaitGroup
		for range page + 3 {
			producers.Go(func() { Must(w.Publish(ctx, acl.Operator, "void", ev)) })
		}
		producers.Wait()
		e, _, err := w.CreateEndpoint(ctx, acl.Operator, "void", endpoint.Spec{URL: new("https://receiver.test/")}, secret.Value{})
		Must(0, err)

		request := queue.Replay{Within: time.Nanosecond, Since: time.Unix(1, 0), Include: []queue.Kind{queue.MissedKind}}
		total := Must(w.Replay(ctx, acl.Operator, "void", e.ID, request))
		if total.Deliveries != page || total.Next == "" || total.Warning == "" {
			t.Fatalf("the first part: %+v", total)
		}
		request.Cursor = total.Next
		for range 2 {
			total.Add(Must(w.Replay(ctx, acl.Operator, "void", e.ID, request)))
		}
		if total != (queue.Replayed{Deliveries: page + 3, Missed: page + 3}) {
			t.Errorf("in all: %+v", total)
		}
		request.Include = nil
		_, err = w.Replay(ctx, acl.Operator, "void", e.ID, request)
		Refused(t, err, acl.InvalidRequest, "cursor")
	})
}
