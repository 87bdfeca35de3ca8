package seal

import (
	"context"
	"crypto/hmac"
	"errors"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/wrap"
)

// Header is the row that makes a database a store: the store key, wrapped.
type Header struct {
	WrappedBy  string // the wrapper of every wrapped secret in the store
	WrappedKey []byte
	CreatedAt  time.Time
	id         int64
}

var headers = NewTable("store", 1, func(h *Header) []Column {
	return []Column{
		Col("id", &h.id), Col("wrapped_by", &h.WrappedBy), Col("wrapped_key", &h.WrappedKey),
		Col("created_at", db.Time(&h.CreatedAt)),
	}
})

// Wrap returns the header that holds this key under a wrapper.
func (k *Key) Wrap(ctx context.Context, wrapper wrap.Wrapper, createdAt time.Time) (Header, error) {
	wrapped, err := wrapper.Wrap(ctx, k.root, wrap.StoreKey())
	return Header{WrappedBy: wrapper.Name(), WrappedKey: wrapped, CreatedAt: createdAt, id: 1}, WrapRefusal(err)
}

// Unwrap opens the store key in a header.
func Unwrap(ctx context.Context, wrappers *wrap.Set, h Header) (*Key, error) {
	wrapper, err := wrappers.Find(ctx, h.WrappedBy)
	if err != nil {
		return nil, WrapRefusal(err)
	}
	root, err := wrapper.Unwrap(ctx, h.WrappedKey, wrap.StoreKey())
	if err != nil {
		return nil, WrapRefusal(err)
	}
	return keyFrom(root), nil
}

// Recheck unwraps the header anew, which proves that this process may still use the wrapping key.
func (k *Key) Recheck(ctx context.Context, wrappers *wrap.Set, h Header) error {
	again, err := Unwrap(ctx, wrappers, h)
	if err == nil && !hmac.Equal(again.root.Reveal(), k.root.Reveal()) {
		return k.Tampered("the store key is not the one that this process started with")
	}
	return err
}

// PeekHeader reads the header before there is a key to check it with. No header is db.ErrEmpty.
func PeekHeader(tx *db.Tx) (Header, error) {
	rows, err := headers.Unverified(tx, "")
	if err != nil {
		return Header{}, err
	}
	if len(rows) == 0 {
		return Header{}, db.ErrEmpty
	}
	return rows[0].Value, nil
}

// ReadHeader reads and checks the header.
func ReadHeader(tx *Tx) (Header, error) {
	h, found, err := headers.One(tx, "")
	if err == nil && !found {
		err = tx.Key.Tampered("the row of table store is gone")
	}
	return h, err
}

// SaveHeader writes the header.
func SaveHeader(tx *Tx, h Header) error { return headers.Save(tx, &h) }

// WrapRefusal turns a wrapper's error into a refusal for a caller, and keeps it as the cause.
func WrapRefusal(err error) error {
	var refusal *acl.Refusal
	switch {
	case err == nil:
		return nil
	case errors.Is(err, wrap.ErrRefused):
		refusal = acl.Refuse(acl.KMSRefused, "KMS refuses to use the wrapping key; enable the key, or restore this service's access to it")
	case errors.Is(err, wrap.ErrConfig):
		refusal = acl.Refuse(acl.KMSRefused, "the store's wrapping key is not configured here; check --kms-key")
	case errors.Is(err, wrap.ErrBadBlob):
		refusal = acl.Refuse(acl.IntegrityFailure, "a wrapped secret does not belong to its row; undo the change to the database, or restore a backup")
	default:
		refusal = acl.Refuse(acl.KMSUnavailable, "KMS is not answering; try again when it is back")
	}
	return refusal.Because(err)
}
