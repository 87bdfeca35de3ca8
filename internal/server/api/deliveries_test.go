package api_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/server/api"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

const (
	eventsPath     = "/api/projects/void/events"
	deliveriesPath = "/api/projects/void/deliveries"
)

func newDelivery(t testing.TB, s *store) string {
	t.Helper()
	sent, err := s.Webhooks.SendTest(t.Context(), acl.Operator, "void", newEndpoint(t, s))
	check(t, err)
	list, err := s.Webhooks.Deliveries(t.Context(), acl.Operator, "void", queue.Filter{EventID: sent.ID}, db.Page{})
	check(t, err)
	return list.Items[0].ID
}

type delivery struct {
	ID, EventID, Status string
	Attempts            []struct {
		StatusCode int
		Excerpt    string
	}
}

func (s *server) deliveries(t testing.TB, query string) listOf[delivery] {
	t.Helper()
	return decode[listOf[delivery]](t, s.asAdmin(t, "GET", deliveriesPath+"?"+query, "").is(200).body)
}

func TestReceiptSaysWhatBecameOfAnEvent(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.createEndpoint(t, someURL+`,"tenantId":"acme","eventTypes":["document.*"]`)
	for _, step := range [][2]string{
		{`{"id":"1","type":"document.usable","tenantId":"acme"}`, `{"id":"1","deliveries":1}`},
		{`{ "id":"1", "type":"document.usable", "tenantId":"acme" }`, `{"id":"1","deliveries":0,"duplicate":true,"reason":`},
		{`{"id":"2","type":"document.usable"}`, `{"id":"2","deliveries":0,"reason":"no endpoint of project \"void\" is set up for no tenantId`},
		{`{"id":"3","type":"message.created","tenantId":"acme"}`, `"deliveries":0,"reason":"no endpoint for this tenant and hub has eventTypes`},
	} {
		if got := s.asAdmin(t, "POST", eventsPath, step[0]).is(202).body; !strings.Contains(got, step[1]) {
			t.Errorf("%s got %s, want %s", step[0], got, step[1])
		}
	}
	s.asAdmin(t, "POST", eventsPath, `{"id":"1","type":"document.draft","tenantId":"acme"}`).refuses(409, acl.EventConflict, "other content")
	equal(t, "the deliveries", len(s.deliveries(t, "").Items), 1)
}

func TestBadEventIsNamedAndMakesNoDelivery(t *testing.T) {
	t.Parallel()
	s := start(t)
	newEndpoint(t, s.store)
	_, publisher := s.newToken(t, "void", acl.Publish)
	for _, c := range []struct {
		event  string
		status int
		code   acl.Code
		cause  string
	}{
		{`{"data":{}}`, 400, acl.InvalidEvent, "no type"},
		{`{"type":"a b"}`, 400, acl.InvalidEvent, "letters, digits"},
		{`{"type":"a","id":7}`, 400, acl.InvalidEvent, "id must be a string"},
		{`{"type":"a","tenantID":"acme"}`, 400, acl.InvalidEvent, `"tenantId"`},
		{`{"type":"a","document":{"snapshotBytes":"?"}}`, 400, acl.InvalidBase64, "snapshotBytes"},
		{`{"type":"a","document":{"snapshotBytes":""}}`, 400, acl.EmptySnapshot, "send null"},
		{`{"type":"a","document":{"snapshotBytes":"aGVsbG8="}}`, 403, acl.MissingScope, `"sign"`},
		{`{"type":"a","data":` + strings.Repeat("[", 64) + strings.Repeat("]", 64) + `}`, 413, acl.TooLarge, "64 levels"},
	} {
		s.do(t, post(eventsPath, publisher, typeJSON, c.event)).refuses(c.status, c.code, c.cause)
	}
	equal(t, "the deliveries", len(s.deliveries(t, "").Items), 0)
}

func TestDeliveriesAreFilteredAndPaged(t *testing.T) {
	t.Parallel()
	s := start(t)
	acme, _ := s.createEndpoint(t, someURL+`,"tenantId":"acme"`)
	s.createEndpoint(t, someURL+`,"tenantId":"zenith"`)
	var since string
	for i, tenant := range []string{"acme", "zenith", "acme"} {
		since = s.View.Now().UTC().Add(time.Minute).Format(time.RFC3339)
		s.advance(2 * time.Minute)
		s.asAdmin(t, "POST", eventsPath, fmt.Sprintf(`{"id":"%d","type":"a","tenantId":%q}`, i, tenant)).is(202)
	}
	for query, want := range map[string]string{
		"": "210", "status=pending": "210", "status=failed": "", "endpointId=" + acme.ID: "20", "since=" + since: "2",
		"eventId=1": "1", "eventId=1&endpointId=" + acme.ID: "", "limit=2": "21", "limit=2&cursor=" + s.deliveries(t, "limit=2").Next: "0",
	} {
		var got strings.Builder
		for _, d := range s.deliveries(t, query).Items {
			got.WriteString(d.EventID)
		}
		equal(t, "?"+query, got.String(), want)
	}
	s.asAdmin(t, "GET", deliveriesPath+"?status=canceled", "").refuses(400, acl.InvalidRequest, "cancelled")
	s.asAdmin(t, "GET", endpointsPath+"?status=deleted", "").refuses(400, acl.InvalidRequest, "active or paused")
}

func TestFailedDeliveryCanBeRetriedAndReplayed(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1) < 3 {
			http.Error(w, "down", http.StatusBadGateway)
		}
	}))
	t.Cleanup(receiver.Close)
	s := openStoreThatSends(t, instance.Config{}, true).serve(t, api.DefaultLimits())
	_, path := s.createEndpoint(t, `"url":"`+receiver.URL+`","environment":"development","retryLimit":0`)
	await := func(status string) delivery {
		for end := time.Now().Add(patience); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
			if list := s.deliveries(t, "status="+status).Items; len(list) == 1 {
				return list[0]
			}
		}
		t.Fatalf("no delivery is %s: %v", status, s.deliveries(t, ""))
		return delivery{}
	}

	s.asAdmin(t, "POST", path+"/test", "").is(202)
	retried := s.asAdmin(t, "POST", deliveriesPath+"/"+await("failed").ID+"/retry", "").is(202)
	equal(t, "the status after a retry", decode[delivery](t, retried.body).Status, "pending")
	await("failed")

	paused := decode[endpointReply](t, s.asAdmin(t, "POST", path+"/pause", "").is(200).body)
	equal(t, "the paused endpoint", fmt.Sprint(paused.Status, paused.Health), "paused{0 2}")
	s.asAdmin(t, "POST", path+"/replay", `{}`).refuses(400, acl.InvalidRequest, "since is missing")
	equal(t, "a replay of the future", s.asAdmin(t, "POST", path+"/replay", `{"since":"9999-01-01T00:00:00Z"}`).body, `{"deliveries":0}`)
	equal(t, "a replay", s.asAdmin(t, "POST", path+"/replay", `{"since":"1960-01-01T00:00:00Z"}`).body, `{"deliveries":1}`)
	resumed := decode[endpointReply](t, s.asAdmin(t, "POST", path+"/resume", "").is(200).body)
	equal(t, "the resumed endpoint", fmt.Sprint(resumed.Status), "active")
	equal(t, "the attempts", fmt.Sprint(await("delivered").Attempts), "[{502 down\n} {502 down\n} {200 }]")
}

func TestCascadePausesATokensEndpointsAndCancelsItsDeliveries(t *testing.T) {
	t.Parallel()
	s := start(t)
	id, leaked := s.newToken(t, "void", acl.Admin)
	path := s.do(t, post(endpointsPath, leaked, typeJSON, "{"+someURL+"}")).is(201).header.Get("Location")
	s.do(t, post(eventsPath, leaked, typeJSON, `{"type":"a"}`)).is(202)
	type creation struct {
		Kind    string
		Stopped bool
	}
	for _, step := range [][2]string{
		{"", "[{endpoint false} {deliveries false}] active pending"},
		{"?cascade=true", "[{endpoint true} {deliveries true}] paused cancelled"},
	} {
		created := decode[struct{ Created []creation }](t, s.asAdmin(t, "DELETE", "/api/tokens/"+id+step[0], "").is(200).body).Created
		e := decode[endpointReply](t, s.asAdmin(t, "GET", path, "").body)
		equal(t, "revoking"+step[0], fmt.Sprintf("%v %s %s", created, e.Status, s.deliveries(t, "").Items[0].Status), step[1])
	}
}

func TestPublishedSnapshotIsSignedAndRecordedBeforeTheReply(t *testing.T) {
	t.Parallel()
	s := start(t)
	publish := func(event string) reply {
		return s.do(t, post("/api/projects/void/events", s.admin, typeJSON, event)).is(202)
	}
	const event = `{"id":"e1","type":"document.usable","document":{"snapshotBytes":"aGVsbG8="}}`
	signature := decode[queue.Receipt](t, publish(event).body).SnapshotSignature
	s.proves(t, s.do(t, get("/api/receipts/"+inPath(signature.Sig), "")).is(200).body, signature.Sig)
	equal(t, "the signature of a duplicate", decode[queue.Receipt](t, publish(event).body).SnapshotSignature, signature)
	equal(t, "the snapshot's signature", signature, signHello(t, s.store))
	if body := publish(`{"type":"message.created"}`).body; strings.Contains(body, "snapshotSignature") {
		t.Errorf("an event with no snapshot gets %s", body)
	}
}

func endpointForEvent(t testing.TB, s *store) string {
	return asJSON(t, map[string]string{"endpointId": newEndpoint(t, s)})
}

func newPublishedID(t testing.TB, s *store) string {
	t.Helper()
	ev, err := event.Parse([]byte(`{"type":"a.b"}`), event.Limits{Depth: 1})
	check(t, err)
	receipt, err := s.Webhooks.Publish(t.Context(), acl.Operator, "void", ev)
	check(t, err)
	return receipt.ID
}
