package main

import (
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

// outsideFlags name what vouches for a signature when the service does not.
type outsideFlags struct {
	Ledger  *string  `placeholder:"DIR" help:"A mirror or an export of the ledger, from which to make the receipts that are needed."`
	Witness []string `sep:"none" placeholder:"KEY" help:"The public key of a witness that must have cosigned the checkpoint of --receipt. Repeat it to require several."`
}

// withMirrorReceipt adds the receipt for the tree of a size, if there is a mirror to make it from.
func (c *verifyCmd) withMirrorReceipt(t *trust, e evidence, size int64) (evidence, error) {
	source, err := t.mirror()
	if source == nil {
		return e, err
	}
	sig, err := base64.StdEncoding.DecodeString(e.signature.Sig)
	if err != nil {
		return e, withName(c.File, errors.New(`the signature's "sig" is not base64`))
	}
	receipt, err := source.Receipt(base64.StdEncoding.EncodeToString(sig), size)
	if err != nil {
		return e, fmt.Errorf("%s: %w", *c.Ledger, err)
	}
	e.receipt = []byte(receipt)
	return e, nil
}

// withKeptReceipt adds the receipt that a revoked key's signature needs. The list is read here only for
// the size of the kept tree: the receipt is then verified like one from anywhere else.
func (c *verifyCmd) withKeptReceipt(t *trust, e evidence) (evidence, error) {
	if len(e.keptReceipt) > 0 {
		e.receipt = e.keptReceipt
	}
	if c.Ledger == nil {
		return e, nil
	}
	list, err := t.keyList()
	if err != nil {
		return e, fmt.Errorf("--keys: %w", err)
	}
	for _, k := range list.Revoked {
		if k.ID != e.signature.KeyID || k.Kept == nil {
			continue
		}
		e, err = c.withMirrorReceipt(t, e, k.Kept.Size)
		if errors.Is(err, ledger.ErrNotInMirror) {
			err = withName(c.File, fmt.Errorf("%s: the key %s is revoked, and its revocation does not keep this signature\n%w", receiver.CodeRevokedKey, k.ID, err))
		}
		break
	}
	return e, err
}

// checkWitnesses returns a line for each witness, if all have cosigned a tree that holds the signature.
func (c *verifyCmd) checkWitnesses(t *trust, e evidence) (lines []string, err error) {
	if len(c.Witness) == 0 {
		return nil, nil
	}
	receipt, err := receiver.ParseReceipt(e.receipt)
	if err != nil {
		return nil, withName(c.Receipt, err)
	}
	for _, witness := range t.witnesses {
		found, err := witness.Find(receipt.Checkpoint)
		if err != nil {
			return nil, withName(c.Receipt, fmt.Errorf(`%w; fetch the receipt with "voidkeys receipt --witness NAME"`, err))
		}
		lines = append(lines, fmt.Sprintf("witnessed: at %s by %s", stamp(found.At), witness.Name()))
	}
	entry, err := receipt.Prove(receipt.Tree)
	if err == nil {
		err = entry.Match(e.snapshot, e.signature)
	}
	if err != nil {
		return nil, withName(c.Receipt, err)
	}
	return lines, nil
}
