package project

import (
	"context"
	"math"
	"slices"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// Preview is what a revocation does to a key's signatures, under all of its ids.
type Preview struct {
	Kept      *wire.Kept     `json:"kept"`
	KeptLater *wire.KeptTree `json:"keptLater,omitzero"`
	// ExceptionsHidden says that there are too many for the key list, so that only Kept counts.
	ExceptionsHidden bool `json:"exceptionsHidden,omitzero"`
	ledger.Survey
	VoidedBefore int64 `json:"voidedBefore,omitzero"` // by what the key kept until now
	// Copies counts the signatures that the queue made from those that are voided. They are withdrawn too, which revokes their keys.
	Copies int `json:"copies,omitzero"`
	// Doubts says why the key may have made signatures that the ledger lacks. Those are void, and are not counted.
	Doubts []Doubt `json:"doubts,omitempty"`
}

// PreviewRevocation changes nothing.
func (ps *Projects) PreviewRevocation(ctx context.Context, caller acl.Caller, name, keyID string, keep Keep) (Preview, error) {
	if err := caller.May(acl.Read, name); err != nil {
		return Preview{}, err
	}
	previewer, err := ps.Previewer(ctx)
	if err != nil {
		return Preview{}, err
	}
	return previewer.Revocation(ctx, caller, name, keyID, keep)
}

// Previewer makes the previews of many keys with one reading of the audit chain.
type Previewer struct {
	projects *Projects
	doubts   Doubts
}

// Previewer knows of the doubts that there are at present.
func (ps *Projects) Previewer(ctx context.Context) (Previewer, error) {
	doubts, err := ps.Doubts(ctx)
	return Previewer{ps, doubts}, err
}

// Revocation is PreviewRevocation.
func (pv Previewer) Revocation(ctx context.Context, caller acl.Caller, name, keyID string, keep Keep) (Preview, error) {
	ps := pv.projects
	p, key, err := ps.findKey(ctx, caller, name, keyID)
	if err != nil {
		return Preview{}, err
	}
	keeping, err := ps.keeping(ctx, p.Ring, key, keep, ps.store.Now())
	if err != nil {
		return Preview{}, err
	}
	return pv.Effect(ctx, p, key, keeping)
}

// Effect compares one of a project's keys with that key revoked, and keeping something else.
func (pv Previewer) Effect(ctx context.Context, p Project, key keyring.Key, keeping keyring.Keeping) (preview Preview, err error) {
	ps := pv.projects
	preview = Preview{Kept: keeping.Kept, KeptLater: keeping.KeptLater(), ExceptionsHidden: keeping.Hidden(), Doubts: pv.doubts.Of(p.Name(), key)}
	ids, after := p.Ring.IDs(key), key
	after.RevokedAt, after.Keeping = ps.store.Now(), keeping
	tree := PublicKey(after).Tree()
	if keeping.Unfinished && !keeping.Hidden() {
		tree.Size = math.MaxInt64 // it will take in what is signed meanwhile
	}
	preview.Survey, err = ps.ledger.Survey(ctx, p.Name(), ids, tree)
	if err != nil {
		return preview, err
	}
	keys := p.publishedKeys()
	for _, id := range ids {
		keys[id] = PublicKey(after)
	}
	preview.Copies, err = ps.countCopies(ctx, p, keys)
	if err != nil || key.RevokedAt.IsZero() {
		return preview, err
	}
	before, err := ps.ledger.Survey(ctx, p.Name(), ids, PublicKey(key).Tree())
	preview.VoidedBefore, preview.Unchecked = before.VoidedSignatures, preview.Unchecked || before.Unchecked
	return preview, err
}

// countCopies returns how many signatures withdrawCopies would withdraw if a project had these keys, which it changes.
func (ps *Projects) countCopies(ctx context.Context, p Project, keys ledger.Keys) (int, error) {
	counted := map[string]bool{}
	for range len(p.Ring.Keys) {
		copies, err := ps.ledger.StrayCopies(ctx, p.Name(), keys)
		if err != nil {
			return 0, err
		}
		before := len(counted)
		for _, c := range copies {
			counted[c.Sig] = true
			key := keys[c.KeyID] // if it is trusted this does nothing, and the queue has copied none of its signatures
			tree := key.Tree()
			tree.Except = append(slices.Clone(tree.Except), wire.Exception{SHA256: c.SHA256})
			key.KeptLater = &tree
			keys[c.KeyID] = key
		}
		if len(counted) == before {
			break
		}
	}
	return len(counted), nil
}
