package manifest

import (
	"context"
	"fmt"

	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/sdk/go/client"
	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

// KeptSource looks up the receipts that the lines of revoked keys need, many in one request. It accepts
// nothing: a [Check] verifies each like one from anywhere else.
type KeptSource struct {
	Server  *client.Client
	Revoked []wire.Key
}

// lookUp finds the receipt of each row that needs one for a kept tree and does not hold it. A nil source finds none.
func (s *KeptSource) lookUp(ctx context.Context, rows []*row) error {
	if s == nil {
		return nil
	}
	for _, key := range s.Revoked {
		tree := key.Tree()
		if tree.Size == 0 {
			continue
		}
		var lacking []*row
		for _, r := range rows {
			if r.Signature.KeyID == key.ID && !suffices(r.Receipt, key) {
				lacking = append(lacking, r)
			}
		}
		if err := lookUp(ctx, s.Server, lacking, new(uint64(tree.Size))); err != nil {
			message := fmt.Sprintf("key %q is revoked, and the receipts cannot be fetched: %v", key.ID, err)
			return &receiver.Error{Code: receiver.CodeKeysUnavailable, Message: message}
		}
		for _, r := range lacking {
			// The server gives an entry that stands if there is one, so a Check need not ask it again.
			proved, stands := judge(*r.found, tree)
			r.withdrawn = proved && !stands
		}
	}
	return nil
}

// suffices reports whether a receipt leaves nothing to look up.
func suffices(text string, key wire.Key) bool {
	receipt, err := receiver.ParseReceipt([]byte(text))
	if err != nil {
		return false
	}
	if key.Kept != nil && receipt.Tree == (receiver.Tree{Size: key.Kept.Size, Root: key.Kept.Root}) {
		return true
	}
	_, stands := judge(text, key.Tree())
	return stands
}

// judge reports whether a receipt proves an entry in a tree, and whether that entry stands.
func judge(text string, tree wire.KeptTree) (proved, stands bool) {
	receipt, err := receiver.ParseReceipt([]byte(text))
	if err != nil {
		return false, false
	}
	entry, err := receipt.Prove(receiver.Tree{Size: tree.Size, Root: tree.Root})
	return err == nil, err == nil && tree.Holds(receipt.Index, entry.Actor, entry.SHA256)
}

// keptReceipt returns the receipt with which to check a row against the key list.
func (r row) keptReceipt() (string, error) {
	switch {
	case r.found == nil:
		return r.Receipt, nil
	case *r.found == "":
		return "", r.refuse("this signature is not among those that are kept")
	case r.withdrawn:
		return "", r.refuse("the sender has withdrawn this signature")
	}
	return *r.found, nil
}

func (r row) refuse(reason string) error {
	message := fmt.Sprintf("key %q is revoked, and %s", r.Signature.KeyID, reason)
	return &receiver.Error{Code: receiver.CodeRevokedKey, Message: message}
}
