package queue_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

func TestBackfillKeepsTheOrderWhenALaterPageHoldsAnEarlierVersion(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		s.Freeze()
		ctx, opts := t.Context(), instance.DefaultRunOptions()
		opts.AutoRotate, opts.Delivery.DevNetworks = false, []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
		page := queue.ReplayPage
		w := s.Run(opts).Webhooks
		publish := func(body string) {
			Must(w.Publish(ctx, acl.Operator, "void", Must(event.Parse([]byte(body), event.Limits{Depth: 1}))))
		}
		s.Advance(2 * time.Second)
		publish(`{"id":"v1","type":"story","orderKey":"a"}`)
		s.Advance(-2 * time.Second)
		publish(`{"id":"v2","type":"story","orderKey":"a"}`)
		s.Advance(time.Second)
		var producers sync.WaitGroup
		for range page {
			producers.Go(func() { publish(`{"type":"filler"}`) })
		}
		producers.Wait()
		s.Advance(time.Minute)

		var mu sync.Mutex
		var ids []string
		receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			ids = append(ids, strings.Split(string(Must(io.ReadAll(r.Body))), `"`)[3])
		}))
		t.Cleanup(receiver.Close)
		want := func(want string) {
			var got string
			bintest.Eventually(t, want, func() bool {
				mu.Lock()
				defer mu.Unlock()
				got = strings.Join(ids, " ")
				return len(got) >= len(want)
			})
			if got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
		spec := endpoint.Spec{URL: &receiver.URL, Environment: new(endpoint.Development), EventTypes: &[]string{"story"}, Ordered: new(true)}
		e, _, err := w.CreateEndpoint(ctx, acl.Operator, "void", spec, secret.Value{})
		Must(0, err)

		request := queue.Replay{Within: time.Nanosecond, Since: time.Unix(1, 0), Include: []queue.Kind{queue.MissedKind}}
		part := Must(w.Replay(ctx, acl.Operator, "void", e.ID, request))
		if part.Deliveries != 1 || part.Next == "" {
			t.Fatalf("the first page: %+v", part)
		}
		publish(`{"id":"v3","type":"story","orderKey":"a"}`)
		publish(`{"id":"other","type":"story","orderKey":"b"}`)
		want("other")
		request.Cursor = part.Next
		Must(w.Pause(ctx, acl.Operator, "void", e.ID, ""))
		Must(w.Replay(ctx, acl.Operator, "void", e.ID, request))
		const dueInSpareTime = `SELECT event_id FROM deliveries JOIN outbox ON id = delivery_id WHERE due_at = 0`
		if spare := Must(db.Strings(s.Store.DB().Direct(ctx), dueInSpareTime)); slices.Contains(spare, "v1") {
			t.Error("the live v3 waits for v1, which waits for the rest of the replay")
		}
		Must(w.Resume(ctx, acl.Operator, "void", e.ID))
		want("other v1 v2 v3")
	})
}
