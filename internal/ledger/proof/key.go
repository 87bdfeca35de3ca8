package proof

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/mod/sumdb/note"
)

// Key is one of a ledger's two public keys: Ed25519 or ML-DSA-44. Only signatures of its own kind count under it.
// Its name is the ledger's, and the first line of every checkpoint.
type Key struct {
	pinned publicKey
	later  []publicKey // see Following
}

// publicKey is a verifier key, as in c2sp.org/signed-note.
type publicKey struct {
	text                   string
	postQuantum            bool
	checkpoints, handovers note.Verifier
}

func newPublicKey(text string) (publicKey, error) {
	if verifier, err := note.NewVerifier(text); err == nil {
		return publicKey{text: text, checkpoints: verifier, handovers: verifier}, nil
	}
	return newPQPublicKey(text)
}

// Name is the ledger's name.
func (k Key) Name() string { return k.pinned.checkpoints.Name() }

// String is the key as /api/ledger gives it.
func (k Key) String() string { return k.pinned.text }

// PostQuantum reports whether this is the ledger's pqKey.
func (k Key) PostQuantum() bool { return k.pinned.postQuantum }

// maxNameLength is that of a ledger's name.
const maxNameLength = 200

var (
	// wrapping is what a terminal, a mail program or a shell script puts inside a long line.
	wrapping = regexp.MustCompile(`\\?[\r\n][>\s]*|[\s\p{Z}\p{Cf}]`)
	// jsonEscapes are those that some encoders add to a key's characters.
	jsonEscapes = strings.NewReplacer(`\u002b`, "+", `\u002B`, "+", `\u003d`, "=", `\u003D`, "=", `\/`, "/")
	// afterName matches the ID and the base64 of either kind of key.
	afterName = regexp.MustCompile(`\+[0-9a-f]{8}\+(?:A[A-Za-z0-9+/]{43}|B[A-Za-z0-9+/]+=)`)
)

// ParseKey reads a verifier key, which is name+id+base64. It may be wrapped or quoted, and have other text around it,
// since the ID is a hash that shows where the name begins. The error does not repeat the text, which may be a private key.
func ParseKey(text string) (Key, error) {
	if key, err := newPublicKey(text); err == nil && !wrapping.MatchString(text) {
		return Key{pinned: key}, nil
	}
	text = jsonEscapes.Replace(wrapping.ReplaceAllString(text, ""))
	found := afterName.FindAllStringIndex(text, -1)
	if len(found) > 1 {
		return Key{}, fmt.Errorf(`this holds %d keys; give only one, such as "voidkeys ledger show --key" prints`, len(found))
	}
	for _, at := range found {
		for start := max(0, at[0]-maxNameLength); start < at[0]; start++ {
			if key, err := newPublicKey(text[start:at[1]]); err == nil {
				return Key{pinned: key}, nil
			}
		}
	}
	return Key{}, errNoKey
}

var errNoKey = errors.New(`this is not a ledger's public key, or part of it is missing; ` +
	`give the whole "pqKey" or "key" of /api/ledger, which has the form NAME+ID+BASE64`)
