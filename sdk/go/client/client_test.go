package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/sdk/go/client"
)

// serve returns a client of a handler, and the number of requests that the handler has had.
func serve(t *testing.T, options client.Options, handler http.HandlerFunc) (*client.Client, *atomic.Int64) {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	c, err := client.New(server.URL, options)
	if err != nil {
		t.Fatal(err)
	}
	return c, &requests
}

func TestOnlyFailuresThatMayPassAreRetried(t *testing.T) {
	t.Parallel()
	problem := func(code string) string { return fmt.Sprintf(`{"code":%q,"detail":"why"}`, code) }
	for _, c := range []struct {
		status           int
		body, retryAfter string
		code             string
		requests         int64
	}{
		{429, problem("rate_limited"), "", "rate_limited", 2},
		{503, problem("busy"), "3600", "busy", 1},
		{502, "<html>", "", client.CodeBadReply, 2},
		{400, problem("digest_mismatch"), "", "digest_mismatch", 2},
		{403, problem("missing_scope"), "", "missing_scope", 1},
		{500, problem("internal_error"), "", "internal_error", 1},
		{307, "", "", client.CodeBadReply, 1},
		{200, `{"alg":"ed25519","keyId":"k","sig":"AAAA"}`, "", client.CodeBadReply, 1},
	} {
		keys, requests := serve(t, client.Options{Token: "secret", Attempts: 2}, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.Header().Set("Retry-After", c.retryAfter)
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		})
		_, err := keys.Sign(context.Background(), []byte("a"))
		var failed *client.Error
		if !errors.As(err, &failed) || failed.Code != c.code || failed.Status != c.status || requests.Load() != c.requests {
			t.Errorf("%d %s: got %v after %d requests", c.status, c.body, err, requests.Load())
		}
		if shown := fmt.Sprintf("%+v %+v", keys, err); strings.Contains(shown, "secret") {
			t.Errorf("the token shows in %s", shown)
		}
	}
}

func TestRetryHasTheSameEventAndAFreshToken(t *testing.T) {
	t.Parallel()
	for event, want := range map[string]string{
		`{"type":"a", "n":12345678901234567890}`: `{"id":"ID","type":"a","n":12345678901234567890}`,
		`{"id":null,"type":"<a>"}`:               `{"id":"ID","type":"<a>"}`,
		`{"type":"a","id":"mine"}`:               `{"type":"a","id":"mine"}`,
	} {
		tokens, seen := 0, make(chan string, 2)
		options := client.Options{Attempts: 2, TokenFunc: func(context.Context) (string, error) {
			tokens++
			return fmt.Sprint(tokens), nil
		}}
		keys, _ := serve(t, options, func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			seen <- r.Header.Get("Authorization") + " " + strings.TrimSpace(string(body))
			panic(http.ErrAbortHandler)
		})
		published, err := keys.Publish(context.Background(), json.RawMessage(event))
		var failed *client.Error
		if !errors.As(err, &failed) || failed.Code != client.CodeUnreachable || published.ID == "" {
			t.Fatalf("%s: got %+v, %v", event, published, err)
		}
		for _, token := range []string{"Bearer 1 ", "Bearer 2 "} {
			if got := <-seen; got != token+strings.Replace(want, "ID", published.ID, 1) {
				t.Errorf("%s was sent as %s", event, got)
			}
		}
	}
}

func TestContextEndsTheWaitForARetry(t *testing.T) {
	t.Parallel()
	keys, _ := serve(t, client.Options{Token: "t"}, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "60")
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
	defer cancel()
	if _, err := keys.Sign(ctx, []byte("a")); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestPublishGivesOnlyAWellFormedSignature(t *testing.T) {
	publish := func(members string) (client.Published, error) {
		c, _ := serve(t, client.Options{Token: "t"}, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"id":"e","deliveries":1%s}`, members)
		})
		return c.Publish(context.Background(), map[string]string{"type": "a", "id": "e"})
	}
	const member = `,"snapshotSignature":{"alg":"ed25519","keyId":"a","sig":%q}`
	if got, err := publish(fmt.Sprintf(member, numbered(1).Sig)); err != nil || *got.SnapshotSignature != numbered(1) {
		t.Errorf("with a signature: %+v, %v", got, err)
	}
	if got, err := publish(""); err != nil || got.SnapshotSignature != nil {
		t.Errorf("with none: %+v, %v", got, err)
	}
	if got, err := publish(fmt.Sprintf(member, "cut")); err == nil {
		t.Errorf("with a malformed one: %+v", got)
	}
}
