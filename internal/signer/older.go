package signer

import (
	"cmp"
	"context"
	"encoding/base64"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// RecordOlder records, as of now, a signature that was made without an entry, and returns its receipt.
// It signs nothing, so it needs no KMS. A signature that has an entry already gets the receipt of that one.
func (s *Signer) RecordOlder(ctx context.Context, caller acl.Caller, project string, snapshot wire.Snapshot, signature wire.Signature) (string, error) {
	if err := caller.May(acl.Sign, project); err != nil {
		return "", err
	}
	if wire.IsSeal(snapshot.Bytes()) {
		// Nothing shows that its signer was asked for a seal, and an entry would vouch for that.
		return "", errSeal("the snapshot")
	}
	var receipt string
	err := s.untilFresh(ctx, caller, func(ctx context.Context, checked int64) error {
		entry, err := s.checkOlder(ctx, caller, project, snapshot, signature)
		if err != nil {
			return err
		}
		receipt, err = s.config.Ledger.ReceiptForCaller(ctx, project, entry.Sig)
		if acl.CodeOf(err) != acl.NotRecorded {
			return err
		}
		if err := s.mayRecord(caller, 1); err != nil {
			return err
		}
		receipts, err := s.config.Ledger.CommitWithReceipts(ctx, ledger.Request{Signatures: []ledger.Signature{entry}, Checked: checked})
		if err == nil {
			receipt = receipts[0]
		}
		return err
	})
	return receipt, err
}

// checkOlder returns the entry of a signature that may be recorded.
func (s *Signer) checkOlder(ctx context.Context, caller acl.Caller, project string, snapshot wire.Snapshot, signature wire.Signature) (entry ledger.Signature, err error) {
	view := s.config.View
	p, err := view.Project(ctx, project)
	if err != nil {
		return entry, err
	}
	if err := cmp.Or(s.config.Store.Barred(), view.Current(p, view.Now())); err != nil {
		return entry, err
	}
	key, found := p.Ring.Find(signature.KeyID)
	switch {
	case p.Ring.Policy.Ledger == keyring.Off:
		return entry, errLedgerOff(project)
	case !found:
		return entry, acl.Refuse(acl.KeyNotFound, "project %q has no key %.100q; check that the signature is this project's", project, signature.KeyID)
	case !key.RevokedAt.IsZero():
		return entry, acl.Refuse(acl.InvalidSignature, "key %s is revoked, so nothing shows that this signature is older than the theft; sign the snapshot again", key.ID)
	}
	sig, valid := wire.VerifySnapshot(key.Public, snapshot, signature)
	if !valid {
		return entry, acl.Refuse(acl.InvalidSignature, "this is not the signature of key %s over these bytes; send the snapshot exactly as it was signed", key.ID)
	}
	// One signature has several spellings in base64, and is recorded under the one that this service gives out.
	return ledger.Signature{
		Project: project, KeyID: key.ID, SHA256: wire.Digest(snapshot.Bytes()), Sig: base64.StdEncoding.EncodeToString(sig), Actor: caller.ID,
	}, nil
}
