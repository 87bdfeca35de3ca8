package wire

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	algorithm      = "ed25519"
	snapshotPrefix = "void-snapshot-v1\x00"
)

// Signature is the signature object that travels with a snapshot.
type Signature struct {
	Alg   string `json:"alg"`
	KeyID string `json:"keyId"`
	Sig   string `json:"sig"`
}

// NewSignature returns the object for a signature in padded standard base64.
func NewSignature(keyID, sig string) Signature {
	return Signature{Alg: algorithm, KeyID: keyID, Sig: sig}
}

// Snapshot holds a snapshot's bytes behind the signed prefix, in one buffer, so that a body can be
// read into place and signed with no copy. The zero value is an empty snapshot.
type Snapshot struct{ buf []byte }

// NewSnapshot returns a snapshot of size zero bytes, to be filled through Bytes.
func NewSnapshot(size int) Snapshot {
	buf := make([]byte, len(snapshotPrefix)+size)
	copy(buf, snapshotPrefix)
	return Snapshot{buf}
}

// SnapshotOf returns a snapshot that holds a copy of b.
func SnapshotOf(b []byte) Snapshot {
	s := NewSnapshot(len(b))
	copy(s.Bytes(), b)
	return s
}

// DecodeSnapshot reads a JSON string of padded standard base64, in which line breaks are ignored.
// It allocates once, and no more than the size of the string. Its errors read on from the member's name.
func DecodeSnapshot(quoted jsontext.Value) (s Snapshot, err error) {
	text := []byte(quoted[1 : len(quoted)-1])
	if bytes.IndexByte(text, '\\') < 0 {
		s = NewSnapshot(base64.StdEncoding.DecodedLen(len(text)))
	} else {
		// Unescaping and decoding both shrink the text, so they can share the snapshot's buffer.
		s = NewSnapshot(len(quoted))
		text, err = jsontext.AppendUnquote(s.Bytes()[:0], quoted)
		if err != nil {
			return Snapshot{}, errors.New("is not a JSON string")
		}
	}
	n, err := base64.StdEncoding.Decode(s.Bytes(), text)
	if at, bad := errors.AsType[base64.CorruptInputError](err); bad {
		return Snapshot{}, fmt.Errorf("is not valid base64 at character %d; use the standard alphabet (with + and /) and keep the = padding", int64(at))
	}
	return s.Truncate(n), nil
}

// Bytes returns the snapshot's own bytes, without the prefix. Writing to them changes the snapshot.
func (s Snapshot) Bytes() []byte { return s.message()[len(snapshotPrefix):] }

// Truncate returns the first n bytes, in the same buffer. It panics if n is out of range.
func (s Snapshot) Truncate(n int) Snapshot {
	if n < 0 || n > len(s.Bytes()) {
		panic("wire: snapshot truncated out of range")
	}
	end := len(snapshotPrefix) + n
	return Snapshot{s.message()[:end:end]}
}

// message is what gets signed. Even the zero Snapshot has the prefix.
func (s Snapshot) message() []byte {
	if s.buf == nil {
		return []byte(snapshotPrefix)
	}
	return s.buf
}

// VerifySnapshot returns the 64 bytes of a signature, if it is the key's signature of s.
func VerifySnapshot(key ed25519.PublicKey, s Snapshot, signature Signature) (sig []byte, valid bool) {
	sig, err := base64.StdEncoding.DecodeString(signature.Sig)
	return sig, err == nil && signature.Alg == algorithm && ed25519.Verify(key, s.message(), sig)
}

// SignSnapshot signs s.
func SignSnapshot(keyID string, key ed25519.PrivateKey, s Snapshot) Signature {
	sig := ed25519.Sign(key, s.message())
	return NewSignature(keyID, base64.StdEncoding.EncodeToString(sig))
}
