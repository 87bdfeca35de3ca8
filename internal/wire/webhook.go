package wire

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

const quorvynTimestamp = "X-Quorvyn-Timestamp"

// Header is one HTTP header of a webhook.
type Header struct{ Name, Value string }

// SignWebhook returns the timestamp, Ed25519 and key id headers for a body sent at the given time.
func SignWebhook(keyID string, key ed25519.PrivateKey, at time.Time, body []byte) []Header {
	timestamp := unixSeconds(at)
	sig := ed25519.Sign(key, slices.Concat([]byte(timestamp+"."), body))
	return []Header{
		{quorvynTimestamp, timestamp},
		{"X-Quorvyn-Signature-Ed25519", base64.RawURLEncoding.EncodeToString(sig)},
		{"X-Quorvyn-Key-Id", keyID},
	}
}

// VoidHeaders returns the headers of a delivery in the void format.
func VoidHeaders(shared secret.Value, at time.Time, body []byte) []Header {
	timestamp := unixSeconds(at)
	return []Header{
		{"X-Void-Timestamp", timestamp},
		{"X-Void-Signature", "sha256=" + hex.EncodeToString(mac(shared.Reveal(), timestamp, body))},
	}
}

// QuorvynHeaders returns the headers of a delivery in the quorvyn format. signed is what SignWebhook
// returned for the same body. Its timestamp is used, so the two signatures cannot disagree on the time.
func QuorvynHeaders(shared secret.Value, eventType, deliveryID string, signed []Header, body []byte) []Header {
	timestamp := signed[slices.IndexFunc(signed, func(h Header) bool { return h.Name == quorvynTimestamp })].Value
	return append([]Header{
		{"X-Quorvyn-Event", eventType},
		{"X-Quorvyn-Delivery", deliveryID},
		{"X-Quorvyn-Signature", "v1=" + hex.EncodeToString(mac(shared.Reveal(), timestamp, body))},
	}, signed...)
}

// StandardKey returns the key that a secret spells in the Standard Webhooks format.
func StandardKey(shared secret.Value) ([]byte, error) {
	encoded, prefixed := strings.CutPrefix(string(shared.Reveal()), "whsec_")
	key, err := base64.StdEncoding.DecodeString(encoded)
	if !prefixed || err != nil || len(key) == 0 {
		return nil, errors.New(`a secret for the standard format is "whsec_" followed by padded base64`)
	}
	return key, nil
}

// StandardHeaders returns the headers of a delivery in the Standard Webhooks format, with a signature
// for the secret and for each that is to replace it. It fails only for a secret that the format cannot use.
func StandardHeaders(shared secret.Value, id string, at time.Time, body []byte, next ...secret.Value) ([]Header, error) {
	timestamp := unixSeconds(at)
	var signatures []string
	for _, s := range append([]secret.Value{shared}, next...) {
		key, err := StandardKey(s)
		if err != nil {
			return nil, err
		}
		signatures = append(signatures, "v1,"+base64.StdEncoding.EncodeToString(mac(key, id+"."+timestamp, body)))
	}
	return []Header{{"Webhook-Id", id}, {"Webhook-Timestamp", timestamp}, {"Webhook-Signature", strings.Join(signatures, " ")}}, nil
}

// SignedWith returns the timestamp of a delivery's headers in any format, and the key id if they have one.
func SignedWith(headers []Header) (timestamp int64, keyID string) {
	for _, h := range headers {
		switch {
		case strings.HasSuffix(h.Name, "-Timestamp"):
			timestamp, _ = strconv.ParseInt(h.Value, 10, 64)
		case strings.HasSuffix(h.Name, "-Key-Id"):
			keyID = h.Value
		}
	}
	return timestamp, keyID
}

func unixSeconds(t time.Time) string { return strconv.FormatInt(t.Unix(), 10) }

// mac is HMAC-SHA256 of the prefix, a dot, then the body.
func mac(key []byte, prefix string, body []byte) []byte {
	h := hmac.New(sha256.New, key)
	h.Write([]byte(prefix + "."))
	h.Write(body)
	return h.Sum(nil)
}
