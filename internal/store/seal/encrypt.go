package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"

	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

// Box encrypts small secrets for one purpose, with AES-256-GCM under a key derived from the store key.
type Box struct{ aead cipher.AEAD }

// Box returns the box for a purpose. What one box sealed, no other opens.
func (k *Key) Box(purpose string) Box { return Box{newGCM(derive(k.root, "box "+purpose).Reveal())} }

func newGCM(key []byte) cipher.AEAD {
	block, err := aes.NewCipher(key)
	if err != nil {
		panic(err) // only for another key size
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		panic(err) // only for another cipher
	}
	return aead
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

const (
	saltSize    = 16
	gcmOverhead = 12 + 16 // a nonce and a tag
)

// Encrypt encrypts content, bound to its owner. One AES-GCM key is good for only 2³² random nonces, and a store may
// see more events than that. So each message has a key of its own, derived by HKDF from a random salt that precedes it.
func (k *Key) Encrypt(plain []byte, owner string) []byte {
	salt := make([]byte, saltSize, saltSize+len(plain)+gcmOverhead)
	_, _ = rand.Read(salt) // never fails
	return k.messageCipher(salt).Seal(salt, nil, plain, []byte(owner))
}

// Decrypt refuses bytes that Encrypt did not make for this owner.
func (k *Key) Decrypt(encrypted []byte, owner string) ([]byte, error) {
	plain, ok := k.TryDecrypt(encrypted, owner)
	if !ok {
		return nil, k.Tampered("the %s cannot be decrypted", owner)
	}
	return plain, nil
}

// TryDecrypt is Decrypt for bytes that a caller sent, whose failure says nothing about the store.
func (k *Key) TryDecrypt(encrypted []byte, owner string) (plain []byte, ok bool) {
	if len(encrypted) < saltSize {
		return nil, false
	}
	plain, err := k.messageCipher(encrypted[:saltSize]).Open(nil, nil, encrypted[saltSize:], []byte(owner))
	return plain, err == nil
}

func (k *Key) messageCipher(salt []byte) cipher.AEAD {
	key, err := hkdf.Expand(sha256.New, k.content.Reveal(), string(salt), keySize)
	if err != nil {
		panic(err) // only for a size that HKDF cannot give
	}
	return newGCM(key)
}
