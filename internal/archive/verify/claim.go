package verify

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/archive/evidence"
	"github.com/voidkeys/voidkeys/internal/wire/textfile"
	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

// Claim is a snapshot, and what is offered as its proof. None of it is known to be true.
type Claim struct {
	Snapshot  []byte
	Signature receiver.Signature
	Receipt   []byte // empty if there is none
	FromBody  bool   // the snapshot and the signature were taken out of a webhook body

	name, receiptName string // of the files, for errors
	keptReceipt       []byte // if it is set, what the key list is checked with in place of Receipt
}

// File is what a file holds, as it was saved. One with no name was not given.
type File struct {
	Name    string
	Content []byte
}

// ReadClaim makes a claim of a snapshot with its signature or its receipt, or of a saved webhook body.
func ReadClaim(file, signature, receipt File) (c Claim, err error) {
	c = Claim{Snapshot: file.Content, name: file.Name, receiptName: receipt.Name}
	if receipt.Name != "" {
		c.Receipt, err = ReadReceipt(receipt.Content)
		if err == nil && len(c.Receipt) == 0 {
			err = errors.New("this is empty, so it is no receipt")
		}
		if err != nil {
			return c, withName(receipt.Name, err)
		}
	}
	switch {
	case signature.Name != "":
		c.Signature, err = evidence.ReadSignature(signature.Content)
		return c, withName(signature.Name, err)
	case receipt.Name != "":
		return c.withRecordedSignature()
	}
	return c.asBody()
}

// withRecordedSignature takes the signature from the receipt's entry, unless the file is a webhook
// body, which has its own. A file that the entry itself records is a snapshot, whatever it holds.
func (c Claim) withRecordedSignature() (Claim, error) {
	entry, unread := claimedEntry(c.Receipt)
	if unread != nil || entry.Match(c.Snapshot, entry.Signature) != nil {
		if body, err := c.asBody(); err == nil {
			return body, nil
		}
	}
	c.Signature = entry.Signature
	return c, withName(c.receiptName, unread)
}

// claimedEntry proves a receipt against its own tree, for which nobody has vouched.
func claimedEntry(text []byte) (receiver.Entry, error) {
	receipt, err := receiver.ParseReceipt(text)
	if err != nil {
		return receiver.Entry{}, err
	}
	return receipt.Prove(receipt.Tree)
}

// asBody reads the file as a webhook body.
func (c Claim) asBody() (Claim, error) {
	// A body's snapshot is in base64, which no change of text encoding alters.
	body, err := textfile.Decode(c.Snapshot)
	if err != nil {
		return c, withName(c.name, err)
	}
	c.FromBody = true
	c.Snapshot, c.Signature, err = receiver.ExtractSnapshot(body)
	if errors.Is(err, receiver.ErrNoSnapshot) || hasCode(err, receiver.CodeInvalidJSON) {
		err = fmt.Errorf("%w, so there is nothing to check; if the file is itself a snapshot, add --signature", err)
	}
	return c, withName(c.name, err)
}

// ReadReceipt takes the receipt out of a saved reply of the API or of "voidkeys sign". Any other text is only decoded.
func ReadReceipt(saved []byte) ([]byte, error) {
	text, err := textfile.Decode(saved)
	var reply struct {
		Receipt string `json:"receipt"`
	}
	if err == nil && json.Unmarshal(text, &reply) == nil && reply.Receipt != "" {
		return []byte(reply.Receipt), nil
	}
	return text, err
}
