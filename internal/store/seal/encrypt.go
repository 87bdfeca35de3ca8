package seal

import (
	"crypto/aes"
	"crypto/cipher"

	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

// Box encrypts small secrets for one purpose, with AES-256-GCM under a key derived from the store key.
type Box struct{ aead cipher.AEAD }

// Box returns the box for a purpose. What one box sealed, no other opens.
func (k *Key) Box(purpose string) Box {
	block, err := aes.NewCipher(derive(k.root, "box "+purpose).Reveal())
	if err != nil {
		panic(err) // only for another key size
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		panic(err) // only for another cipher
	}
	return Box{aead}
}

// Seal encrypts a secret, bound to its owner.
func (b Box) Seal(plain secret.Value, owner string) []byte {
	return b.aead.Seal(nil, nil, plain.Reveal(), []byte(owner))
}

// Open reports false unless Seal made these bytes for this owner.
func (b Box) Open(sealed []byte, owner string) (secret.Value, bool) {
	plain, err := b.aead.Open(nil, nil, sealed, []byte(owner))
	return secret.New(plain), err == nil
}
