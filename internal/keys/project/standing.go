package project

import (
	"context"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// PublishedKeys is a ledger.KeyReader.
func PublishedKeys(tx *store.Tx, name string) (ledger.Keys, error) {
	rows, err := read(tx, `WHERE name = $1`, name)
	if good := seal.Good(rows); len(good) == 1 {
		return good[0].publishedKeys(), err
	}
	return nil, err
}

func (p Project) publishedKeys() ledger.Keys {
	keys := make(ledger.Keys, len(p.Ring.Keys))
	for _, k := range p.Ring.Keys {
		keys[k.ID] = PublicKey(k)
	}
	return keys
}

// Recorded is the entry by which a signature stands, or else its first.
type Recorded struct {
	ledger.Listed
	// ReceiptSize is the size of the tree whose receipt receivers need, or ledger.Latest if any will do.
	ReceiptSize int64
}

// FindSignature looks up a signature, in padded standard base64.
func (ps *Projects) FindSignature(ctx context.Context, caller acl.Caller, name, sig string) (found Recorded, err error) {
	if err := caller.May(acl.Read, name); err != nil {
		return found, err
	}
	found.Listed, err = ps.ledger.Find(ctx, name, sig)
	found.ReceiptSize = ledger.Latest
	if err != nil || found.Standing != ledger.StillKept {
		return found, err
	}
	p, err := ps.read(ctx, name)
	found.ReceiptSize = p.publishedKeys()[found.KeyID].Tree().Size
	return found, err
}
