package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/wire/textfile"
	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

// evidence is what the files that were given to verify hold. None of it is known to be true.
type evidence struct {
	snapshot  []byte // as it was read, unless it is from a body
	signature receiver.Signature
	receipt   []byte // nil if none was given
	fromBody  bool

	keptReceipt []byte // if it is set, what the key list is checked with in place of receipt
}

func (c *verifyCmd) evidence(con *console) (evidence, error) {
	content, err := c.read(con)
	if err != nil {
		return evidence{}, fmt.Errorf("%s: %w", c.File, withoutPath(err))
	}
	e := evidence{snapshot: content}
	if c.Receipt != "" {
		e.receipt, err = readReceipt(c.Receipt)
		if err != nil {
			return e, fmt.Errorf("%s: %w", c.Receipt, err)
		}
	}
	if c.Signature != "" {
		e.signature, err = readSignature(c.Signature)
		if err != nil {
			return e, fmt.Errorf("%s: %w", c.Signature, err)
		}
		return e, nil
	}
	if c.Receipt != "" {
		return c.withRecordedSignature(e)
	}
	return c.fromBody(e)
}

func (c *verifyCmd) read(con *console) ([]byte, error) {
	if c.File == "-" {
		return io.ReadAll(con.in)
	}
	return os.ReadFile(c.File)
}

// withRecordedSignature takes the signature from the receipt's entry, unless the file is a webhook
// body, which has its own. A file that the entry itself records is a snapshot, whatever it holds.
func (c *verifyCmd) withRecordedSignature(e evidence) (evidence, error) {
	entry, unread := claimedEntry(e.receipt)
	if unread != nil || entry.Match(e.snapshot, entry.Signature) != nil {
		if body, err := c.fromBody(e); err == nil {
			return body, nil
		}
	}
	if unread != nil {
		return e, fmt.Errorf("%s: %w", c.Receipt, unread)
	}
	e.signature = entry.Signature
	return e, nil
}

// claimedEntry proves a receipt against its own tree, for which nobody has vouched.
func claimedEntry(text []byte) (receiver.Entry, error) {
	receipt, err := receiver.ParseReceipt(text)
	if err != nil {
		return receiver.Entry{}, err
	}
	return receipt.Prove(receipt.Tree)
}

// fromBody reads the file as a webhook body.
func (c *verifyCmd) fromBody(e evidence) (evidence, error) {
	// A body's snapshot is in base64, which no change of text encoding alters.
	body, err := textfile.Decode(e.snapshot)
	if err != nil {
		return e, fmt.Errorf("%s: %w", c.File, err)
	}
	e.fromBody = true
	e.snapshot, e.signature, err = receiver.ExtractSnapshot(body)
	switch {
	case errors.Is(err, receiver.ErrNoSnapshot), hasCode(err, receiver.CodeInvalidJSON):
		err = fmt.Errorf("%s: %w, so there is nothing to check; if the file is itself a snapshot, add --signature", c.File, err)
	case err != nil:
		err = fmt.Errorf("%s: %w", c.File, err)
	}
	return e, err
}

func readSignature(path string) (receiver.Signature, error) {
	var signature receiver.Signature
	text, err := textfile.Read(path)
	if err != nil {
		return signature, withoutPath(err)
	}
	if n := bytes.Count(text, []byte(`"sig"`)); n > 1 {
		return signature, fmt.Errorf("this holds %d signatures; keep only the line of the snapshot to be verified", n)
	}
	if json.Unmarshal(text, &signature) != nil || signature.Sig == "" {
		return signature, errors.New(`this is not a signature; --signature takes the {"alg","keyId","sig"} object that "voidkeys sign" prints`)
	}
	return signature, nil
}

func readReceipt(path string) ([]byte, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	if len(text) == 0 {
		return nil, errors.New("this is empty, so it is no receipt")
	}
	return receiptIn(text), nil
}

// receiptIn takes the receipt out of a saved reply of the API or of "voidkeys sign". Any other text comes back as it is.
func receiptIn(text []byte) []byte {
	var reply struct {
		Receipt string `json:"receipt"`
	}
	if json.Unmarshal(text, &reply) == nil && reply.Receipt != "" {
		return []byte(reply.Receipt)
	}
	return text
}

// parseTree returns the tree of a checkpoint, or of a receipt in any form that verify takes.
func parseTree(saved []byte) (ledger.Tree, error) {
	text, err := textfile.Decode(saved)
	if err != nil {
		return ledger.Tree{}, err
	}
	return ledger.ParseTree(receiptIn(text))
}
