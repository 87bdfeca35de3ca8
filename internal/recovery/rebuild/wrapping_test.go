package rebuild_test

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
	"github.com/voidkeys/voidkeys/internal/recovery/rebuild"
	"github.com/voidkeys/voidkeys/internal/testenv/kmstest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// useEchoingKMS stands in for the emulator, which has no multi-Region keys. Each blob is its plain text.
func useEchoingKMS(t *testing.T) {
	swap := strings.NewReplacer(`"Plaintext"`, `"CiphertextBlob"`, `"CiphertextBlob"`, `"Plaintext"`)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = swap.WriteString(w, string(Must(io.ReadAll(r.Body))))
	}))
	t.Cleanup(server.Close)
	for _, pair := range append((&kmstest.KMS{URL: server.URL}).Env(), "AWS_PROFILE=") {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
}

func TestRebuildAfterATheftRefusesEveryReplicaOfTheStolenWrappingKey(t *testing.T) {
	useEchoingKMS(t)
	const stolen = "arn:aws:kms:us-east-1:111122223333:key/mrk-1234abcd12ab34cd56ef1234567890ab"
	s := &service{New(t, instance.Config{DataDir: t.TempDir(), KMSKeys: []string{stolen}}), t, Must(mirror.Open(t.Context(), t.TempDir()))}
	Must(0, s.UpdateMirror(t.Context(), s.place))
	source := s.place.Source(t.Context())
	_, saved, err := source.Checkpoint()
	Must(0, err)
	opts := instance.RebuildOptions{
		Request: rebuild.Request{Mirror: s.place, Ledger: &ledger.Adoption{Source: source, Saved: &saved}},
		Ask:     func([]string) error { return nil },
	}
	for key, refused := range map[string]bool{
		stolen: true,
		strings.Replace(stolen, "us-east-1", "ap-south-1", 1): true,
		strings.Replace(stolen, "mrk-1234", "mrk-5678", 1):    false,
	} {
		c := instance.Config{DataDir: t.TempDir(), KMSKeys: []string{key}, Log: slog.New(slog.DiscardHandler), Now: s.Now, SimulatedClock: true}
		made, _, err := instance.Rebuild(t.Context(), c, opts)
		if made.Created == refused || refused && !strings.Contains(err.Error(), "had this wrapping key too") {
			t.Errorf("under %s, it made %+v: %v", key, made.Created, err)
		}
	}
}
