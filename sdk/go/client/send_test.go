package client_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/voidkeys/voidkeys/sdk/go/client"
)

func TestSendRetriesAReadAndNeverAChange(t *testing.T) {
	t.Parallel()
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) < 3 {
			http.Error(w, `{"code":"busy","detail":"later"}`, http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprint(w, r.Method, " ", r.RequestURI, " ", r.Header.Get("Authorization"))
	}))
	defer server.Close()
	c, err := client.New(server.URL+"/keys/", client.Options{Token: "secret"})
	if err != nil {
		t.Fatal(err)
	}

	_, err = c.Send(context.Background(), client.Request{Method: "POST", Path: "/api/tokens", JSON: []byte("{}")})
	var failed *client.Error
	if !errors.As(err, &failed) || failed.Code != "busy" || requests.Load() != 1 {
		t.Fatalf("a change was sent %d times, and gave %v", requests.Load(), err)
	}
	reply, err := c.Send(context.Background(), client.Request{Method: "GET", Path: "/api/tokens", Query: url.Values{"limit": {"1"}}})
	if want := "GET /keys/api/tokens?limit=1 Bearer secret"; err != nil || string(reply) != want {
		t.Errorf("a read gave %q and %v, want %q", reply, err, want)
	}
}
