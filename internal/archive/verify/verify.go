// Package verify judges signed snapshots with no store and no token. A [Claim] is what somebody's files say,
// a [Trust] is whom the person who verifies believes, and a [Verdict] is what the one proves of the other.
package verify

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/voidkeys/voidkeys/internal/host/memo"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/ledger/proof"
	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

// Trust is what vouches for signatures. It needs Keys or LedgerKey, and serves any number of claims at once.
type Trust struct {
	Keys      *Keys
	LedgerKey *proof.Key // under which a receipt must verify, and name Project
	Project   string
	Witnesses []proof.Witness // all must have cosigned the checkpoint of a claim's own receipt
	Mirror    *Mirror

	signed *memo.Map[string, struct{}] // checkpoints that LedgerKey has passed; many receipts share one
}

// Mirror is a copy of the ledger, from which receipts are made. They are verified like any others.
type Mirror struct {
	Name string
	Open func() (*ledger.Source, error) // called for each receipt
}

// basis says what a verdict of this trust rests on.
func (t Trust) basis() Basis {
	b := Basis{LedgerKey: t.LedgerKey != nil}
	if t.Keys != nil {
		b.ReadAt, b.ListedAt, b.SavedList = t.Keys.readAt, t.Keys.recordedAt, t.Keys.name
	}
	return b
}

var errNoTrust = errors.New("there is nothing to trust; give a key list or the ledger's key")

// Check has each thing that is trusted make its own check. All must pass.
func (t Trust) Check(ctx context.Context, c Claim) (v Verdict, err error) {
	if t.Keys == nil && t.LedgerKey == nil {
		return Verdict{}, errNoTrust
	}
	v = Verdict{Size: len(c.Snapshot), SHA256: sha256.Sum256(c.Snapshot), Basis: t.basis()}
	if t.Keys != nil {
		kept, err := t.checkSignature(ctx, c)
		if hasCode(err, receiver.CodeUnknownKey) && !t.Keys.recordedAt.IsZero() {
			err = fmt.Errorf("%w\nthe list is the mirror's last for project %q; if you expect another project, name it with --project", err, t.Project)
		}
		if err != nil {
			return Verdict{}, t.Keys.explain(err)
		}
		v.KeyID = c.Signature.KeyID
		v.keep(kept, t.Keys)
	}
	if t.LedgerKey != nil {
		v.Recorded, v.Ledger, err = t.checkReceipt(c)
		if err != nil {
			return Verdict{}, err
		}
	}
	if t.Keys == nil {
		v.KeyID = v.Recorded.Signature.KeyID // Nothing vouches for the id in a signature file.
	}
	v.Witnessed, err = t.checkWitnesses(c)
	if err != nil {
		return Verdict{}, err
	}
	return v, nil
}

// checkSignature returns an entry only if the key is revoked and the signature is kept.
func (t Trust) checkSignature(ctx context.Context, c Claim) (*receiver.Entry, error) {
	receipt, err := t.keptReceipt(ctx, c)
	if err != nil {
		return nil, err
	}
	kept, err := receiver.VerifySnapshotWithReceipt(ctx, t.Keys.set, c.Snapshot, c.Signature, receipt)
	switch {
	case err == nil:
		return kept, nil
	case hasCode(err, receiver.CodeKeysUnavailable):
		return nil, fmt.Errorf("--keys: %w\ncheck the URL, which ends in /api/keys or /api/projects/NAME/keys", err)
	case hasCode(err, receiver.CodeBadSnapshotSignature):
		return nil, c.mismatch(err, func(original []byte) error {
			_, err := receiver.VerifySnapshotWithReceipt(ctx, t.Keys.set, original, c.Signature, receipt)
			return err
		})
	}
	return nil, withName(c.name, err)
}

// keptReceipt returns the receipt to offer if the key is revoked. The list is read here only to choose one.
func (t Trust) keptReceipt(ctx context.Context, c Claim) ([]byte, error) {
	if len(c.keptReceipt) > 0 {
		c.Receipt = c.keptReceipt
	}
	if t.Mirror == nil {
		return c.Receipt, nil
	}
	key, err := t.Keys.revokedKey(ctx, c.Signature.KeyID)
	if err != nil {
		return nil, fmt.Errorf("--keys: %w", err)
	}
	tree := key.Tree()
	if tree.Size == 0 {
		return c.Receipt, nil
	}
	receipt, err := t.Mirror.receipt(c, tree.Size, tree.Except...)
	if errors.Is(err, ledger.ErrNotInMirror) {
		err = withName(c.name, fmt.Errorf("%s: the key %s is revoked, and its revocation does not keep this signature\n%w", receiver.CodeRevokedKey, key.ID, err))
	}
	return receipt, err
}

// checkReceipt returns the entry if the ledger recorded this signature of this snapshot for the project.
func (t Trust) checkReceipt(c Claim) (_ *receiver.Entry, ledgerName string, err error) {
	text, from := c.Receipt, c.receiptName
	if t.Mirror != nil {
		from = "--ledger"
		text, err = t.Mirror.receipt(c, ledger.Latest)
		if err != nil {
			return nil, "", err
		}
	}
	receipt, err := receiver.ParseReceipt(text)
	if err != nil {
		return nil, "", withName(from, err)
	}
	if err := t.checkCheckpoint(receipt.Checkpoint); err != nil {
		return nil, "", withName(from, err)
	}
	entry, err := receipt.Prove(receipt.Tree)
	if err != nil {
		return nil, "", withName(from, err)
	}
	if err := entry.Match(c.Snapshot, c.Signature); err != nil {
		return nil, "", c.mismatch(err, func(original []byte) error { return entry.Match(original, c.Signature) })
	}
	if entry.Project != t.Project {
		return nil, "", withName(from, fmt.Errorf("the receipt is for project %q, not %q; if that is the project you expect, name it with --project", entry.Project, t.Project))
	}
	return &entry, proof.Origin(receipt.Checkpoint), nil
}

// checkCheckpoint passes if the ledger signed a checkpoint.
func (t Trust) checkCheckpoint(checkpoint []byte) error {
	_, err := t.signed.Get(string(checkpoint), func(string) (struct{}, error) {
		return struct{}{}, t.LedgerKey.CheckCheckpoint(checkpoint)
	})
	return err
}

// checkWitnesses passes if all have cosigned a tree that holds the signature.
func (t Trust) checkWitnesses(c Claim) (cosignatures []Cosignature, err error) {
	if len(t.Witnesses) == 0 {
		return nil, nil
	}
	receipt, err := receiver.ParseReceipt(c.Receipt)
	if err != nil {
		return nil, withName(c.receiptName, err)
	}
	for _, witness := range t.Witnesses {
		found, err := witness.Find(receipt.Checkpoint)
		if err != nil {
			return nil, withName(c.receiptName, fmt.Errorf(`%w; fetch the receipt with "voidkeys receipt --witness NAME"`, err))
		}
		cosignatures = append(cosignatures, Cosignature{witness.Name(), found.At})
	}
	entry, err := receipt.Prove(receipt.Tree)
	if err == nil {
		err = entry.Match(c.Snapshot, c.Signature)
	}
	return cosignatures, withName(c.receiptName, err)
}

// receipt makes a claim's receipt for the tree of a size, from an entry that is not excepted if there is one.
func (m *Mirror) receipt(c Claim, size int64, except ...wire.Exception) ([]byte, error) {
	source, err := m.Open()
	if err != nil {
		return nil, err
	}
	sig, err := base64.StdEncoding.DecodeString(c.Signature.Sig)
	if err != nil {
		return nil, withName(c.name, errors.New(`the signature's "sig" is not base64`))
	}
	receipt, err := source.Receipt(base64.StdEncoding.EncodeToString(sig), size, except...)
	return []byte(receipt), withName(m.Name, err)
}

// withName puts the name of a file before its error, if there is one. The files of a manifest have no name here,
// since its report names them.
func withName(name string, err error) error {
	if name == "" || err == nil {
		return err
	}
	return fmt.Errorf("%s: %w", name, err)
}

func hasCode(err error, code receiver.Code) bool {
	failed, ok := errors.AsType[*receiver.Error](err)
	return ok && failed.Code == code
}
