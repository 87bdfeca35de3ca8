package traces

import (
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

const (
	void        = "/api/projects/void"
	traceID     = "4bf92f3577b34da6a3ce929d0e0e4736"
	callerSpan  = "00f067aa0ba902b7"
	traceparent = "00-" + traceID + "-" + callerSpan + "-01"
)

// collector is an OTLP receiver.
type collector struct {
	url   string
	mu    sync.Mutex
	raw   strings.Builder
	spans []*otlp.Span
}

func serve(t *testing.T, handle http.HandlerFunc) (url string) {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL
}

func collect(t *testing.T) *collector {
	c := &collector{}
	c.url = serve(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var data otlp.TracesData // which has the form of an export request
		if err := proto.Unmarshal(body, &data); err != nil || r.URL.Path != "/v1/traces" {
			t.Errorf("%s got %q: %v", r.URL, body, err)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.raw.Write(body)
		for _, resource := range data.ResourceSpans {
			for _, scope := range resource.ScopeSpans {
				c.spans = append(c.spans, scope.Spans...)
			}
		}
	})
	return c
}

// sendingTo is the environment of a server that sends its spans promptly.
func sendingTo(url string) []string {
	return []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + url, "OTEL_BSP_SCHEDULE_DELAY=20"}
}

func (c *collector) named(name string) (found []*otlp.Span) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, span := range c.spans {
		if span.Name == name {
			found = append(found, span)
		}
	}
	return found
}

func (c *collector) holds(text string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return strings.Contains(c.raw.String(), text)
}

func sampled(trace, span []byte) string {
	return "00-" + hex.EncodeToString(trace) + "-" + hex.EncodeToString(span) + "-01"
}

func nameOf(s *otlp.Span) string   { return sampled(s.TraceId, s.SpanId) }
func parentOf(s *otlp.Span) string { return sampled(s.TraceId, s.ParentSpanId) }

// send makes a request with JSON and more headers, which are names and values in turn. It returns the reply's headers.
func send(t *testing.T, c *bintest.Client, method, path, body string, status int, headers ...string) http.Header {
	t.Helper()
	r := Must(http.NewRequest(method, c.URL+path, strings.NewReader(body)))
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Authorization", "Bearer "+c.Token)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	reply, err := c.Transport.RoundTrip(r)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	if text := Must(io.ReadAll(reply.Body)); reply.StatusCode != status {
		t.Fatalf("%s %s got %d, want %d: %s", method, path, reply.StatusCode, status, text)
	}
	return reply.Header
}
