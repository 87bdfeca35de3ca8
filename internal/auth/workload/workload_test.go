package workload_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/voidkeys/voidkeys/internal/auth/workload"
	"github.com/voidkeys/voidkeys/sdk/go/client"
)

func TestGitHubIsAskedAgainOnlyForWhatMayPass(t *testing.T) {
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	for name, c := range map[string]struct {
		first  http.HandlerFunc
		passes bool
	}{
		"503":               {status(http.StatusServiceUnavailable), true},
		"500":               {status(http.StatusInternalServerError), true},
		"429":               {status(http.StatusTooManyRequests), true},
		"a lost connection": {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, true},
		"half a reply":      {func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"value":"`) }, true},
		"403":               {status(http.StatusForbidden), false},
		"a redirect":        {status(http.StatusFound), false},
	} {
		t.Run(name, func(t *testing.T) {
			var asked atomic.Int64
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/runner" && asked.Add(1) == 1 {
					c.first(w, r)
					return
				}
				_, _ = io.WriteString(w, `{"value":"jwt","access_token":"access","expires_in":900}`)
			}))
			defer server.Close()
			t.Setenv("ACTIONS_ID_TOKEN_REQUEST_URL", server.URL+"/runner")
			t.Setenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "runner-secret")
			jwt := func(ctx context.Context) (string, error) { return workload.GitHub(ctx, "tok_1") }
			caller, err := client.New(server.URL, client.Options{TokenID: "tok_1", JWT: jwt})
			if err != nil {
				t.Fatal(err)
			}
			_, err = caller.Send(t.Context(), client.Request{Method: http.MethodPost, Path: "/api/tokens"})
			if (err == nil) != c.passes || (asked.Load() == 2) != c.passes {
				t.Errorf("%v after asking %d times", err, asked.Load())
			}
		})
	}
}
