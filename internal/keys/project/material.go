package project

import (
	"context"
	"crypto/ed25519"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/seal"
	"github.com/voidkeys/voidkeys/internal/store/wrap"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

// material is a key pair, wrapped for one key id. It is made before the transaction opens, so a
// slow KMS holds no lock. If another process changes the ring first, it is dropped unused.
type material struct {
	keyID     string
	public    ed25519.PublicKey
	wrapped   []byte
	wrappedBy string
}

func mint(ctx context.Context, wrapper wrap.Wrapper, project, keyID string) (material, error) {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return material{}, err
	}
	return wrapKey(ctx, wrapper, project, keyID, private)
}

func wrapKey(ctx context.Context, wrapper wrap.Wrapper, project, keyID string, private ed25519.PrivateKey) (material, error) {
	m := material{keyID: keyID, public: private.Public().(ed25519.PublicKey), wrappedBy: wrapper.Name()}
	var err error
	m.wrapped, err = wrapper.Wrap(ctx, secret.New(private.Seed()), wrap.SigningKey(project, keyID))
	if err != nil {
		return material{}, seal.WrapRefusal(err)
	}
	// A key that was published and cannot be unwrapped is an outage on the day that it starts.
	_, err = Unwrap(ctx, wrapper, project, keyring.Key{ID: keyID, Public: m.public, Wrapped: m.wrapped})
	return m, err
}

// Unwrap returns a key's private half. The public half is derived again and compared, because
// signing with a mismatched one can reveal the key.
func Unwrap(ctx context.Context, wrapper wrap.Wrapper, project string, k keyring.Key) (ed25519.PrivateKey, error) {
	seed, err := wrapper.Unwrap(ctx, k.Wrapped, wrap.SigningKey(project, k.ID))
	if err != nil {
		return nil, seal.WrapRefusal(err)
	}
	if len(seed.Reveal()) == ed25519.SeedSize {
		if private := ed25519.NewKeyFromSeed(seed.Reveal()); k.Public.Equal(private.Public()) {
			return private, nil
		}
	}
	return nil, acl.Refuse(acl.IntegrityFailure, "the wrapped seed of key %s does not match its public key; revoke the key, or restore a backup", k.ID)
}

// wrapper returns the one wrapper that the store uses, which need not be the first of --kms-key.
func (ps *Projects) wrapper(ctx context.Context) (wrap.Wrapper, error) {
	header, err := store.Get(ctx, ps.store, seal.ReadHeader)
	if err != nil {
		return nil, err
	}
	wrapper, err := ps.wrappers.Find(ctx, header.WrappedBy)
	return wrapper, seal.WrapRefusal(err)
}

// errRaced means that what was prepared before a transaction no longer fits the store.
var errRaced = acl.Refuse(acl.Conflict, "the store kept changing during this operation; try again")

// stillWrappedBy fails if the store was rewrapped since the material was made. Saving it would
// leave one key under a wrapper that the operator is about to drop.
func (ps *Projects) stillWrappedBy(tx *store.Tx, name string) error {
	header, err := seal.ReadHeader(tx)
	if err == nil && header.WrappedBy != name {
		return errRaced
	}
	return err
}
