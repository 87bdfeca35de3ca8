package wrap

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/voidkeys/voidkeys/internal/host/newfile"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
	"github.com/voidkeys/voidkeys/internal/wire/textfile"
)

const (
	filePrefix  = "file:"
	fileKeySize = 32
	maxFileSize = 4096
	makeOne     = `"openssl rand -base64 32" makes one`
)

// IsFile reports whether a --kms-key entry, or a Wrapper's name, means a key file and not KMS.
func IsFile(nameOrSpec string) bool {
	return strings.HasPrefix(strings.TrimSpace(nameOrSpec), filePrefix)
}

// fileKey wraps with AES-256-GCM. A blob is a random 12-byte nonce, the ciphertext and the tag.
type fileKey struct {
	name string
	aead func() cipher.AEAD // a func, because fmt would print the key schedule inside a value
}

func openKeyFile(path string) (*fileKey, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > maxFileSize {
		return nil, notAKeyFile(path)
	}
	text, err := textfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, failf(ErrConfig, "the key file %s is missing; put it back, since a store cannot be opened without the file that wraps it (for a new store, %s): %w",
			path, makeOne, fs.ErrNotExist)
	}
	if err != nil {
		return nil, failf(ErrConfig, "cannot read the key file %s: %w", path, err)
	}
	key, err := base64.StdEncoding.DecodeString(string(text))
	if err != nil || len(key) != fileKeySize {
		return nil, notAKeyFile(path)
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, failf(ErrConfig, "the key file %s: %w", path, err)
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return nil, failf(ErrConfig, "the key file %s: %w", path, err)
	}
	// The name follows the key and not the path, so the file may move.
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte("voidkeys key file fingerprint"))
	return &fileKey{filePrefix + hex.EncodeToString(mac.Sum(nil)[:8]), func() cipher.AEAD { return aead }}, nil
}

func notAKeyFile(path string) error {
	return failf(ErrConfig, "the key file %s must hold the base64 of %d bytes and nothing else; put the original back (for a new store, %s)",
		path, fileKeySize, makeOne)
}

func (k *fileKey) Name() string { return k.name }

func (k *fileKey) Wrap(_ context.Context, plain secret.Value, c Context) ([]byte, error) {
	return k.aead().Seal(nil, nil, plain.Reveal(), additionalData(c)), nil
}

func (k *fileKey) Unwrap(_ context.Context, blob []byte, c Context) (secret.Value, error) {
	plain, err := k.aead().Open(nil, nil, blob, additionalData(c))
	if err != nil {
		return secret.Value{}, badBlob(c, k.name)
	}
	return secret.New(plain), nil
}

// additionalData is the context's names and values, sorted by name, each after its length in four
// big-endian bytes.
func additionalData(c Context) []byte {
	var b []byte
	pairs := c.pairs()
	for _, name := range slices.Sorted(maps.Keys(pairs)) {
		for _, s := range []string{name, pairs[name]} {
			b = binary.BigEndian.AppendUint32(b, uint32(len(s)))
			b = append(b, s...)
		}
	}
	return b
}

// CreateKeyFile durably makes a key file with mode 0600. If path exists, it is left alone and the
// error is fs.ErrExist. After a crash, path is either absent or whole.
func CreateKeyFile(path string) error {
	key := make([]byte, fileKeySize)
	_, _ = rand.Read(key) // It never fails.
	err := newfile.Create(path, func(w io.Writer) error {
		_, err := fmt.Fprintln(w, base64.StdEncoding.EncodeToString(key))
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot create the key file %s: %w", path, err)
	}
	return nil
}
