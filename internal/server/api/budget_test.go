package api_test

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/server/api"
)

const largeBody = 256 * kib

// smallLimits lets one token hold four large raw snapshots, with their connections, for as long as a test takes.
func smallLimits() api.Limits {
	limits := api.DefaultLimits()
	limits.Snapshot, limits.Batch, limits.Event, limits.BatchItems = largeBody, 2*largeBody, largeBody, 3
	limits.MemoryBudget, limits.BodyTimeout = 8*(largeBody+64*kib), time.Hour
	return limits
}

func TestNoTokenTakesAllMemoryAndSmallRequestsGetThrough(t *testing.T) {
	t.Parallel()
	s := openStore(t, instance.Config{}).serve(t, smallLimits())
	budget := smallLimits().MemoryBudget
	large := func(token string) request { return post("/api/sign", token, typeBytes, strings.Repeat("x", largeBody)) }
	var held []upload
	hold := func(token string) {
		for range 4 {
			held = append(held, s.begin(t, large(token), largeBody))
		}
	}
	_, first := s.newToken(t, "void", acl.Sign)
	_, second := s.newToken(t, "void", acl.Sign)

	hold(first)
	s.awaitFreeMemory(t, budget/2)
	s.do(t, large(first)).refuses(503, "busy", "memory").has("Retry-After", "1")
	s.do(t, large(second)).is(200)

	hold(second)
	s.awaitFreeMemory(t, 0)
	chunked := large(s.admin)
	chunked.chunked = true
	s.do(t, chunked).refuses(503, "busy", "memory")
	chunked.body = chunked.body[:64*kib]
	s.do(t, chunked).is(200)
	s.do(t, post("/api/sign", first, typeBytes, chunked.body)).is(200)
	s.do(t, post("/api/projects/void/keys/"+s.activeKey(t)+"/revoke", s.admin, typeJSON, `{"reason":"drill"}`)).is(200)
	s.do(t, get("/api/keys", "")).is(200)

	held[0].write(t, large(first).body).reply(t).is(200)
	for _, u := range held {
		check(t, u.Close())
	}
	s.awaitFreeMemory(t, budget)
	s.do(t, large(first)).is(200)
}

func TestLargestBodyFitsTheSmallestBudget(t *testing.T) {
	t.Parallel()
	limits := smallLimits()
	limits.MemoryBudget = 4 * limits.Batch
	check(t, limits.Validate())
	s := openStore(t, instance.Config{}).serve(t, limits)
	const batch = `{"snapshots":["eA=="]}`
	r := post("/api/projects/void/sign/batch", s.admin, typeJSON, batch+strings.Repeat(" ", int(limits.Batch)-len(batch)))
	for _, r.chunked = range []bool{false, true} {
		s.do(t, r).is(200)
		s.awaitFreeMemory(t, limits.MemoryBudget)
	}
}

func TestStalledLargeBodyGivesItsMemoryBack(t *testing.T) {
	t.Parallel()
	limits := smallLimits()
	limits.BodyTimeout = 200 * time.Millisecond
	s := openStore(t, instance.Config{}).serve(t, limits)
	r := post("/api/sign", s.admin, typeBytes, "")
	s.begin(t, r, largeBody).reply(t).refuses(408, "body_timeout", "too slowly")
	s.awaitFreeMemory(t, limits.MemoryBudget)

	t.Run("HTTP/2", func(t *testing.T) {
		h2 := &server{Server: unstarted(t, s.api.Handler())}
		h2.EnableHTTP2 = true
		h2.StartTLS()
		body, stalled := io.Pipe()
		defer stalled.Close()
		req := r.build(t, h2.URL)
		req.Body, req.GetBody, req.ContentLength = body, nil, largeBody
		h2.send(t, r, req).refuses(408, "body_timeout", "too slowly")
		s.awaitFreeMemory(t, limits.MemoryBudget)
	})
}

func TestLimitsThatCouldNeverServeARequestAreRefused(t *testing.T) {
	for cause, change := range map[string]func(*api.Limits){
		"snapshot size":                  func(l *api.Limits) { l.Snapshot = 0 },
		"event size":                     func(l *api.Limits) { l.Event = 2 << 30 },
		"items":                          func(l *api.Limits) { l.BatchItems = 0 },
		"depth":                          func(l *api.Limits) { l.EventDepth = 0 },
		"timeout":                        func(l *api.Limits) { l.BodyTimeout = 0 },
		"raise --memory-budget to 68MiB": func(l *api.Limits) { l.Batch = 17 * mib },
	} {
		limits := api.DefaultLimits()
		change(&limits)
		if err := limits.Validate(); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error with %q", err, cause)
		}
	}
}
