package manifest

import (
	"context"
	"fmt"

	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/sdk/go/client"
	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

// KeptSource looks up the receipts that the lines of revoked keys need, many in one request. It only
// fetches them: a [Check] verifies each like one from anywhere else.
type KeptSource struct {
	Server  *client.Client
	Revoked []wire.Key
}

// lookUp finds the receipt of each row that needs one for a kept tree and does not hold it.
func (s *KeptSource) lookUp(ctx context.Context, rows []*row) error {
	for _, key := range s.Revoked {
		if key.Kept == nil {
			continue
		}
		var lacking []*row
		for _, r := range rows {
			if r.Signature.KeyID == key.ID && !isForTree(r.Receipt, key.Kept) {
				lacking = append(lacking, r)
			}
		}
		if err := lookUp(ctx, s.Server, lacking, new(uint64(key.Kept.Size))); err != nil {
			message := fmt.Sprintf("key %q is revoked, and the receipts cannot be fetched: %v", key.ID, err)
			return &receiver.Error{Code: receiver.CodeKeysUnavailable, Message: message}
		}
	}
	return nil
}

func isForTree(text string, kept *wire.Kept) bool {
	receipt, err := receiver.ParseReceipt([]byte(text))
	return err == nil && receipt.Tree == receiver.Tree{Size: kept.Size, Root: kept.Root}
}

// keptReceipt returns the receipt with which to check a row against the key list.
func (r row) keptReceipt() (string, error) {
	switch {
	case r.found == nil:
		return r.Receipt, nil
	case *r.found == "":
		message := fmt.Sprintf("key %q is revoked, and this signature is not among those that are kept", r.Signature.KeyID)
		return "", &receiver.Error{Code: receiver.CodeRevokedKey, Message: message}
	}
	return *r.found, nil
}
