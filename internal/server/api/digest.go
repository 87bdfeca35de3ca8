package api

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"strings"

	"github.com/voidkeys/voidkeys/internal/acl"
)

// checkDigest compares a body with its Content-Digest (RFC 9530), if it has one. A header with no sha-256
// is refused, since its sender would believe in a check that was never made.
func checkDigest(header http.Header, body []byte) error {
	fields := header["Content-Digest"]
	if len(fields) == 0 {
		return nil
	}
	var value string
	for member := range strings.SplitSeq(strings.Join(fields, ","), ",") {
		if rest, ok := strings.CutPrefix(strings.TrimSpace(member), "sha-256="); ok {
			value, _, _ = strings.Cut(rest, ";")
		}
	}
	encoded, opened := strings.CutPrefix(value, ":")
	encoded, closed := strings.CutSuffix(encoded, ":")
	declared, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	if !opened || !closed || err != nil || len(declared) != sha256.Size {
		return acl.Refuse(acl.InvalidRequest, "Content-Digest must hold the body's SHA-256 in base64, between colons: sha-256=:…:")
	}
	if actual := sha256.Sum256(body); !bytes.Equal(declared, actual[:]) {
		return acl.Refuse(acl.DigestMismatch, "the %d bytes that arrived do not match Content-Digest, so nothing was done; "+
			"send them again, and check that nothing re-encodes the body on its way", len(body))
	}
	return nil
}

// offerDigest gives a reply's digest to a caller that asks, so that it can notice a signature that was
// damaged on its way back. RFC 9530 lets a server choose the algorithm whatever the caller prefers.
// The digest is of the bytes that are sent, so a reply to HEAD has none.
func offerDigest(r *http.Request, reply http.Header, body []byte) {
	if len(r.Header["Want-Content-Digest"]) == 0 || r.Method == http.MethodHead {
		return
	}
	sum := sha256.Sum256(body)
	reply.Set("Content-Digest", "sha-256=:"+base64.StdEncoding.EncodeToString(sum[:])+":")
}
