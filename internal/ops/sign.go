package ops

import (
	"context"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// The bodies of these operations are large, so the API has a reader for each. They take the room that they
// need in the store themselves, since only the signer knows whether a signature will be recorded.

// Snapshot is the input of SignSnapshot and SignSeal.
type Snapshot struct {
	Snapshot    wire.Snapshot
	WithReceipt bool
}

// Signed is a signature, with its receipt if that was asked for.
type Signed struct {
	wire.Signature
	Receipt string `json:"receipt,omitzero"`
}

// SignSnapshot signs one snapshot.
var SignSnapshot = declare(Declaration{
	Name: "signSnapshot", Method: "POST", Path: inProject + "/sign", DefaultPath: "/api/sign", Scope: acl.Sign, NeedsServer: true,
}, func(ctx context.Context, c *Call, in Snapshot) (out Signed, err error) {
	if in.WithReceipt {
		out.Signature, out.Receipt, err = c.Signer.SnapshotWithReceipt(ctx, c.Caller, c.Project, in.Snapshot)
	} else {
		out.Signature, err = c.Signer.Snapshot(ctx, c.Caller, c.Project, in.Snapshot)
	}
	return out, err
})

// SignSeal signs the seal of an archive.
var SignSeal = declare(Declaration{
	Name: "signSeal", Method: "POST", Path: inProject + "/sign/seal", Scope: acl.Sign, NeedsServer: true,
}, func(ctx context.Context, c *Call, in Snapshot) (out Signed, err error) {
	out.Signature, out.Receipt, err = c.Signer.Seal(ctx, c.Caller, c.Project, in.Snapshot, in.WithReceipt)
	return out, err
})

// Batch is the input of SignBatch.
type Batch struct {
	Snapshots    []wire.Snapshot
	WithReceipts bool
}

// SignedBatch has a signature for each snapshot, in order.
type SignedBatch struct {
	Signatures []wire.Signature `json:"signatures"`
	Receipts   []string         `json:"receipts,omitzero"`
}

// SignBatch signs several snapshots with one key.
var SignBatch = declare(Declaration{
	Name: "signBatch", Method: "POST", Path: inProject + "/sign/batch", Scope: acl.Sign, NeedsServer: true,
}, func(ctx context.Context, c *Call, in Batch) (out SignedBatch, err error) {
	if in.WithReceipts {
		out.Signatures, out.Receipts, err = c.Signer.BatchWithReceipts(ctx, c.Caller, c.Project, in.Snapshots)
	} else {
		out.Signatures, err = c.Signer.Batch(ctx, c.Caller, c.Project, in.Snapshots)
	}
	return out, err
})

// SignedWebhook is the headers to send with a webhook's body.
type SignedWebhook struct {
	Headers map[string]string `json:"headers"`
}

// SignWebhook signs a body that the caller will deliver itself.
var SignWebhook = declare(Declaration{
	Name: "signWebhook", Method: "POST", Path: inProject + "/sign/webhook", Scope: acl.Publish, NeedsServer: true,
}, func(ctx context.Context, c *Call, body []byte) (SignedWebhook, error) {
	signed, err := c.Signer.Webhook(ctx, c.Caller, c.Project, body)
	headers := make(map[string]string, len(signed))
	for _, h := range signed {
		headers[h.Name] = h.Value
	}
	return SignedWebhook{headers}, err
})

// OlderSignature is the input of RecordSignature.
type OlderSignature struct {
	Snapshot  wire.Snapshot
	Signature wire.Signature
}

// Recorded is the receipt of a signature.
type Recorded struct {
	Receipt string `json:"receipt"`
}

// RecordSignature enters a signature that the ledger lacks.
var RecordSignature = declare(Declaration{
	Name: "recordSignature", Method: "POST", Path: inProject + "/receipts", Scope: acl.Sign, NeedsServer: true,
}, func(ctx context.Context, c *Call, in OlderSignature) (Recorded, error) {
	receipt, err := c.Signer.RecordOlder(ctx, c.Caller, c.Project, in.Snapshot, in.Signature)
	return Recorded{receipt}, err
})
