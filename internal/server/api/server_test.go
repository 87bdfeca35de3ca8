package api_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/server/api"
)

const (
	kib = 1 << 10
	mib = 1 << 20

	typeJSON  = "application/json"
	typeBytes = "application/octet-stream"

	// patience is how long a test waits for what should happen at once.
	patience = 30 * time.Second
)

// server is the API on loopback, over a real store.
type server struct {
	*httptest.Server
	*store
	api *api.API
}

// store is a started instance on SQLite.
type store struct {
	api.Backend
	admin string // the first token
	stop  func() // ends the background work
	log   logBuffer
	ahead atomic.Int64 // of the real clock
}

func start(t testing.TB) *server {
	return openStore(t, instance.Config{}).serve(t, api.DefaultLimits())
}

func openStore(t testing.TB, config instance.Config) *store {
	t.Helper()
	return openStoreThatSends(t, config, false)
}

// deliveryOptions has a resolver that knows no name, so only a loopback receiver can ever be reached.
func deliveryOptions(send bool) queue.Options {
	o := queue.DefaultOptions()
	o.Deliver, o.DevNetworks = send, []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
	o.Lookup = func(context.Context, string) ([]netip.Addr, error) { return nil, errors.New("no such host") }
	return o
}

func openStoreThatSends(t testing.TB, config instance.Config, send bool) *store {
	t.Helper()
	s := &store{}
	config.DataDir = filepath.Join(t.TempDir(), "data")
	if config.Log == nil {
		config.Log = slog.New(slog.NewJSONHandler(&s.log, nil))
	}
	if config.Now == nil {
		config.Now = func() time.Time { return time.Now().Add(time.Duration(s.ahead.Load())) }
	}
	made, err := instance.Init(t.Context(), config, instance.InitOptions{})
	check(t, err)
	s.admin = string(made.AdminToken.Reveal())
	s.advance(time.Minute) // a key's successor would have to wait out its first second
	in, err := instance.Open(t.Context(), config)
	check(t, err)
	t.Cleanup(func() { check(t, in.Close()) })
	s.Backend, s.stop, err = in.Start(t.Context(), instance.RunOptions{KMSRecheck: time.Hour, MaxStale: 1000 * 24 * time.Hour, Delivery: deliveryOptions(send)})
	check(t, err)
	t.Cleanup(s.stop)
	return s
}

func (s *store) advance(d time.Duration) { s.ahead.Add(int64(d)) }

// serve puts one more server in front of the store.
func (s *store) serve(t testing.TB, limits api.Limits) *server {
	t.Helper()
	check(t, limits.Validate())
	a := api.New(limits, s.Store.Log())
	a.Attach(s.Backend)
	return &server{Server: listen(t, a.Handler()), store: s, api: a}
}

func unstarted(t testing.TB, h http.Handler) *httptest.Server {
	ts := httptest.NewUnstartedServer(h)
	ts.Config = api.NewServer(h, slog.New(slog.DiscardHandler))
	t.Cleanup(ts.Close)
	return ts
}

func listen(t testing.TB, h http.Handler) *httptest.Server {
	ts := unstarted(t, h)
	ts.Start()
	return ts
}

func (s *store) newToken(t testing.TB, project string, scopes ...acl.Scope) (id, secret string) {
	t.Helper()
	made, value, err := s.Tokens.Create(t.Context(), acl.Operator, token.Spec{Name: "test", Scopes: scopes}, project)
	check(t, err)
	return made.ID, string(value.Reveal())
}

func (s *store) newProject(t testing.TB, name string) {
	t.Helper()
	_, err := s.Projects.Create(t.Context(), acl.Operator, project.Spec{Name: name})
	check(t, err)
}

func (s *store) activeKey(t testing.TB) string {
	t.Helper()
	p, err := s.View.Project(t.Context(), project.Default)
	check(t, err)
	key, _ := p.Ring.Active(s.View.Now())
	return key.ID
}

type logBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buf.Write(p)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buf.String()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func (s *server) awaitFreeMemory(t testing.TB, want int64) {
	t.Helper()
	for end := time.Now().Add(patience); s.api.FreeMemory() != want; time.Sleep(2 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("%d bytes of the budget are free, want %d", s.api.FreeMemory(), want)
		}
	}
}
