package withdrawal_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

func (w *world) addEndpoint() {
	w.inbox = make(chan wire.Signature, 100)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if _, signature, err := receiver.ExtractSnapshot(body); err == nil {
			w.inbox <- wire.Signature(signature)
		}
	}))
	w.t.Cleanup(server.Close)
	spec := endpoint.Spec{URL: &server.URL, Environment: new(endpoint.Development)}
	_, _, err := w.replica.Webhooks.CreateEndpoint(w.t.Context(), acl.Operator, "void", spec, secret.Value{})
	Must(0, err)
}

// received waits until a delivery is done, and returns the signature that it carried.
func (w *world) received(deliveryID string) wire.Signature {
	bintest.Eventually(w.t, "a delivery", func() bool {
		d := Must(w.replica.Webhooks.Delivery(w.t.Context(), acl.Operator, "void", deliveryID))
		if wait := d.NextAttemptAt.Sub(w.Now()); wait > 0 && wait < time.Second { // the queue has put it off, and the clock stands still
			w.Advance(wait + time.Millisecond)
		}
		return d.Status == queue.Delivered
	})
	w.require(len(w.inbox) == 1, "the endpoint got %d snapshots", len(w.inbox))
	return <-w.inbox
}

func (w *world) publish() {
	ctx, caller, text, id := w.t.Context(), w.anyCaller(), pick(w, texts), fmt.Sprint("event-", len(w.story))
	Must(0, w.replica.Store.Sync(ctx))
	body := fmt.Appendf(nil, `{"id":%q,"type":"a","document":{"snapshotBytes":%q}}`, id, base64.StdEncoding.EncodeToString([]byte(text)))
	Must(w.replica.Webhooks.Publish(ctx, caller, "void", Must(event.Parse(body, event.Limits{Depth: 8, Snapshot: 100}))))
	d := Must(w.replica.Webhooks.Deliveries(ctx, acl.Operator, "void", queue.Filter{EventID: id}, db.Page{})).Items[0]
	w.model.sent = append(w.model.sent, sent{d.ID, caller.ID, len(w.model.signings)})
	w.record(w.received(d.ID), text, caller.ID)
}

// retry sends a delivery again. If its signature is void, that must wait until the operator has it signed anew.
func (w *world) retry() {
	if len(w.model.sent) == 0 {
		w.publish()
	}
	ctx, d := w.t.Context(), &w.model.sent[w.random.IntN(len(w.model.sent))]
	old := w.model.signings[d.signing]
	w.note("retry %d", d.signing)
	Must(0, w.replica.Store.Sync(ctx))
	blocked := Must(w.replica.Webhooks.Retry(ctx, acl.Operator, "void", d.id, false)).Blocked != ""
	w.require(blocked != w.model.stands(old.Sig), "the retry is blocked: %t", blocked)
	actor, copyOf := d.publisher, old.Sig
	if blocked {
		Must(w.replica.Webhooks.Retry(ctx, acl.Operator, "void", d.id, true))
		actor, copyOf = acl.Operator.ID, ""
	}
	if got := w.received(d.id); got != old.Signature {
		d.signing = len(w.model.signings)
		w.record(got, old.text, actor)
		w.model.signings[d.signing].copyOf = copyOf
	}
}
