// Package proof checks a receipt against a ledger's public key. It does no I/O.
//
// The receiver library reads receipts and follows their hashes, but takes the tree to trust from a
// key list. Here the tree is trusted because the ledger signed its checkpoint. That shows nothing
// once the ledger's key may have been stolen.
package proof

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

// Prove returns the receipt's entry if it is in a tree that this ledger signed. Signatures by other
// keys, such as those of witnesses, are ignored.
func (k Key) Prove(receipt *receiver.Receipt) (receiver.Entry, error) {
	if err := k.CheckCheckpoint(receipt.Checkpoint); err != nil {
		return receiver.Entry{}, err
	}
	return receipt.Prove(receipt.Tree)
}

// Origin returns the name of the ledger that a checkpoint says it is from.
func Origin(checkpoint []byte) string {
	origin, _, _ := strings.Cut(string(checkpoint), "\n")
	return origin
}

// ErrNotPostQuantum is what a plain receipt gets from the key that most people have pinned.
var ErrNotPostQuantum = errors.New("the receipt's checkpoint is not signed by this post-quantum ledger key, which signs evidence and mirrors " +
	`but no plain receipt; use --evidence or --ledger, or give the short key from the table of "voidkeys ledger show"`)

// CheckCheckpoint refuses a checkpoint that this ledger did not sign.
func (k Key) CheckCheckpoint(checkpoint []byte) error {
	origin := Origin(checkpoint)
	var verifiers []note.Verifier
	for _, key := range append([]publicKey{k.pinned}, k.later...) {
		if key.checkpoints.Name() == origin {
			verifiers = append(verifiers, key.checkpoints)
		}
	}
	if len(verifiers) == 0 {
		return fmt.Errorf(`the receipt is from the ledger %.80q, not %.80q; the keys of earlier names are under "previous" at /api/ledger, `+
			"and a later name needs this key's handover, which --ledger or a URL as --keys supplies", origin, k.Name())
	}
	signed, err := note.Open(checkpoint, note.VerifierList(verifiers...))
	_, unsigned := errors.AsType[*note.UnverifiedNoteError](err)
	if unsigned && k.PostQuantum() {
		return ErrNotPostQuantum
	}
	if unsigned {
		return errors.New("the receipt's checkpoint is not signed by this ledger key")
	}
	if _, ok := errors.AsType[*note.InvalidSignatureError](err); ok {
		return errors.New("the receipt's checkpoint does not match its signature")
	}
	if err != nil || !isCanonical(signed.Sigs[0].Base64) {
		return errors.New("the receipt's checkpoint does not end in well-formed signature lines; check that the file is whole, in UTF-8, and has no line wrapped")
	}
	// An ML-DSA signature covers only the first three lines, and the ledger writes no others.
	if strings.Count(signed.Text, "\n") != 3 {
		return errors.New("the receipt's checkpoint has lines after its root, which the ledger never writes")
	}
	return nil
}

// isCanonical refuses the spare bits that package note lets through.
func isCanonical(text string) bool {
	_, err := base64.StdEncoding.Strict().DecodeString(text)
	return err == nil
}
