package proof

import (
	"errors"
	"fmt"
	"strings"
	"time"

	cosignature "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"
)

// Witness is the public key of a third party that cosigns checkpoints, as in c2sp.org/tlog-cosignature.
type Witness struct{ verifier note.Verifier }

// ParseWitness reads a verifier key. Its error does not repeat the text, which may be a private key.
func ParseWitness(text string) (Witness, error) {
	verifier, err := cosignature.NewVerifierForCosignatureV1(strings.TrimSpace(text))
	if err != nil {
		return Witness{}, errors.New("this is not a witness's public key; give the one that its operator publishes, which has the form NAME+ID+BASE64")
	}
	return Witness{verifier}, nil
}

// Name is the witness's name.
func (w Witness) Name() string { return w.verifier.Name() }

// Cosignature is a witness's word that it had seen a tree at a time.
type Cosignature struct {
	At   time.Time
	Line string // as it stands in a checkpoint, with its newline
}

// Find returns the witness's cosignature on a checkpoint, and ignores the signatures of other keys.
func (w Witness) Find(checkpoint []byte) (Cosignature, error) {
	signed, err := note.Open(checkpoint, note.VerifierList(w.verifier))
	if _, ok := errors.AsType[*note.UnverifiedNoteError](err); ok {
		return Cosignature{}, fmt.Errorf("the checkpoint has no cosignature by this key of %.80q", w.Name())
	}
	if err != nil || !isCanonical(signed.Sigs[0].Base64) {
		return Cosignature{}, fmt.Errorf("the checkpoint's cosignature by %.80q is malformed or does not verify", w.Name())
	}
	sig := signed.Sigs[0]
	at, err := cosignature.CoSigV1Timestamp(sig)
	if err != nil || at.Unix() <= 0 {
		return Cosignature{}, fmt.Errorf("the checkpoint's cosignature by %.80q states no time", w.Name())
	}
	return Cosignature{At: at, Line: "— " + sig.Name + " " + sig.Base64 + "\n"}, nil
}

// StatedTime returns the time in a checkpoint's last line, which must be a cosignature that Find has verified.
func StatedTime(checkpoint string) (time.Time, error) {
	encoded := checkpoint[strings.LastIndexByte(checkpoint, ' ')+1:]
	return cosignature.CoSigV1Timestamp(note.Signature{Base64: strings.TrimSpace(encoded)})
}
