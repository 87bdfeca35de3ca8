package receiver_test

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

// BenchmarkDelivery reports as x-bare the library's time over that of the least a receiver could do.
// The two take turns on the same 1 KiB deliveries, so a busy machine slows both alike.
func BenchmarkDelivery(b *testing.B) {
	k := newKey("void-2026-05")
	keys := must(receiver.ParseKeyList(listOf(k)))
	for _, c := range []struct {
		name   string
		format receiver.Format
		keys   receiver.Keys
	}{
		{"HMAC", receiver.FormatVoid, nil},
		{"HMAC and snapshot", receiver.FormatVoid, keys},
		{"HMAC, Ed25519 and snapshot", receiver.FormatQuorvyn, keys},
	} {
		b.Run(c.name, func(b *testing.B) {
			var clock clock
			v := newVerifier(b, receiver.Config{Secrets: []string{secret}, Keys: c.keys, Format: c.format, Now: clock.now})
			members := k.members(strings.Repeat("s", 480))
			var library, bare time.Duration
			for i := 0; b.Loop(); i++ {
				clock.advance(10 * time.Millisecond)
				text := fmt.Sprintf(`%-1024s`, fmt.Sprintf(`{"id":"%026d","type":"document.usable","occurredAt":"2026-06-15T10:00:00.000Z",`+
					`"webhookId":"%036d","document":{"id":"doc_1","version":3,"status":"usable",%s}}`, i, 1, members))
				header, body := void(clock.now(), text), []byte(text)
				if c.format == receiver.FormatQuorvyn {
					header = k.quorvyn(clock.now(), text)
				}
				turns := [2]func(){
					func() { defer addTime(&library, time.Now()); must(v.VerifyWebhook(b.Context(), header, body)) },
					func() {
						defer addTime(&bare, time.Now())
						verifyBare(b, header, body, k.Public, c.format, c.keys != nil)
					},
				}
				turns[i%2]()
				turns[1-i%2]()
			}
			b.ReportMetric(float64(library)/float64(b.N), "ns/op")
			b.ReportMetric(float64(library)/float64(bare), "x-bare")
		})
	}
}

func addTime(total *time.Duration, since time.Time) { *total += time.Since(since) }

func verifyBare(b *testing.B, header http.Header, body []byte, key ed25519.PublicKey, format receiver.Format, withSnapshot bool) {
	timestamp, signature := "X-Void-Timestamp", "X-Void-Signature"
	if format == receiver.FormatQuorvyn {
		timestamp, signature = "X-Quorvyn-Timestamp", "X-Quorvyn-Signature"
	}
	message := append([]byte(header[timestamp][0]+"."), body...)
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(message)
	_, digits, _ := strings.Cut(header[signature][0], "=")
	var event map[string]any
	ok := hmac.Equal(mac.Sum(nil), must(hex.DecodeString(digits))) && json.Unmarshal(body, &event) == nil
	if format == receiver.FormatQuorvyn {
		ok = ok && ed25519.Verify(key, message, must(base64.RawURLEncoding.DecodeString(header["X-Quorvyn-Signature-Ed25519"][0])))
	}
	if withSnapshot {
		document := event["document"].(map[string]any)
		snapshot := must(base64.StdEncoding.AppendDecode([]byte("void-snapshot-v1\x00"), []byte(document["snapshotBytes"].(string))))
		sig := must(base64.StdEncoding.DecodeString(document["snapshotSignature"].(map[string]any)["sig"].(string)))
		ok = ok && ed25519.Verify(key, snapshot, sig)
	}
	if !ok {
		b.Fatal("the delivery does not verify")
	}
}
