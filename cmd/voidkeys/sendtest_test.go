package main

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/voidkeys/voidkeys/internal/delivery/sample"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

func TestReceiverSetUpAsSendTestSaysAcceptsEveryFormat(t *testing.T) {
	t.Parallel()
	site := bintest.New(t)
	site.Write("event.json", []byte(`{"type":"document.usable","document":{"id":"d1","snapshotBytes":"aGVsbG8="}}`))
	site.Write("other.secret", []byte("whsec_YW5vdGhlciBzZWNyZXQgdGhhdCBpcyBsb25n\n"))
	keys, err := receiver.ParseKeyList([]byte(site.Run("send-test").OK()))
	if err != nil {
		t.Fatal(err)
	}
	for _, format := range []string{"void", "quorvyn", "standard"} {
		verifier, err := receiver.New(receiver.Config{Secrets: []string{sample.PublicSecret}, Keys: keys, Format: receiver.Format(format)})
		if err != nil {
			t.Fatal(err)
		}
		server := httptest.NewServer(verifier.Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = w.Write(receiver.FromContext(r.Context()).Snapshot)
		})))
		t.Cleanup(server.Close)

		site.Run("send-test", server.URL, "--format", format).Exits(0, sample.PublicSecret, `"publicKey":"MCow`)
		if got := site.Run("send-test", server.URL, "--format", format, "--event", "event.json").OK(); got != "200 OK hello" {
			t.Errorf("%s: the receiver answered %q", format, got)
		}
		site.Run("send-test", server.URL, "--format", format, "--secret-file", "other.secret").Exits(1, "a failure")
	}
	site.Run("send-test", "127.0.0.1/webhook").Exits(2, "a scheme and a host")
}
