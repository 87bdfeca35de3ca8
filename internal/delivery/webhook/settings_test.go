package webhook_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/store"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

func specOf(text string) (spec endpoint.Spec) {
	Must(0, json.Unmarshal([]byte(text), &spec))
	return spec
}

func wantInJSON(t *testing.T, value any, parts ...string) {
	t.Helper()
	text := string(Must(json.Marshal(value)))
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %s in %s", part, text)
		}
	}
}

func TestEndpointSaysWhyItIsHeldAndWhatIsLeftBehind(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		s.Freeze()
		r := start(t, s)
		down, busy := r.receiver(503, inHub("down", "")), r.receiver(0, ownedBy("busy"))
		for range 3 {
			r.attempted(r.only(r.publish(`{"type":"a","tenantId":"down"}`)), 1)
		}
		wantInJSON(t, r.endpoint(down), `"held":true`, `"cause":"receiver_down","until":"`, `"failed":3`, `"waiting":0`)

		busy.answer(func(w http.ResponseWriter, _ request) {
			w.Header().Set("Retry-After", "120")
			w.WriteHeader(http.StatusTooManyRequests)
		})
		r.attempted(r.only(r.publish(`{"type":"a","tenantId":"busy"}`)), 1)
		wantInJSON(t, r.endpoint(busy), `"cause":"asked_for_rest","until":"`, `"failed":0`, `"waiting":1`)

		Must(0, s.Store.Change(t.Context(), acl.Operator, func(c *store.Change) error { return store.Suspend(c, "restore") }))
		wantInJSON(t, r.endpoint(busy), `"hold":{"cause":"store_suspended"}`)
	})
}

func TestSecretThatHasYetToTakeOverIsNotReplacedUnasked(t *testing.T) {
	t.Parallel()
	r := start(t, New(t, instance.Config{DataDir: t.TempDir()}), storeOnly)
	rec := r.receiver(200, noRetries)
	rotate := func(at time.Time) (endpoint.Endpoint, error) {
		e, _, err := r.RotateSecret(t.Context(), acl.Operator, "void", rec.ID, secret.Value{}, at, false)
		return e, err
	}
	Must(rotate(time.Time{}))
	_, err := rotate(time.Time{})
	Refused(t, err, acl.Conflict, "replace")
	if e, _, err := r.RotateSecret(t.Context(), acl.Operator, "void", rec.ID, secret.Value{}, time.Time{}, true); err != nil || e.Warning == "" {
		t.Errorf("replacing it gave %v and the warning %q", err, e.Warning)
	}
	if e := Must(rotate(time.Unix(1, 0))); !strings.Contains(e.Warning, "never") {
		t.Errorf("after a leak, the warning is %q", e.Warning)
	}
	Must(rotate(time.Time{}))
}

func TestOneHeaderIsChangedAndTheOthersStay(t *testing.T) {
	t.Parallel()
	r := start(t, New(t, instance.Config{DataDir: t.TempDir()}))
	rec := r.receiver(200, specOf(`{"headers":{"X-Kept":"kept","X-Changed":"old","X-Gone":"gone"}}`))
	update := func(text string) (endpoint.Endpoint, error) {
		return r.UpdateEndpoint(t.Context(), acl.Operator, "void", rec.ID, specOf(text))
	}
	Must(update(`{"headerChanges":{"x-changed":"new","x-gone":null,"X-Added":"added"}}`))
	for cause, text := range map[string]string{
		"controls": `{"headerChanges":{"Host":"a"}}`,
		"one line": `{"headerChanges":{"X-Kept":""}}`,
		"twice":    `{"headerChanges":{"X-Kept":"a","x-kept":null}}`,
		"not both": `{"headerChanges":{"X-Kept":"a"},"headers":{}}`,
	} {
		_, err := update(text)
		Refused(t, err, acl.InvalidRequest, cause)
	}
	r.attempted(r.only(r.publish(plain)), 1)
	for name, want := range map[string]string{"X-Kept": "kept", "X-Changed": "new", "X-Gone": "", "X-Added": "added"} {
		if got := rec.got()[0].header.Get(name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	// The other values must not follow the endpoint to another host.
	moved := Must(update(`{"url":"https://elsewhere.example/","headerChanges":{"X-Added":"again"}}`))
	wantInJSON(t, moved, `"headerNames":["X-Added"]`, "were removed")
}

func TestAttemptKeepsItsSignatureHeadersAndNoSecret(t *testing.T) {
	t.Parallel()
	r := start(t, New(t, instance.Config{DataDir: t.TempDir()}))
	for format, name := range map[string]string{"void": "X-Void-Signature", "quorvyn": "X-Quorvyn-Signature", "standard": "Webhook-Signature"} {
		rec := r.receiver(200, specOf(`{"tenantId":"acme","format":"`+format+`","headers":{"Authorization":"Bearer plover"}}`))
		d := r.attempted(r.only(Must(r.SendTest(t.Context(), acl.Operator, "void", rec.ID))), 1)
		signature := rec.got()[0].header.Get(name)
		wantInJSON(t, d, `"`+name+`":"`+signature+`"`)
		if shown := string(Must(json.Marshal(d))); strings.Contains(shown, "plover") || strings.Contains(shown, string(rec.secret.Reveal())) {
			t.Errorf("a secret is in %s", shown)
		}
		if shown := string(Must(json.Marshal(Must(r.Delivery(t.Context(), acme, "void", d.ID))))); strings.Contains(shown, signature) {
			t.Errorf("a caller who may not read the body is shown %s", shown)
		}
	}
	r.await(3, queue.Delivered)
}
