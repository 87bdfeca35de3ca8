package project

import (
	"context"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// Keep says which of a revoked key's signatures still count. At most one field is set. With none, a
// revocation keeps nothing, and a key that is revoked already keeps what it did.
type Keep struct {
	Until      *time.Time   // those that were recorded up to this time
	Checkpoint *ledger.Tree // those in a tree that was saved elsewhere
	Nothing    bool
}

// resolve returns what the key is to keep. A request that can never be met is an InvalidRequest.
func (ps *Projects) resolve(ctx context.Context, key keyring.Key, keep Keep, now time.Time) (*keyring.Kept, error) {
	var tree ledger.Tree
	var until time.Time
	var err error
	switch {
	case keep.Nothing:
		return nil, nil
	case keep.Until != nil:
		until = keep.Until.UTC().Truncate(time.Millisecond)
	case keep.Checkpoint != nil:
		tree = *keep.Checkpoint
		until, err = ps.ledger.TimeOf(ctx, tree)
	default:
		return key.Kept, nil
	}
	if err != nil {
		return nil, err
	}
	latest := now.UTC()
	if endOfSecond := key.RevokedAt.Add(time.Second - time.Millisecond); !key.RevokedAt.IsZero() && endOfSecond.Before(latest) {
		latest = endOfSecond // a revocation is dated in whole seconds
	}
	if until.After(latest) || until.Unix() < 1 {
		return nil, acl.Refuse(acl.InvalidRequest, "signatures cannot be kept until %s; give a time or a checkpoint from before the theft, "+
			"after 1970 and no later than the revocation, %s", until.Format(time.RFC3339Nano), latest.Format(time.RFC3339))
	}
	if keep.Until != nil {
		tree, err = ps.ledger.TreeUntil(ctx, until)
	}
	if err != nil {
		return nil, err
	}
	return &keyring.Kept{Until: until, Size: tree.N, Root: tree.Hash}, nil
}

// Preview is what a revocation would do to a key's signatures. Those that the ledger lacks are voided
// too, and are not counted.
type Preview struct {
	Kept             *wire.Kept `json:"kept"`
	KeptSignatures   int64      `json:"keptSignatures"`
	VoidedSignatures int64      `json:"voidedSignatures"`
}

// PreviewRevocation counts a key's entries, under all of its ids, and changes nothing.
func (ps *Projects) PreviewRevocation(ctx context.Context, caller acl.Caller, name, keyID string, keep Keep) (preview Preview, err error) {
	p, key, err := ps.findKey(ctx, caller, name, keyID)
	if err != nil {
		return preview, err
	}
	kept, err := ps.resolve(ctx, key, keep, ps.store.Now())
	if err != nil {
		return preview, err
	}
	var size int64
	if kept != nil {
		preview.Kept, size = kept, kept.Size
	}
	var ids []string
	for _, k := range p.Ring.Keys {
		if k.Public.Equal(key.Public) {
			ids = append(ids, k.ID)
		}
	}
	preview.KeptSignatures, preview.VoidedSignatures, err = ps.ledger.Count(ctx, name, ids, size)
	return preview, err
}
