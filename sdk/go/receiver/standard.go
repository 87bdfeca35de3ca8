package receiver

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strings"
)

// The headers of Standard Webhooks 1.0.
const (
	standardID        = "Webhook-Id"
	standardTimestamp = "Webhook-Timestamp"
	standardHMAC      = "Webhook-Signature"
)

// standardKeys decodes secrets, as this format alone does.
func standardKeys(secrets [][]byte) ([][]byte, error) {
	var keys [][]byte
	for _, secret := range secrets {
		encoded, prefixed := strings.CutPrefix(string(secret), "whsec_")
		key, err := base64.StdEncoding.DecodeString(encoded)
		if !prefixed || err != nil || len(key) == 0 {
			return nil, fail(CodeInvalidSecret, `a secret for the standard format is "whsec_" followed by padded base64`)
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// checkStandard passes if any signature matches any key. There are two while a secret changes.
func (c claim) checkStandard(keys [][]byte, message []byte) error {
	// With a dot in the id, the same signed bytes could be split into another timestamp and body.
	if strings.Contains(c.id, ".") {
		return fail(CodeMalformedSignature, "the %s header has a dot", standardID)
	}
	var given [][]byte
	for _, entry := range strings.Split(c.hmac, " ") {
		encoded, known := strings.CutPrefix(entry, "v1,")
		if sum, ok := decodeBase64(base64.StdEncoding, encoded); known && ok && len(sum) == sha256.Size {
			given = append(given, sum)
		}
	}
	if given == nil {
		return fail(CodeMalformedSignature, `the %s header has no "v1," followed by 32 bytes in padded base64`, standardHMAC)
	}
	for _, key := range keys {
		mac := hmac.New(sha256.New, key)
		mac.Write(message)
		want := mac.Sum(nil)
		if slices.ContainsFunc(given, func(sum []byte) bool { return hmac.Equal(sum, want) }) {
			return nil
		}
	}
	return fail(CodeBadSignature, "the %s header does not match; check the secret, and that the body is exactly as received", standardHMAC)
}
