package wire_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/testenv"
	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

func wantHeaders(t *testing.T, headers []wire.Header, want ...string) {
	t.Helper()
	var got []string
	for _, h := range headers {
		got = append(got, h.Name+": "+h.Value)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDeliveryHeadersEqualTheVectors(t *testing.T) {
	vectors := decode[formats](t, testenv.Formats)
	key, _ := keyFromSeed(t, vectors.SeedHex)
	at := time.Unix(1781517600, 999_999_999)
	for _, v := range vectors.Webhooks {
		shared := secret.Text(v.Secret)
		wantHeaders(t, wire.VoidHeaders(shared, at, v.Body), "X-Void-Timestamp: "+v.Timestamp, "X-Void-Signature: "+v.Void)
		wantHeaders(t, wire.QuorvynHeaders(shared, "webhook.test", "dlv_1", wire.SignWebhook("k", key, at, v.Body), v.Body),
			"X-Quorvyn-Event: webhook.test", "X-Quorvyn-Delivery: dlv_1", "X-Quorvyn-Signature: "+v.Quorvyn,
			"X-Quorvyn-Timestamp: "+v.Timestamp, "X-Quorvyn-Signature-Ed25519: "+v.Sig, "X-Quorvyn-Key-Id: k")
	}
}

// The vector is that of TestWebhookSign in the Standard Webhooks Go library (MIT licence).
func TestStandardHeadersEqualThePublishedVector(t *testing.T) {
	const id = "msg_p5jXN8AQM9LWM0D4loKWxJek"
	got, err := wire.StandardHeaders(secret.Text("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"), id, time.Unix(1614265330, 0), []byte(`{"test": 2432232314}`))
	if err != nil {
		t.Fatal(err)
	}
	wantHeaders(t, got, "Webhook-Id: "+id, "Webhook-Timestamp: 1614265330", "Webhook-Signature: v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=")
}

func TestStandardHeadersRefuseAnUnusableSecretWithoutEchoingIt(t *testing.T) {
	for _, text := range []string{"", "whsec_", "MfKQ9r8G", "whsec_MfKQ9r8G!", "whsec_MfKQ9r8"} {
		if _, err := wire.StandardHeaders(secret.Text(text), "id", time.Now(), nil); err == nil || strings.Contains(err.Error(), "MfKQ") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
