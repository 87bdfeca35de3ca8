package api

import (
	"crypto/ed25519"
	"encoding/base64"
	"strings"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/ledger"
)

// lookupBody has room for the most signatures that a lookup takes, indented and with escapes.
var lookupBody = bodyRule{what: "the body", limit: 16 * kib, copies: withCopy, cure: "ask for fewer signatures at once"}

// lookUpReceipts needs no token, so all of its callers together draw on the share of one token.
// Fetching a single receipt draws on none, and so never waits for that memory.
func lookUpReceipts(c *call) error {
	if err := c.RequireProject(c.ctx()); err != nil {
		return err
	}
	sigs, size, err := c.readLookup()
	if err != nil {
		return err
	}
	if err := c.draw(c.api.replies, int64(len(sigs))*receiptCost); err != nil {
		return err
	}
	found, err := c.Ledger.Lookup(c.ctx(), c.Project, sigs, size)
	if err != nil {
		return err
	}
	receipts := make([]*string, len(found))
	for i := range found {
		if found[i] != "" {
			receipts[i] = &found[i]
		}
	}
	return c.ok(map[string][]*string{"receipts": receipts}, nil)
}

// readLookup returns the signatures as the ledger spells them.
func (c *call) readLookup() (sigs []string, size int64, err error) {
	const usage = `send {"sigs":["<base64>",…]}, and if wanted "size", the number of entries in the tree`
	var request struct {
		Sigs []string `json:"sigs"`
		Size *int64   `json:"size"`
	}
	if err := c.readJSON(lookupBody, &request, usage); err != nil {
		return nil, 0, err
	}
	switch {
	case request.Sigs == nil:
		return nil, 0, acl.Refuse(acl.InvalidJSON, "sigs is missing; %s", usage)
	case len(request.Sigs) > ledger.MaxLookup:
		return nil, 0, acl.Refuse(acl.InvalidRequest, "sigs has %d signatures; ask for at most %d at once", len(request.Sigs), ledger.MaxLookup)
	case request.Size != nil && *request.Size < 0:
		return nil, 0, acl.Refuse(acl.InvalidRequest, "size is negative; give the number of entries in the tree, or leave it out for the latest")
	}
	for i, text := range request.Sigs {
		sig, err := base64.RawStdEncoding.DecodeString(toRawStandard.Replace(text))
		if err != nil || len(sig) != ed25519.SignatureSize {
			return nil, 0, acl.Refuse(acl.InvalidRequest, `sigs/%d is not a signature's 64 bytes in base64; give the "sig" of the signature object`, i)
		}
		sigs = append(sigs, base64.StdEncoding.EncodeToString(sig))
	}
	if request.Size == nil {
		return sigs, ledger.Latest, nil
	}
	return sigs, *request.Size, nil
}

// toRawStandard lets a caller use either alphabet, with padding or without.
var toRawStandard = strings.NewReplacer("-", "+", "_", "/", "=", "")
