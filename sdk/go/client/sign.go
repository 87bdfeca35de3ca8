package client

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Signature is the signature object that travels with a snapshot. It converts to the receiver package's type.
type Signature struct {
	Alg   string `json:"alg"`
	KeyID string `json:"keyId"`
	Sig   string `json:"sig"`
}

func (s Signature) malformed() bool {
	sig, err := base64.StdEncoding.DecodeString(s.Sig)
	return err != nil || len(sig) != ed25519.SignatureSize || s.Alg == "" || s.KeyID == ""
}

func isReceipt(text string) bool { return strings.HasPrefix(text, "c2sp.org/tlog-proof@") }

// Sign signs exactly these bytes with the project's active key. It needs the scope "sign".
func (c *Client) Sign(ctx context.Context, snapshot []byte) (Signature, error) {
	signature, _, err := c.sign(ctx, "sign", snapshot, false)
	return signature, err
}

// SignWithReceipt is [Client.Sign], and also returns the receipt which proves that the ledger holds
// the signature.
func (c *Client) SignWithReceipt(ctx context.Context, snapshot []byte) (Signature, string, error) {
	return c.sign(ctx, "sign", snapshot, true)
}

// Seal signs the seal of an archive: text that begins with the line "voidkeys-seal-v1", which [Client.Sign]
// is refused. Never give it text that someone else wrote. It needs the scope "sign".
func (c *Client) Seal(ctx context.Context, seal []byte) (Signature, error) {
	signature, _, err := c.sign(ctx, "sign/seal", seal, false)
	return signature, err
}

// SealWithReceipt is [Client.Seal], and also returns the receipt.
func (c *Client) SealWithReceipt(ctx context.Context, seal []byte) (Signature, string, error) {
	return c.sign(ctx, "sign/seal", seal, true)
}

func (c *Client) sign(ctx context.Context, path string, snapshot []byte, withReceipt bool) (Signature, string, error) {
	var reply struct {
		Signature
		Receipt string
	}
	err := c.do(ctx, request{
		path: path, query: receiptQuery(withReceipt), contentType: typeBytes, body: snapshot,
		wanted: "signature",
		read: func(text []byte) bool {
			return json.Unmarshal(text, &reply) == nil && !reply.malformed() && (!withReceipt || isReceipt(reply.Receipt))
		},
	})
	if err != nil {
		return Signature{}, "", err
	}
	return reply.Signature, reply.Receipt, nil
}

// SignBatch signs all the snapshots with one key, or none of them. The signatures are in their order.
// By default a server takes 1,000 snapshots in a batch, and 16 MiB once they are in base64.
func (c *Client) SignBatch(ctx context.Context, snapshots [][]byte) ([]Signature, error) {
	signatures, _, err := c.signBatch(ctx, snapshots, false)
	return signatures, err
}

// SignBatchWithReceipts is [Client.SignBatch], and also returns a receipt for each signature.
func (c *Client) SignBatchWithReceipts(ctx context.Context, snapshots [][]byte) ([]Signature, []string, error) {
	return c.signBatch(ctx, snapshots, true)
}

func (c *Client) signBatch(ctx context.Context, snapshots [][]byte, withReceipts bool) ([]Signature, []string, error) {
	body, err := json.Marshal(map[string]any{"snapshots": snapshots})
	if err != nil {
		return nil, nil, err
	}
	var reply struct {
		Signatures []Signature
		Receipts   []string
	}
	err = c.do(ctx, request{
		path: "sign/batch", query: receiptQuery(withReceipts), contentType: typeJSON, body: body, items: len(snapshots),
		wanted: "signatures",
		read: func(text []byte) bool {
			if json.Unmarshal(text, &reply) != nil || (withReceipts && len(reply.Receipts) != len(snapshots)) {
				return false
			}
			return len(reply.Signatures) == len(snapshots) && !slices.ContainsFunc(reply.Signatures, Signature.malformed)
		},
	})
	if err != nil {
		return nil, nil, err
	}
	return reply.Signatures, reply.Receipts, nil
}

func receiptQuery(wanted bool) url.Values {
	if !wanted {
		return nil
	}
	return url.Values{"receipt": {"true"}}
}

// ReceiptOptions choose the tree of the ledger in which an entry is proved. By default it is the latest.
type ReceiptOptions struct {
	Size    *uint64 // the tree of this size, such as the one that a revoked key keeps
	Witness string  // the earliest checkpoint that the witness of this name has cosigned
}

// Receipt fetches the receipt of a signature's first entry in the ledger, and needs no token.
// For the size of a revoked key's "keptLater", it is that of an entry that is not withdrawn, if there is one.
// If there is no entry, the code is "not_recorded".
func (c *Client) Receipt(ctx context.Context, signature Signature, options ReceiptOptions) (string, error) {
	sig, err := base64.StdEncoding.DecodeString(signature.Sig)
	if err != nil || len(sig) == 0 {
		return "", errors.New(`the signature's "sig" is not base64`)
	}
	query := url.Values{}
	if options.Size != nil {
		query.Set("size", strconv.FormatUint(*options.Size, 10))
	}
	if options.Witness != "" {
		query.Set("witness", options.Witness)
	}
	var receipt string
	err = c.do(ctx, request{
		path: "receipts/" + base64.RawURLEncoding.EncodeToString(sig), open: true, query: query,
		wanted: "receipt",
		read: func(text []byte) bool {
			receipt = string(text)
			return isReceipt(receipt)
		},
	})
	if err != nil {
		return "", err
	}
	return receipt, nil
}

// Record enters in the ledger, as of now, a signature that was made without it, and returns the receipt.
// A signature that has an entry gets the receipt of that one. It needs the scope "sign".
func (c *Client) Record(ctx context.Context, snapshot []byte, signature Signature) (string, error) {
	body, err := json.Marshal(map[string]any{"snapshotBytes": snapshot, "signature": signature})
	if err != nil {
		return "", err
	}
	var reply struct{ Receipt string }
	err = c.do(ctx, request{
		path: "receipts", contentType: typeJSON, body: body,
		wanted: "receipt",
		read:   func(text []byte) bool { return json.Unmarshal(text, &reply) == nil && isReceipt(reply.Receipt) },
	})
	if err != nil {
		return "", err
	}
	return reply.Receipt, nil
}
