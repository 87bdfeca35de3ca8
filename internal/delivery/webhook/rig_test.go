package webhook_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/delivery/webhook"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/server/api"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

var limits = event.Limits{Depth: 64, Snapshot: 8 << 20}

// rig is a replica that may deliver to loopback, and resolves no name.
type rig struct {
	*Fixture
	*webhook.Webhooks
	replica api.Backend
	t       *testing.T
}

func start(t *testing.T, s *Fixture, tune ...func(*queue.Options)) *rig {
	replica := s.Run(runOptions(tune...))
	return &rig{Fixture: s, Webhooks: replica.Webhooks, replica: replica, t: t}
}

func runOptions(tune ...func(*queue.Options)) instance.RunOptions {
	opts := instance.DefaultRunOptions()
	opts.AutoRotate, opts.MaxStale = false, 1000*24*time.Hour // the clock jumps
	opts.Delivery.DevNetworks = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
	opts.Delivery.Lookup = func(context.Context, string) ([]netip.Addr, error) { return nil, errors.New("no such host") }
	for _, change := range tune {
		change(&opts.Delivery)
	}
	return opts
}

// receiver answers with its status, and keeps what it was sent.
type receiver struct {
	endpoint.Endpoint
	secret  secret.Value
	status  atomic.Int64                                       // 0 to hang up
	handler atomic.Pointer[func(http.ResponseWriter, request)] // in place of that

	mu       sync.Mutex
	requests []request
}

type request struct {
	header http.Header
	body   []byte
}

func (r *receiver) answer(handler func(http.ResponseWriter, request)) { r.handler.Store(&handler) }

func (r *receiver) got() []request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

// receiver adds an endpoint to the default project.
func (r *rig) receiver(status int64, spec endpoint.Spec) *receiver {
	rec := new(receiver)
	rec.status.Store(status)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		rec.mu.Lock()
		rec.requests = append(rec.requests, request{req.Header, body})
		rec.mu.Unlock()
		switch handler, status := rec.handler.Load(), int(rec.status.Load()); {
		case handler != nil:
			(*handler)(w, request{req.Header, body})
		case status == 0:
			panic(http.ErrAbortHandler)
		default:
			w.WriteHeader(status)
		}
	}))
	r.t.Cleanup(server.Close)
	spec.URL, spec.Environment = &server.URL, new(endpoint.Development)
	var err error
	if rec.Endpoint, rec.secret, err = r.CreateEndpoint(r.t.Context(), acl.Operator, "void", spec, secret.Value{}); err != nil {
		r.t.Fatal(err)
	}
	return rec
}

func (r *rig) publish(body string) queue.Receipt { return Must(r.tryPublish(body)) }

func (r *rig) tryPublish(body string) (queue.Receipt, error) {
	return r.Publish(r.t.Context(), acl.Operator, "void", Must(event.Parse([]byte(body), limits)))
}

func (r *rig) list(f queue.Filter) []queue.Delivery {
	return Must(r.Deliveries(r.t.Context(), acl.Operator, "void", f, db.Page{Limit: db.MaxLimit})).Items
}

// await waits until n deliveries have a status, and returns them.
func (r *rig) await(n int, status queue.Status) (found []queue.Delivery) {
	r.t.Helper()
	bintest.Eventually(r.t, "deliveries that are "+string(status), func() bool {
		found = r.list(queue.Filter{Status: status})
		return len(found) == n
	})
	return found
}

// attempted waits for a delivery's nth attempt to be recorded.
func (r *rig) attempted(id string, n int) (d queue.Delivery) {
	r.t.Helper()
	bintest.Eventually(r.t, "an attempt", func() bool {
		d = Must(r.Delivery(r.t.Context(), acl.Operator, "void", id))
		return len(d.Attempts) >= n
	})
	if len(d.Attempts) != n {
		r.t.Fatalf("%d attempts, want %d", len(d.Attempts), n)
	}
	return d
}

// only returns the id of an event's one delivery.
func (r *rig) only(receipt queue.Receipt) string {
	r.t.Helper()
	found := r.list(queue.Filter{EventID: receipt.ID})
	if len(found) != 1 {
		r.t.Fatalf("%+v has the deliveries %+v", receipt, found)
	}
	return found[0].ID
}

func (r *rig) endpoint(rec *receiver) endpoint.Endpoint {
	return Must(r.Endpoint(r.t.Context(), acl.Operator, "void", rec.ID))
}

// settle returns once the replica has had its chance to send whatever is due, by having it deliver
// to an endpoint of its own.
func (r *rig) settle() {
	r.t.Helper()
	rec := r.receiver(200, endpoint.Spec{TenantID: endpoint.Clearable{Set: true, Value: "probe"}})
	for range 2 {
		r.attempted(r.only(Must(r.SendTest(r.t.Context(), acl.Operator, "void", rec.ID))), 1)
	}
}

func (r *rig) records(action string) []store.Record {
	return Must(r.Store.ListAudit(r.t.Context(), acl.Operator, "void", store.AuditFilter{Action: action}, db.Page{})).Items
}

const plain = `{"type":"a.b"}`

var noRetries = endpoint.Spec{RetryLimit: new(int64(0))}
