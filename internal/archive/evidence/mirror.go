package evidence

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

// mirror is one project in a mirror or an export.
type mirror struct {
	*ledger.Source
	project string
}

func (m mirror) latest(context.Context) (v view, err error) {
	v.checkpoint, v.tree, err = m.Checkpoint()
	if err != nil {
		return v, err
	}
	v.info = m.Info()
	if v.info.Key == "" {
		return v, fmt.Errorf(`the mirror's %s, which has the ledger's keys, is lost or damaged; use another copy`, ledger.LabelFile)
	}
	list, found, err := m.KeyList(v.tree, m.project)
	if err != nil {
		return v, err
	}
	if !found {
		return v, fmt.Errorf("the mirror has recorded no key list of project %q; name another with --project, or use a later mirror", m.project)
	}
	v.listText = string(list.JSON)
	receipt, err := m.ReceiptAt(list.Index)
	if err == nil {
		v.listReceipt, _, err = ParseReceipt(receipt)
	}
	return v, err
}

func (m mirror) receipts(ctx context.Context, signatures []receiver.Signature, tree wire.KeptTree) ([]string, error) {
	found := make([]string, len(signatures))
	for i, signature := range signatures {
		receipt, err := m.Receipt(signature.Sig, tree.Size, tree.Except...)
		if err != nil && !errors.Is(err, ledger.ErrNotInMirror) {
			return nil, err
		}
		found[i] = receipt
	}
	return found, ctx.Err()
}

// findSignatures gives each snapshot that came with no signature those that the mirror records.
func (m mirror) findSignatures(c *collection) error {
	return m.EachSignature(func(recorded ledger.Signature) {
		digest, err := hex.DecodeString(recorded.SHA256)
		if err != nil || len(digest) != len(Digest{}) || recorded.Project != m.project {
			return
		}
		if s := c.byDigest[Digest(digest)]; s != nil && s.bare {
			s.add(receiver.Signature(wire.NewSignature(recorded.KeyID, recorded.Sig)))
		}
	})
}
