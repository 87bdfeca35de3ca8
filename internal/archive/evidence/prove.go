package evidence

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

// complete fetches the receipts that some signatures lack.
func (u *update) complete(ctx context.Context, w *Writer, all []*Signed) error {
	// A receipt under the ledger's present key is as good as a new one, so a file does not grow for nothing.
	unproved := lacking(all, func(s *Signed) bool {
		return s.anyEntry(func(r Receipt, _ ledger.Entry) bool { return u.vouched[r.Tree()] })
	})
	if err := u.fetch(ctx, unproved, wire.KeptTree{Size: u.tree.N, Root: u.tree.Hash}); err != nil {
		return err
	}
	for _, key := range u.list.Revoked {
		for _, tree := range keptTrees(key) {
			unkept := lacking(all, func(s *Signed) bool { return s.Signature.KeyID != key.ID || s.standsIn(tree) })
			if err := u.fetch(ctx, unkept, tree); err != nil {
				return err
			}
		}
	}
	for _, witness := range u.info.Witnesses {
		if err := u.fetchCosigned(ctx, w, all, witness); err != nil {
			return err
		}
	}
	return nil
}

func lacking(all []*Signed, has func(*Signed) bool) []*Signed {
	return slices.DeleteFunc(slices.Clone(all), has)
}

// keptTrees returns both of a revoked key's trees, since a verifier may understand only "kept".
func keptTrees(key wire.Key) (trees []wire.KeptTree) {
	if key.Kept != nil {
		trees = append(trees, wire.KeptTree{Size: key.Kept.Size, Root: key.Kept.Root})
	}
	if key.KeptLater != nil {
		trees = append(trees, *key.KeptLater)
	}
	return trees
}

// fetch gives each signature its receipt for a tree, if it has an entry there.
func (u *update) fetch(ctx context.Context, wanting []*Signed, tree wire.KeptTree) error {
	if len(wanting) == 0 || tree.Size == 0 || tree.Size > u.tree.N {
		return nil
	}
	signatures := make([]receiver.Signature, len(wanting))
	for i, s := range wanting {
		signatures[i] = s.Signature
	}
	texts, err := u.source.receipts(ctx, signatures, tree)
	if err != nil {
		return err
	}
	for i, text := range texts {
		if text == "" {
			continue
		}
		r, _, err := wanting[i].parseReceipt(text)
		if err != nil {
			return err
		}
		switch {
		case r.Size == tree.Size && r.Root == tree.Root:
			wanting[i].Receipts = withReceipts(wanting[i].Receipts, r)
		case u.tree == ledger.Tree{N: tree.Size, Hash: tree.Root}: // A kept tree may be of a ledger that is gone.
			return errors.New("the ledger gave a receipt that is not for its own checkpoint; if it is being restored, try again afterwards")
		}
	}
	return nil
}

// fetchCosigned gives each signature its receipt for the earliest checkpoint that a witness cosigned.
// One request finds that checkpoint for the oldest entry, and it is then the earliest for all the others that it holds.
func (u *update) fetchCosigned(ctx context.Context, w *Writer, all []*Signed, witness string) error {
	byWitness := func(checkpoint []byte) bool { return bytes.Contains(checkpoint, []byte("\n— "+witness+" ")) }
	wanting := lacking(all, func(s *Signed) bool {
		return len(s.Receipts) == 0 || slices.ContainsFunc(s.Receipts, func(r Receipt) bool {
			return slices.ContainsFunc(u.held.CheckpointsOf(r.Tree()), byWitness)
		})
	})
	slices.SortFunc(wanting, func(a, b *Signed) int { return cmp.Compare(a.Receipts[0].Index, b.Receipts[0].Index) })
	for len(wanting) > 0 {
		oldest := wanting[0]
		wanting = wanting[1:]
		text, err := u.Server.witnessed(ctx, oldest.Signature, witness)
		if err != nil {
			return err
		}
		if text == "" {
			continue
		}
		r, checkpoint, err := oldest.parseReceipt(text)
		if err != nil {
			return err
		}
		w.Checkpoint(checkpoint)
		oldest.Receipts = withReceipts(oldest.Receipts, r)
		within, _ := slices.BinarySearchFunc(wanting, r.Size, func(s *Signed, size int64) int { return cmp.Compare(s.Receipts[0].Index, size) })
		if err := u.fetch(ctx, wanting[:within], wire.KeptTree{Size: r.Size, Root: r.Root}); err != nil {
			return err
		}
		wanting = wanting[within:]
	}
	return nil
}

// parseReceipt refuses one that does not prove this signature, which might be another's entry.
func (s *Signed) parseReceipt(text string) (Receipt, []byte, error) {
	r, checkpoint, err := ParseReceipt(text)
	if err != nil {
		return r, nil, err
	}
	if _, ok := s.entry(r); !ok {
		return r, nil, fmt.Errorf("the ledger's receipt for the snapshot %s does not prove its signature; the server or the mirror is damaged", s.SHA256)
	}
	return r, checkpoint, nil
}

func (s *Signed) entry(r Receipt) (ledger.Entry, bool) {
	e, err := r.Prove()
	return e, err == nil && e.Type == "snapshot" && e.SHA256 == s.SHA256 && e.Sig == s.Signature.Sig
}

// anyEntry reports whether a receipt that proves the signature passes a test.
func (s *Signed) anyEntry(test func(Receipt, ledger.Entry) bool) bool {
	return slices.ContainsFunc(s.Receipts, func(r Receipt) bool {
		e, ok := s.entry(r)
		return ok && test(r, e)
	})
}

func (s *Signed) standsIn(tree wire.KeptTree) bool {
	return s.anyEntry(func(r Receipt, e ledger.Entry) bool {
		return r.Size == tree.Size && r.Root == tree.Root && tree.Holds(r.Index, e.Actor, e.SHA256)
	})
}

// fault returns why the evidence will not prove a signature, so that its owner hears of it while something can be done.
func (u *update) fault(s *Signed) error {
	key, _ := u.list.find(s.Signature.KeyID)
	switch {
	case !key.RevokedAt.IsZero() && !slices.ContainsFunc(keptTrees(key), s.standsIn):
		return fmt.Errorf("void: the key %.80q is revoked, and no receipt shows that this signature is kept; ask the signer to sign it again", key.ID)
	case len(s.Receipts) == 0:
		return errors.New(`unrecorded: the ledger has no entry for its signature, so nothing proves its date; the signer can record it with "voidkeys receipt"`)
	}
	return nil
}
