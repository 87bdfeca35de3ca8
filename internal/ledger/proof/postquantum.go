package proof

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strings"

	"filippo.io/mldsa"
	cosignature "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"
)

// typeMLDSA44 is the first byte of an ML-DSA-44 key in c2sp.org/signed-note.
const typeMLDSA44 = 6

// PQKeyText returns the verifier key of a ledger's ML-DSA-44 key, and the ID that is in it.
func PQKeyText(name string, public *mldsa.PublicKey) (text string, id uint32) {
	typed := append([]byte{typeMLDSA44}, public.Bytes()...)
	sum := sha256.Sum256(append([]byte(name+"\n"), typed...))
	id = binary.BigEndian.Uint32(sum[:])
	return fmt.Sprintf("%s+%08x+%s", name, id, base64.StdEncoding.EncodeToString(typed)), id
}

func newPQPublicKey(text string) (publicKey, error) {
	checkpoints, err := cosignature.NewMLDSAVerifier(text)
	if err != nil {
		return publicKey{}, err
	}
	typed, err := base64.StdEncoding.DecodeString(strings.SplitN(text, "+", 3)[2])
	if err != nil {
		return publicKey{}, err
	}
	public, err := mldsa.NewPublicKey(mldsa.MLDSA44(), typed[1:])
	if err != nil {
		return publicKey{}, err
	}
	// The verifier does not check the ID, which is what shows a slip in copying.
	if canonical, _ := PQKeyText(checkpoints.Name(), public); canonical != text {
		return publicKey{}, errNoKey
	}
	return publicKey{text, true, checkpoints, pqHandovers{checkpoints, public}}, nil
}

// pqHandovers verifies ML-DSA signatures on handovers. A cosignature can only be of a tree, so these are of the
// note's text, with HandoverContext.
type pqHandovers struct {
	note.Verifier
	public *mldsa.PublicKey
}

func (v pqHandovers) Verify(text, sig []byte) bool {
	return mldsa.Verify(v.public, text, sig, &mldsa.Options{Context: HandoverContext}) == nil
}
