package receiver_test

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

const secret = "example-secret"

var start = time.Unix(1781517600, 0)

type clock struct{ passed atomic.Int64 }

func (c *clock) now() time.Time          { return start.Add(time.Duration(c.passed.Load())) }
func (c *clock) advance(d time.Duration) { c.passed.Add(int64(d)) }

// key signs with the service's own code, so these tests also hold the two sides together.
type key struct {
	wire.Key
	private ed25519.PrivateKey
}

func newKey(id string) key {
	seed := sha256.Sum256([]byte(id))
	private := ed25519.NewKeyFromSeed(seed[:])
	return key{wire.Key{
		ID: id, Public: private.Public().(ed25519.PublicKey),
		ValidFrom: start.Add(-time.Hour), ValidUntil: start.AddDate(1, 0, 0),
	}, private}
}

func listOf(keys ...key) []byte {
	var public []wire.Key
	for _, k := range keys {
		public = append(public, k.Key)
	}
	return wire.NewKeyList("", public).JSON()
}

func (k key) sign(snapshot string) receiver.Signature {
	return receiver.Signature(wire.SignSnapshot(k.ID, k.private, wire.SnapshotOf([]byte(snapshot))))
}

// members returns a document's two snapshot members.
func (k key) members(snapshot string) string {
	return fmt.Sprintf(`"snapshotBytes":%q,"snapshotSignature":{"alg":"ed25519","keyId":%q,"sig":%q}`,
		base64.StdEncoding.EncodeToString([]byte(snapshot)), k.ID, k.sign(snapshot).Sig)
}

func (k key) quorvyn(at time.Time, body string) http.Header {
	header := http.Header{"X-Quorvyn-Signature": {"v1=" + hmacOf(at, body)}}
	for _, h := range wire.SignWebhook(k.ID, k.private, at, []byte(body)) {
		header.Set(h.Name, h.Value)
	}
	return header
}

func void(at time.Time, body string) http.Header {
	return http.Header{"X-Void-Timestamp": {strconv.FormatInt(at.Unix(), 10)}, "X-Void-Signature": {"sha256=" + hmacOf(at, body)}}
}

func hmacOf(at time.Time, body string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	fmt.Fprintf(mac, "%d.%s", at.Unix(), body)
	return fmt.Sprintf("%x", mac.Sum(nil))
}

func quorvynConfig(keys receiver.Keys) receiver.Config {
	return receiver.Config{Secrets: []string{secret}, Keys: keys, Format: receiver.FormatQuorvyn}
}

func newVerifier(t testing.TB, config receiver.Config) *receiver.Verifier {
	t.Helper()
	if config.Now == nil {
		config.Now = new(clock).now
	}
	v, err := receiver.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// codeOf is empty for success.
func codeOf(err error) receiver.Code {
	if failed, ok := errors.AsType[*receiver.Error](err); ok {
		return failed.Code
	}
	if err != nil {
		return "not a receiver.Error"
	}
	return ""
}

func wantCode(t testing.TB, err error, want receiver.Code) {
	t.Helper()
	if codeOf(err) != want {
		t.Errorf("got %v, want the code %q", err, want)
	}
}
