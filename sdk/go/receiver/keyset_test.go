package receiver_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

// site is a key list server and a key set that follows it on a fake clock.
type site struct {
	clock
	t                 *testing.T
	keys              *receiver.KeySet
	handler           atomic.Pointer[http.HandlerFunc]
	fetches, uncached atomic.Int64
}

func newSite(t *testing.T, options receiver.KeySetOptions, keys ...key) *site {
	s := &site{t: t}
	s.publish(keys...)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.fetches.Add(1)
		if r.Header.Get("Cache-Control") == "no-cache" {
			s.uncached.Add(1)
		}
		(*s.handler.Load())(w, r)
	}))
	t.Cleanup(server.Close)
	options.Now = s.now
	s.keys = must(receiver.NewKeySet(server.URL, options))
	return s
}

func (s *site) handle(h http.HandlerFunc) { s.handler.Store(&h) }

func (s *site) publish(keys ...key) {
	s.handle(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(listOf(keys...)) })
}

func (s *site) verify(ctx context.Context, k key) error {
	return receiver.VerifySnapshot(ctx, s.keys, []byte("x"), k.sign("x"))
}

// expect verifies a snapshot by k, then checks the result and the number of fetches so far.
func (s *site) expect(k key, code receiver.Code, fetches int64) {
	s.t.Helper()
	wantCode(s.t, s.verify(s.t.Context(), k), code)
	if got := s.fetches.Load(); got != fetches {
		s.t.Errorf("%d fetches so far, want %d", got, fetches)
	}
}

func TestListIsKeptAsLongAsItsHeadersAllow(t *testing.T) {
	k := newKey("a")
	for _, c := range []struct {
		cacheControl, age string
		want              time.Duration
	}{
		{"", "", time.Hour},
		{"public, s-maxage=60, max-age=600", "", 10 * time.Minute},
		{"Max-Age=600", "540", time.Minute},
		{"max-age=0", "", time.Second},
		{"max-age=10", "99", time.Second},
		{"max-age=99999999999999999999", "", 24 * time.Hour},
	} {
		s := newSite(t, receiver.KeySetOptions{})
		s.handle(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Cache-Control", c.cacheControl)
			w.Header().Set("Age", c.age)
			_, _ = w.Write(listOf(k))
		})
		s.expect(k, "", 1)
		s.advance(c.want - 1)
		s.expect(k, "", 1)
		s.advance(1)
		s.expect(k, "", 2)
	}
}

func TestUnannouncedKeyAndExtendedWindowAreFetchedPastCaches(t *testing.T) {
	a, b := newKey("a"), newKey("b")
	b.ValidUntil = start.Add(-time.Minute)
	s := newSite(t, receiver.KeySetOptions{}, a)
	s.expect(a, "", 1)
	s.publish(a, b)
	s.expect(b, "", 2)

	b.ValidUntil = start.Add(time.Hour)
	s.publish(a, b)
	_, err := newVerifier(t, quorvynConfig(s.keys)).VerifyWebhook(t.Context(), b.quorvyn(start, "{}"), []byte("{}"))
	wantCode(t, err, "")
	if got := s.uncached.Load(); got != 2 {
		t.Errorf("%d fetches asked for no-cache, want 2", got)
	}
}

func TestUnknownIDsCauseAHandfulOfFetches(t *testing.T) {
	a, b := newKey("a"), newKey("b")
	s := newSite(t, receiver.KeySetOptions{}, a)
	signature := a.sign("x")
	for i := range 10_000 {
		signature.KeyID = fmt.Sprint(i)
		wantCode(t, receiver.VerifySnapshot(t.Context(), s.keys, []byte("x"), signature), receiver.CodeUnknownKey)
	}
	s.expect(a, "", 4)

	s.publish(a, b)
	s.advance(9 * time.Second)
	s.expect(b, receiver.CodeUnknownKey, 4)
	s.advance(time.Second)
	s.expect(b, "", 5)
	s.expect(newKey("c"), receiver.CodeUnknownKey, 5)
}

func TestWrongHMACCausesNoFetch(t *testing.T) {
	k := newKey("a")
	s := newSite(t, receiver.KeySetOptions{}, k)
	_, err := newVerifier(t, receiver.Config{Secrets: []string{"other"}, Keys: s.keys, Format: receiver.FormatQuorvyn}).VerifyWebhook(t.Context(), k.quorvyn(start, "{}"), []byte("{}"))
	if codeOf(err) != receiver.CodeBadSignature || s.fetches.Load() != 0 {
		t.Errorf("got %v after %d fetches", err, s.fetches.Load())
	}
}

func TestRevokedKeyStaysRevoked(t *testing.T) {
	k := newKey("a")
	s := newSite(t, receiver.KeySetOptions{}, k)
	s.expect(k, "", 1)
	revoked := k
	revoked.RevokedAt = start
	s.publish(revoked)
	s.advance(time.Hour)
	s.expect(k, receiver.CodeRevokedKey, 2)
	s.publish(k)
	s.advance(time.Hour)
	s.expect(k, receiver.CodeRevokedKey, 3)
}

func TestOldListServesThroughABoundedOutage(t *testing.T) {
	k := newKey("a")
	reply := func(body []byte) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(body) }
	}
	for name, fault := range map[string]http.HandlerFunc{
		"error":     func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		"redirect":  func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/moved", http.StatusFound) },
		"HTML":      reply([]byte("<html>")),
		"no keys":   reply([]byte(`{"Keys":[]}`)),
		"too large": reply(append(listOf(k), bytes.Repeat([]byte(" "), 4<<20)...)),
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, receiver.KeySetOptions{})
			s.handle(fault)
			s.expect(k, receiver.CodeKeysUnavailable, 1)
			s.publish(k)
			s.expect(k, receiver.CodeKeysUnavailable, 1)
			s.advance(time.Second)
			s.expect(k, "", 2)

			s.handle(fault)
			s.advance(25*time.Hour - 10*time.Second)
			s.expect(k, "", 3)
			s.advance(9 * time.Second)
			s.expect(k, "", 3)
			s.advance(time.Second)
			s.expect(k, receiver.CodeKeysUnavailable, 4)
			s.publish(k)
			s.advance(10 * time.Second)
			s.expect(k, "", 5)
		})
	}
}

func TestCallersShareAFetchThatOutlivesItsFirstCaller(t *testing.T) {
	k := newKey("a")
	s := newSite(t, receiver.KeySetOptions{Timeout: time.Minute})
	ctx, giveUp := context.WithCancel(t.Context())
	release := make(chan struct{})
	s.handle(func(w http.ResponseWriter, _ *http.Request) {
		giveUp()
		<-release
		_, _ = w.Write(listOf(k))
	})
	if err := s.verify(ctx, k); codeOf(err) != receiver.CodeKeysUnavailable || !errors.Is(err, context.Canceled) {
		t.Errorf("the caller that gave up got %v", err)
	}
	var callers sync.WaitGroup
	for range 50 {
		callers.Go(func() { wantCode(t, s.verify(t.Context(), k), "") })
	}
	close(release)
	callers.Wait()
	s.expect(k, "", 1)
}

func TestHangingServerTimesOut(t *testing.T) {
	s := newSite(t, receiver.KeySetOptions{Timeout: 50 * time.Millisecond})
	s.handle(func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	wantCode(t, s.verify(t.Context(), newKey("a")), receiver.CodeKeysUnavailable)
}

func TestUnusableEntriesAreSkipped(t *testing.T) {
	a, b := newKey("a"), newKey("b")
	list := bytes.Replace(listOf(a, b), []byte(`"keyId":"b","algorithm":"ed25519"`), []byte(`"keyId":"b","algorithm":"ml-dsa"`), 1)
	keys := must(receiver.ParseKeyList(bytes.Replace(list, []byte(`"keys":[`), []byte(`"keys":[7,null,{"keyId":"c","algorithm":[]},`), 1)))
	wantCode(t, receiver.VerifySnapshot(t.Context(), keys, []byte("x"), a.sign("x")), "")
	wantCode(t, receiver.VerifySnapshot(t.Context(), keys, []byte("x"), b.sign("x")), receiver.CodeUnknownKey)
}

// NewKeySet connects to nothing, so these hosts are only parsed.
func TestPlainHTTPNeedsLoopbackOrConsent(t *testing.T) {
	for url, want := range map[string]receiver.Code{
		"https://keys.example/api/keys\n": "",
		"http://localhost:8080/api/keys":  "",
		"http://[::1]/api/keys":           "",
		"http://keys.example/api/keys":    "invalid_key",
		"http://127.0.0.1.example/":       "invalid_key",
		"keys.example/api/keys":           "invalid_key",
	} {
		_, err := receiver.NewKeySet(url, receiver.KeySetOptions{})
		wantCode(t, err, want)
	}
	_, err := receiver.NewKeySet("http://keys.example/api/keys", receiver.KeySetOptions{AllowHTTP: true})
	wantCode(t, err, "")
}
