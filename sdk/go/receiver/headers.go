package receiver

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Format is an endpoint's set of signature headers.
type Format string

const (
	// FormatVoid has X-Void-Timestamp and an HMAC in X-Void-Signature.
	FormatVoid Format = "void"
	// FormatQuorvyn has X-Quorvyn-Timestamp, an HMAC, an Ed25519 signature and its key's id.
	FormatQuorvyn Format = "quorvyn"
	// FormatStandard is Standard Webhooks 1.0. It is accepted only if [Config] names it.
	FormatStandard Format = "standard"
)

const (
	voidTimestamp    = "X-Void-Timestamp"
	voidHMAC         = "X-Void-Signature"
	quorvynTimestamp = "X-Quorvyn-Timestamp"
	quorvynHMAC      = "X-Quorvyn-Signature"
	quorvynEd25519   = "X-Quorvyn-Signature-Ed25519"
	quorvynKeyID     = "X-Quorvyn-Key-Id"

	toleranceSeconds   = 300
	maxTimestampDigits = 12
)

// claim is what a request's headers say, before any of it is checked.
type claim struct {
	format                          Format
	hmacHeader, hmacPrefix          string
	timestamp, hmac, ed25519, keyID string
	id                              string // of the delivery, which only the standard format signs
}

// message returns the bytes that are signed.
func (c claim) message(body []byte) []byte {
	if c.format == FormatStandard {
		return append([]byte(c.id+"."+c.timestamp+"."), body...)
	}
	return append([]byte(c.timestamp+"."), body...)
}

// readHeaders requires the headers that the configuration can check, so that leaving one out
// never skips a check.
func (v *Verifier) readHeaders(header http.Header) (claim, error) {
	fields := make(fields, 0, 8)
	for name, values := range header {
		if v.config.Format == FormatStandard || len(name) > 2 && strings.EqualFold(name[:2], "X-") {
			for _, value := range values {
				fields = append(fields, field{name, value})
			}
		}
	}
	format := v.config.Format
	if format == "" {
		format = fields.format()
		if format == FormatQuorvyn && v.config.Keys != nil {
			return claim{}, fail(CodeMissingHeader, `the request has quorvyn headers, and with Keys the default format is void; `+
				`for a quorvyn endpoint, set Format to "quorvyn"`)
		}
	}

	var err error
	require := func(name string) (value string) {
		if err == nil {
			value, err = fields.single(name)
		}
		return value
	}
	c := claim{format: format}
	switch format {
	case FormatStandard:
		c.timestamp, c.id, c.hmacHeader = require(standardTimestamp), require(standardID), standardHMAC
	case FormatQuorvyn:
		c.timestamp, c.hmacHeader, c.hmacPrefix = require(quorvynTimestamp), quorvynHMAC, "v1="
	default:
		c.timestamp, c.hmacHeader, c.hmacPrefix = require(voidTimestamp), voidHMAC, "sha256="
	}
	if v.secrets != nil {
		c.hmac = require(c.hmacHeader)
	}
	if v.config.Keys != nil && format == FormatQuorvyn {
		c.ed25519, c.keyID = require(quorvynEd25519), require(quorvynKeyID)
	}
	return c, err
}

// fields holds headers as they are spelt. Header.Get would miss one in a map that was filled by
// hand, as those of serverless adapters are.
type fields []field

type field struct{ name, value string }

func (f field) is(name string) bool {
	return len(f.name) == len(name) && strings.EqualFold(f.name, name)
}

func (fs fields) format() Format {
	for _, f := range fs {
		if f.is(quorvynTimestamp) || f.is(quorvynHMAC) || f.is(quorvynEd25519) || f.is(quorvynKeyID) {
			return FormatQuorvyn
		}
	}
	return FormatVoid
}

func (fs fields) single(name string) (string, error) {
	value, count := "", 0
	for _, f := range fs {
		if f.is(name) {
			value = f.value
			count++
		}
	}
	if count > 1 || isJoined(name, value) {
		return "", fail(CodeRepeatedHeader, "the %s header has more than one value", name)
	}
	if value == "" {
		return "", fail(CodeMissingHeader, "the %s header is missing", name)
	}
	return value, nil
}

// isJoined reports whether a proxy has joined repeated headers with commas. No single value holds one,
// except that each of the standard format's signatures does.
func isJoined(name, value string) bool {
	if name != standardHMAC {
		return strings.Contains(value, ",")
	}
	return slices.ContainsFunc(strings.Split(value, " "), func(entry string) bool { return strings.Count(entry, ",") > 1 })
}

func checkTimestamp(text string, now time.Time) (time.Time, error) {
	seconds, err := strconv.ParseUint(text, 10, 63)
	if err != nil || len(text) > maxTimestampDigits {
		return time.Time{}, fail(CodeInvalidTimestamp, "the timestamp is not a whole number of Unix seconds")
	}
	switch age := now.Unix() - int64(seconds); {
	case age > toleranceSeconds:
		return time.Time{}, fail(CodeStaleTimestamp, "the timestamp is %d s old, and the limit is %d s; if the request is new, check this machine's clock", age, toleranceSeconds)
	case age < -toleranceSeconds:
		return time.Time{}, fail(CodeFutureTimestamp, "the timestamp is %d s ahead, and the limit is %d s; check this machine's clock", -age, toleranceSeconds)
	}
	return time.Unix(int64(seconds), 0), nil
}

func (c claim) checkHMAC(secrets [][]byte, message []byte) error {
	if c.format == FormatStandard {
		return c.checkStandard(secrets, message)
	}
	digits, prefixed := strings.CutPrefix(c.hmac, c.hmacPrefix)
	given, err := hex.DecodeString(digits)
	if !prefixed || err != nil || len(given) != sha256.Size || digits != strings.ToLower(digits) {
		return fail(CodeMalformedSignature, "the %s header is not %q and 64 lower-case hex digits", c.hmacHeader, c.hmacPrefix)
	}
	for _, secret := range secrets {
		mac := hmac.New(sha256.New, secret)
		mac.Write(message)
		if hmac.Equal(mac.Sum(nil), given) {
			return nil
		}
	}
	return fail(CodeBadSignature, "the %s header does not match; check the secret, and that the body is exactly as received", c.hmacHeader)
}

func (c claim) checkEd25519(ctx context.Context, keys Keys, signedAt time.Time, message []byte) error {
	sig, ok := decodeSignature(base64.RawURLEncoding, c.ed25519)
	if !ok {
		return fail(CodeMalformedSignature, "the %s header is not 64 bytes in unpadded base64url", quorvynEd25519)
	}
	candidates, err := keys.find(ctx, c.keyID, signedAt)
	if err != nil {
		return err
	}
	if !signedByAny(candidates, message, sig) {
		return fail(CodeBadSignature, "the %s header does not match; check the keys, and that the body is exactly as received", quorvynEd25519)
	}
	return nil
}
