package instance_test

import (
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/delivery/webhook"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
	"github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

// onLoopback is for a replica that resolves no name.
func onLoopback(deliver bool) instance.RunOptions {
	opts := instance.DefaultRunOptions()
	opts.AutoRotate, opts.Delivery.Deliver = false, deliver
	opts.Delivery.DevNetworks = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
	opts.Delivery.Lookup = func(context.Context, string) ([]netip.Addr, error) { return nil, errors.New("no such host") }
	return opts
}

func publish(t *testing.T, webhooks *webhook.Webhooks, body string) queue.Receipt {
	event := storetest.Must(event.Parse([]byte(body), event.Limits{Depth: 8, Snapshot: 1 << 20}))
	return storetest.Must(webhooks.Publish(t.Context(), acl.Operator, "void", event))
}

// inbox is an endpoint in the standard format.
type inbox struct {
	url      string
	answer   atomic.Pointer[http.HandlerFunc] // nil for 200
	requests chan posted
}

type posted struct {
	header http.Header
	body   []byte
}

func newInbox(t *testing.T) *inbox {
	box := &inbox{requests: make(chan posted, 100)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := box.answer.Load()
		body, _ := io.ReadAll(r.Body)
		box.requests <- (posted{r.Header, body})
		if answer != nil {
			(*answer)(w, r)
		}
	}))
	t.Cleanup(server.Close)
	box.url = server.URL
	return box
}

// next waits for a request that is signed with a secret, and returns its body.
func (box *inbox) next(t *testing.T, shared secret.Value) string {
	t.Helper()
	bintest.Eventually(t, "a request", func() bool { return len(box.requests) > 0 })
	got := <-box.requests
	at := time.Unix(storetest.Must(strconv.ParseInt(got.header.Get("webhook-timestamp"), 10, 64)), 0)
	for _, want := range storetest.Must(wire.StandardHeaders(shared, got.header.Get("webhook-id"), at, got.body)) {
		if got.header.Get(want.Name) != want.Value {
			t.Errorf("%s is %q, want %q", want.Name, got.header.Get(want.Name), want.Value)
		}
	}
	return string(got.body)
}

func TestRestoredStoreSendsWhatWasWaitingFromEitherDatabase(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *storetest.Fixture) {
		s.Freeze() // so no lease ends by itself
		old, stop, err := s.Open().Start(t.Context(), onLoopback(true))
		check(t, err)
		box := newInbox(t)
		_, shared, err := old.Webhooks.CreateEndpoint(t.Context(), acl.Operator, "void", endpoint.Spec{
			URL: &box.url, Format: new(endpoint.Standard), Environment: new(endpoint.Development),
		}, secret.Value{})
		check(t, err)
		attempted := func(webhooks *webhook.Webhooks, eventID string, n int) (d queue.Delivery) {
			bintest.Eventually(t, "an attempt at "+eventID, func() bool {
				d = storetest.Must(webhooks.Deliveries(t.Context(), acl.Operator, "void", queue.Filter{EventID: eventID}, db.Page{})).Items[0]
				return len(d.Attempts) == n
			})
			return d
		}
		send := func(id string, answer http.HandlerFunc) {
			box.answer.Store(&answer)
			publish(t, old.Webhooks, `{"id":"`+id+`","type":"a","document":{"snapshotBytes":"AP8="}}`)
			box.next(t, shared)
		}
		send("done", func(http.ResponseWriter, *http.Request) {})
		attempted(old.Webhooks, "done", 1)
		send("retrying", http.NotFound)
		retryAt := attempted(old.Webhooks, "retrying", 1).NextAttemptAt
		held := make(chan struct{})
		send("flying", func(http.ResponseWriter, *http.Request) { <-held })
		saved := backupOf(t, s.Instance)
		close(held)
		stop()
		box.answer.Store(nil)
		if strings.Contains(saved, string(shared.Reveal())) || strings.Contains(saved, base64.StdEncoding.EncodeToString(shared.Reveal())) {
			t.Error("the backup shows the endpoint's secret")
		}

		var restored []*webhook.Webhooks
		for _, url := range []string{"", pgtest.URL(t)} {
			c := emptyLike(t, s)
			c.DatabaseURL = url
			if damage := storetest.Must(instance.Restore(t.Context(), c, strings.NewReader(saved), acceptLoss)).Damage; len(damage) > 0 {
				t.Fatal(damage)
			}
			backend, stop, err := opened(t, c).Start(t.Context(), onLoopback(true))
			check(t, err)
			defer stop()
			restored = append(restored, backend.Webhooks)
			if body := box.next(t, shared); !strings.Contains(body, `"id":"flying"`) || !strings.Contains(body, `"AP8="`) {
				t.Errorf("sent %s", body)
			}
			attempted(backend.Webhooks, "flying", 1)
			if d := attempted(backend.Webhooks, "retrying", 1); !d.NextAttemptAt.Equal(retryAt) {
				t.Errorf("the retry moved from %s to %s", retryAt, d.NextAttemptAt)
			}
		}
		s.Advance(33 * time.Second)
		for _, webhooks := range restored {
			if d := attempted(webhooks, "retrying", 2); d.Status != queue.Delivered {
				t.Errorf("%+v", d)
			}
		}
		if len(box.requests) != len(restored) {
			t.Errorf("%d requests for %d retries", len(box.requests), len(restored))
		}
	})
}
