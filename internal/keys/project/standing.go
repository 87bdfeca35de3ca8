package project

import (
	"context"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/ledger"
)

// Standing says whether receivers still accept a signature.
type Standing string

// The standings.
const (
	Trusted   Standing = "trusted" // its key is not revoked
	StillKept Standing = "kept"    // its key is revoked, and it is among what was kept
	Voided    Standing = "void"    // its key is revoked, and it is not
	Unknown   Standing = "unknown" // what its key keeps is a tree that this ledger does not have
)

// StandingOf judges an entry of the ledger by its key. Only a signature's first entry counts.
func StandingOf(key keyring.Key, index int64) Standing {
	switch {
	case key.RevokedAt.IsZero():
		return Trusted
	case key.Kept != nil && index < key.Kept.Size:
		return StillKept
	}
	return Voided
}

// Recorded is a signature's first entry, and what has become of it.
type Recorded struct {
	ledger.Listed
	Standing Standing
	// ReceiptSize is the size of the tree whose receipt receivers need, or ledger.Latest if any will do.
	ReceiptSize int64
}

// FindSignature looks up a signature, in padded standard base64.
func (ps *Projects) FindSignature(ctx context.Context, caller acl.Caller, name, sig string) (found Recorded, err error) {
	if err := caller.May(acl.Read, name); err != nil {
		return found, err
	}
	p, err := ps.read(ctx, name)
	if err != nil {
		return found, err
	}
	found.Listed, err = ps.ledger.Find(ctx, name, sig)
	if err != nil {
		return found, err
	}
	key, known := p.Ring.Find(found.KeyID)
	if !known {
		return found, acl.Refuse(acl.KeyNotFound, "the ledger says that key %.100q made this signature, but project %q does not list that key", found.KeyID, name)
	}
	found.Standing, found.ReceiptSize = StandingOf(key, found.Index), ledger.Latest
	if key.Kept == nil {
		return found, nil
	}
	extends, err := ps.ledger.Extends(ctx, ledger.Tree{N: key.Kept.Size, Hash: key.Kept.Root})
	if !extends {
		found.Standing = Unknown
	}
	if found.Standing == StillKept {
		found.ReceiptSize = key.Kept.Size
	}
	return found, err
}
