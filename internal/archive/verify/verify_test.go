package verify

import (
	"crypto/ed25519"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

func TestNothingPassesWhenNothingIsTrusted(t *testing.T) {
	if v, err := (Trust{}).Check(t.Context(), Claim{Snapshot: []byte("text")}); err == nil {
		t.Errorf("got %+v", v)
	}
}

func TestFetchedReceiptIsNotTakenForADamagedKeyList(t *testing.T) {
	private := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	revoked := wire.Key{
		ID: "k", Public: private.Public().(ed25519.PublicKey), ValidFrom: time.Unix(1, 0), ValidUntil: time.Unix(3, 0),
		RevokedAt: time.Unix(2, 0), Kept: &wire.Kept{Until: time.Unix(2, 0), Size: 1},
	}
	var receipts atomic.Int64
	mux := http.NewServeMux()
	mux.HandleFunc("/keys", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(wire.NewKeyList("", []wire.Key{revoked}).JSON())
	})
	mux.HandleFunc("/receipts/", func(w http.ResponseWriter, _ *http.Request) {
		receipts.Add(1)
		_, _ = io.WriteString(w, "c2sp.org/tlog-proof@v1\n")
	})
	server := httptest.NewServer(mux)
	defer server.Close()

	keys, err := PublishedKeys(server.URL + "/keys")
	if err != nil {
		t.Fatal(err)
	}
	snapshot := []byte("text")
	// As in a manifest, one line has its receipt fetched before another names a key that the list lacks.
	for _, keyID := range []string{"k", "unknown"} {
		signature := receiver.Signature(wire.SignSnapshot(keyID, private, wire.SnapshotOf(snapshot)))
		_, err = Trust{Keys: keys}.Check(t.Context(), Claim{Snapshot: snapshot, Signature: signature})
	}
	if receipts.Load() != 1 || !hasCode(err, receiver.CodeUnknownKey) || strings.Contains(err.Error(), "cannot be read") {
		t.Errorf("after %d receipts, an unknown key gives: %v", receipts.Load(), err)
	}
}
