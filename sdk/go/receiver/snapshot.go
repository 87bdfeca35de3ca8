package receiver

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"time"
	"unicode/utf8"
)

const (
	algorithm      = "ed25519"
	snapshotPrefix = "void-snapshot-v1\x00"
)

// ErrNoSnapshot is what [ExtractSnapshot] returns for an event that carries none.
var ErrNoSnapshot = errors.New("the event carries no snapshot")

// Signature is the signature object that travels with a snapshot.
type Signature struct {
	Alg   string `json:"alg"`
	KeyID string `json:"keyId"`
	Sig   string `json:"sig"`
}

// VerifySnapshot returns nil if signature covers exactly these bytes, and otherwise an [*Error].
// A snapshot has no signing time, so a retired key verifies it for ever.
//
// A revoked key verifies it only if the key list keeps a tree of the sender's ledger, and a receipt
// proves that the signature is recorded in that tree, in an entry that the list does not withdraw.
// A [KeySet] fetches the receipt.
func VerifySnapshot(ctx context.Context, keys Keys, snapshot []byte, signature Signature) error {
	_, err := VerifySnapshotWithReceipt(ctx, keys, snapshot, signature, nil)
	return err
}

// VerifySnapshotWithReceipt is [VerifySnapshot], but fetches no receipt if the given one, which may be
// empty, is for a kept tree and its entry is not withdrawn. If the key is revoked it returns the entry that
// was proved. Otherwise the receipt is not read, and the entry is nil.
func VerifySnapshotWithReceipt(ctx context.Context, keys Keys, snapshot []byte, signature Signature, receipt []byte) (*Entry, error) {
	refusal := verifyUnrevoked(ctx, keys, snapshot, signature)
	var failed *Error
	if !errors.As(refusal, &failed) || failed.Code != CodeRevokedKey {
		return nil, refusal
	}
	kept, err := keys.findKept(signature.KeyID)
	if err != nil {
		return nil, err
	}
	if kept == nil {
		return nil, fail(CodeRevokedKey, "key %s is revoked, and nothing that it signed is kept", quote(signature.KeyID))
	}
	// The signature goes first, so that a stranger cannot cause a fetch.
	if err := signature.check([]ed25519.PublicKey{kept.public}, snapshot); err != nil {
		return nil, err
	}
	return kept.prove(ctx, snapshot, signature, receipt)
}

// verifyUnrevoked refuses a revoked key whatever is kept.
func verifyUnrevoked(ctx context.Context, keys Keys, snapshot []byte, signature Signature) error {
	if !usable(keys) {
		return errNoKeys()
	}
	if signature.Alg != algorithm {
		return fail(CodeUnsupportedAlgorithm, "the snapshot's alg is %s; only %q is supported", quote(signature.Alg), algorithm)
	}
	if _, ok := decodeSignature(base64.StdEncoding, signature.Sig); !ok {
		return fail(CodeMalformedSnapshot, "the snapshot's sig is not 64 bytes in padded standard base64")
	}
	candidates, err := keys.find(ctx, signature.KeyID, time.Time{})
	if err != nil {
		return err
	}
	return signature.check(candidates, snapshot)
}

func (s Signature) check(candidates []ed25519.PublicKey, snapshot []byte) error {
	sig, _ := decodeSignature(base64.StdEncoding, s.Sig)
	if !signedByAny(candidates, append([]byte(snapshotPrefix), snapshot...), sig) {
		return fail(CodeBadSnapshotSignature, "the snapshot does not match its signature by key %s", quote(s.KeyID))
	}
	return nil
}

// ExtractSnapshot takes the snapshot and its signature out of a stored webhook body, to be passed
// to [VerifySnapshot]. It verifies nothing. Its error is [ErrNoSnapshot] or an [*Error].
func ExtractSnapshot(body []byte) ([]byte, Signature, error) {
	event, err := parseEvent(body)
	if err != nil {
		return nil, Signature{}, err
	}
	attached, err := attachmentOf(event)
	if err != nil {
		return nil, Signature{}, err
	}
	if attached == nil {
		return nil, Signature{}, ErrNoSnapshot
	}
	return attached.decode()
}

func parseEvent(body []byte) (map[string]any, error) {
	if !utf8.Valid(body) {
		return nil, fail(CodeInvalidJSON, "the body is not UTF-8")
	}
	return parseObject(body)
}

// parseObject decodes into maps because they match names exactly and keep the last of duplicates,
// as JSON parsers in other languages do. Structs do neither. No number is too large for it.
func parseObject(body []byte) (map[string]any, error) {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil || len(bytes.TrimLeft(body[decoder.InputOffset():], " \t\r\n")) > 0 {
		return nil, fail(CodeInvalidJSON, "the body is not JSON")
	}
	event, ok := value.(map[string]any)
	if !ok {
		return nil, fail(CodeInvalidJSON, "the body is not a JSON object")
	}
	return event, nil
}

// attachment is a document's two snapshot members, both set but of any type.
type attachment struct{ bytes, signature any }

// attachmentOf returns nil if the event has no snapshot.
func attachmentOf(event map[string]any) (*attachment, error) {
	document, _ := event["document"].(map[string]any)
	snapshot, signature := document["snapshotBytes"], document["snapshotSignature"]
	switch {
	case snapshot == nil && signature == nil:
		return nil, nil
	case snapshot == nil || signature == nil:
		return nil, fail(CodeIncompleteSnapshot, "the document has only one of snapshotBytes and snapshotSignature")
	}
	return &attachment{snapshot, signature}, nil
}

func (a *attachment) decode() ([]byte, Signature, error) {
	text, isText := a.bytes.(string)
	snapshot, ok := decodeBase64(base64.StdEncoding, text)
	if !isText || !ok {
		return nil, Signature{}, fail(CodeMalformedSnapshot, "snapshotBytes is not padded standard base64")
	}
	members, _ := a.signature.(map[string]any)
	alg, hasAlg := members["alg"].(string)
	keyID, hasKeyID := members["keyId"].(string)
	sig, hasSig := members["sig"].(string)
	if !hasAlg || !hasKeyID || !hasSig {
		return nil, Signature{}, fail(CodeMalformedSnapshot, "snapshotSignature is not an object with the strings alg, keyId and sig")
	}
	return snapshot, Signature{Alg: alg, KeyID: keyID, Sig: sig}, nil
}
