package bintest

import (
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/voidkeys/voidkeys/internal/testenv"
)

// A Server is a running "voidkeys serve".
type Server struct {
	*Process
	URL string // of the main listener
}

// Serve starts a server on a free loopback port and waits until it is ready.
func (s *Site) Serve(args ...string) *Server {
	s.t.Helper()
	return s.StartServe(args...).Listening().Ready()
}

// StartServe starts a server on a free loopback port and does not wait.
func (s *Site) StartServe(args ...string) *Process {
	s.t.Helper()
	return s.Start(append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...)
}

// Listening waits until a server has its port. It may not be ready yet.
func (p *Process) Listening() *Server {
	p.t.Helper()
	return &Server{p, p.ListenerURL("main")}
}

// ListenerURL waits for the main, public or metrics listener.
func (p *Process) ListenerURL(listener string) (url string) {
	p.t.Helper()
	p.Await("the "+listener+" listener", func() bool {
		for _, record := range p.Logs("listening") {
			if record["listener"] == listener {
				url, _ = record["url"].(string)
			}
		}
		return url != ""
	})
	return url
}

// Await is Eventually, but gives up as soon as the process has ended.
func (p *Process) Await(what string, done func() bool) {
	p.t.Helper()
	Eventually(p.t, what, func() bool {
		running, ok := p.Running(), done()
		if !ok && !running {
			p.t.Fatalf("%s ended while the test waited for %s", p, what)
		}
		return ok
	})
}

// Logs returns the JSON log records so far whose message contains the phrase.
func (p *Process) Logs(phrase string) []map[string]any {
	var records []map[string]any
	for line := range strings.Lines(p.Stderr()) {
		var record map[string]any
		if json.Unmarshal([]byte(line), &record) != nil {
			continue
		}
		if msg, ok := record["msg"].(string); ok && strings.Contains(msg, phrase) {
			records = append(records, record)
		}
	}
	return records
}

// Ready waits until /readyz says so.
func (s *Server) Ready() *Server {
	s.t.Helper()
	client := s.Client("")
	s.Await("/readyz", func() bool {
		reply, err := client.Try(http.MethodGet, "/readyz", nil)
		return err == nil && reply.Status == http.StatusOK
	})
	return s
}

// Client returns a client of the main listener. An empty token is not sent.
func (s *Server) Client(token string) *Client { return NewClient(s.t, s.URL, token) }

// FreeAddress is testenv.FreeAddress, for a test.
func FreeAddress(t testing.TB) string {
	t.Helper()
	address, err := testenv.FreeAddress()
	if err != nil {
		t.Fatal(err)
	}
	return address
}
