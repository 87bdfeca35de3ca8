package project

import (
	"context"
	"slices"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// keepSuccessors keeps the signatures of the pending keys that were revoked with an active one. Such a key has some if
// it started while the revocation was being committed, or by the clock of a replica that is ahead.
func (ps *Projects) keepSuccessors(ctx context.Context, caller acl.Caller, request Revocation, result *Result) error {
	name, ring := result.Project.Name(), result.Project.Ring
	revoked, _ := ring.Find(request.KeyID)
	keep := Keep{Until: request.Keep.Until, All: request.Keep.All || request.Keep.withdraws(), Except: request.Keep.Except}
	for _, change := range slices.Clone(result.Changes) {
		if keep.IsZero() || change.Kind != keyring.Withdrawn || change.Key.Public.Equal(revoked.Public) {
			continue
		}
		signed, err := ps.ledger.Survey(ctx, name, ring.IDs(change.Key), wire.KeptTree{})
		if err != nil {
			return err
		}
		if signed.VoidedSignatures == 0 {
			continue
		}
		successor := Revocation{KeyID: change.Key.ID, Keep: keep}
		kept, err := ps.revoke(ctx, caller, name, successor)
		if err != nil {
			return err
		}
		result.add(kept)
		if err := ps.finishKeeping(ctx, caller, successor, result); err != nil {
			return err
		}
	}
	return nil
}
