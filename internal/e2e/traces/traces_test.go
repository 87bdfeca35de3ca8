package traces

import (
	"encoding/base64"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	otlp "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
)

func TestATraceLeadsFromAPublishToEachAttemptAndHoldsNoContent(t *testing.T) {
	t.Parallel()
	const private = "PRIVATE"
	spans := collect(t)
	var attempts atomic.Int64
	receiver := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); r.Header.Get("traceparent") != "" || strings.Contains(string(body), traceID) {
			t.Errorf("the receiver learns of the trace: %v %s", r.Header, body)
		}
		if attempts.Add(1) == 1 {
			http.Error(w, private, http.StatusInternalServerError)
		}
	})
	site := bintest.New(t, sendingTo(spans.url)...).With("VOIDKEYS_DEV_NETWORKS=127.0.0.0/8", "VOIDKEYS_RETRY_SCHEDULE=1s")
	publisher := site.Serve("--deliver=false")
	c := publisher.Client(site.AdminToken())
	c.Post(void+"/endpoints", map[string]any{
		"url": receiver + "/" + private + "?key=" + private, "environment": "development", "headers": map[string]string{"X-Key": private},
	}).Want(http.StatusCreated)
	snapshot := base64.StdEncoding.EncodeToString([]byte(private))
	event := `{"id":"PRIVATE","type":"PRIVATE","document":{"title":"PRIVATE","snapshotBytes":"` + snapshot + `"}}`
	reply := send(t, c, "POST", void+"/events", event, http.StatusAccepted, "traceparent", traceparent, "tracestate", "a="+private, "X-Request-Id", private)
	c.Get(void + "/events/" + private + "?" + private)
	publisher.Stop()

	sender := site.Serve()
	sender.Await("two attempts", func() bool { return len(spans.named("deliver")) == 2 })
	sender.Stop()
	published, tried := spans.named("POST /api/projects/{project}/events"), spans.named("deliver")
	if len(published) != 1 || parentOf(published[0]) != traceparent || nameOf(published[0]) != reply.Get("traceparent") {
		t.Fatalf("the reply has %s, and the spans are %v", reply.Get("traceparent"), published)
	}
	for i, status := range []otlp.Status_StatusCode{otlp.Status_STATUS_CODE_ERROR, otlp.Status_STATUS_CODE_UNSET} {
		if parentOf(tried[i]) != nameOf(published[0]) || tried[i].Status.GetCode() != status {
			t.Errorf("attempt %d is %v", i+1, tried[i])
		}
	}
	if lines := sender.Logs("attempt failed"); len(lines) != 1 || lines[0]["traceparent"] != nameOf(tried[0]) {
		t.Errorf("the log has %v", lines)
	}
	for _, text := range []string{private, snapshot, c.Token, strings.TrimPrefix(receiver, "http://")} {
		if spans.holds(text) {
			t.Errorf("a span holds %s", text)
		}
	}
}

func TestCallersWithoutATokenCauseFewSpans(t *testing.T) {
	t.Parallel()
	spans := collect(t)
	site := bintest.New(t, sendingTo(spans.url)...)
	server := site.Serve()
	stranger, began := server.Client("wrong"), time.Now()
	for range 200 {
		send(t, stranger, "GET", "/api/tokens", "", http.StatusUnauthorized, "traceparent", traceparent)
	}
	server.Client(site.AdminToken()).Sign([]byte("a draft"))
	server.Stop()
	allowed := 10 + 10*time.Since(began).Seconds()
	if made := len(spans.named("GET /api/tokens")); made == 0 || float64(made) > allowed {
		t.Errorf("strangers caused %d spans, of %.0f allowed", made, allowed)
	}
	if probes, signed := spans.named("GET /readyz"), spans.named("POST /api/sign"); len(probes) != 0 || len(signed) != 1 {
		t.Errorf("probes have the spans %v, and the signature %v", probes, signed)
	}
}

func TestAStalledCollectorHoldsUpNeitherARevocationNorAStop(t *testing.T) {
	t.Parallel()
	var stalled atomic.Bool
	var stall sync.WaitGroup
	stall.Add(1)
	defer stall.Done()
	url := serve(t, func(http.ResponseWriter, *http.Request) {
		stalled.Store(true)
		stall.Wait()
	})
	site := bintest.New(t, sendingTo(url)...).With("OTEL_BSP_MAX_QUEUE_SIZE=2", "OTEL_BSP_EXPORT_TIMEOUT=3600000", "OTEL_EXPORTER_OTLP_TIMEOUT=3600000")
	server := site.Serve()
	c := server.Client(site.AdminToken())
	key := c.Sign([]byte("a draft")).KeyID
	server.Await("the stall", stalled.Load)
	for range 10 { // which overfills the queue
		c.Sign([]byte("a draft"))
	}
	c.Post(void+"/keys/"+key+"/revoke", `{"reason":"stolen"}`).Want(http.StatusOK)
	server.Stop()
}

func TestACollectorsRefusalIsLoggedWithoutItsKey(t *testing.T) {
	t.Parallel()
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, r.Header.Get("X-Key"), http.StatusUnauthorized)
	})
	site := bintest.New(t, sendingTo(url)...).With("OTEL_EXPORTER_OTLP_HEADERS=x-key=PRIVATE", "OTEL_EXPORTER_OTLP_PROTOCOL=http/json")
	server := site.Serve()
	server.Client(site.AdminToken()).Sign([]byte("a draft"))
	server.Await("the warning", func() bool { return len(server.Logs("cannot send traces")) > 0 })
	if log := server.Output(); strings.Contains(log, "PRIVATE") || !strings.Contains(log, "401 Unauthorized") {
		t.Errorf("the log is %s", log)
	}
}

func TestNothingIsSentOnceAVariableSaysSo(t *testing.T) {
	t.Parallel()
	spans := collect(t)
	site := bintest.New(t, sendingTo(spans.url)...)
	for _, off := range []string{"OTEL_SDK_DISABLED=true", "OTEL_TRACES_EXPORTER=none", "OTEL_TRACES_SAMPLER=always_off"} {
		server := site.With(off).Serve()
		server.Client(site.AdminToken()).Sign([]byte("a draft"))
		server.Stop()
		if spans.holds("voidkeys") {
			t.Fatalf("spans were sent with %s", off)
		}
	}
}

func TestAWrongVariableStopsTheStartAndIsNamed(t *testing.T) {
	t.Parallel()
	site := bintest.New(t, sendingTo(collect(t).url)...)
	for variable, phrase := range map[string]string{
		"OTEL_EXPORTER_OTLP_PROTOCOL=grpc":                                "set it to http/protobuf or http/json",
		"OTEL_TRACES_EXPORTER=zipkin":                                     "set it to otlp or none",
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=127.0.0.1:1":                  "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT must be",
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=http://a:PRIVATE@127.0.0.1:1": "credentials go in",
		"OTEL_EXPORTER_OTLP_HEADERS=Bearer PRIVATE":                       "OTEL_EXPORTER_OTLP_HEADERS",
		"OTEL_EXPORTER_OTLP_CERTIFICATE=missing.pem":                      "missing.pem",
		"OTEL_TRACES_SAMPLER=sometimes":                                   "unsupported sampler",
	} {
		server := site.With(variable).StartServe()
		server.Exits(1, phrase)
		if strings.Contains(server.Output(), "PRIVATE") {
			t.Errorf("the error holds a secret: %s", server.Output())
		}
	}
}
