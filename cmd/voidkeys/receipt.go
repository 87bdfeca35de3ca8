package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/alecthomas/kong"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/sdk/go/client"
)

type receiptCmd struct {
	File      string  `arg:"" optional:"" notempty:"" help:"The snapshot; - is standard input. With it, a signature that the ledger lacks is recorded now, which needs a token."`
	Manifest  string  `notempty:"" placeholder:"FILE" help:"Add a receipt to each line of this manifest. With a token, signatures that the ledger lacks are recorded now."`
	Signature string  `placeholder:"FILE" help:"The signature object, as \"voidkeys sign\" printed it."`
	Size      *uint64 `placeholder:"N" help:"Prove the entry in the tree of this size, such as the one that a revoked key keeps. Default: the latest."`
	Witness   string  `notempty:"" placeholder:"NAME" help:"Prove the entry in the earliest checkpoint that this witness has cosigned."`
	rootFlag
	remoteFlags
}

func (*receiptCmd) Help() string {
	return `Prints the receipt of the signature's first entry.

To verify offline after a revocation, give --size the size of the key's "keptLater" in the key list or, if it has none, of its "kept". The receipt is then of an entry that is not withdrawn, if the signature has one.

Examples:

    voidkeys receipt --signature article.sig > article.tlog-proof
    voidkeys receipt --token-file publisher.token --signature old.sig old.json > old.tlog-proof
    voidkeys receipt --token-file publisher.token --manifest archive/manifest.jsonl`
}

func (c *receiptCmd) Validate() error {
	if (c.Signature == "") == (c.Manifest == "") {
		return errors.New("give either --signature or --manifest")
	}
	if c.Manifest != "" && c.File != "" {
		return errors.New("a manifest names its own files; leave out the snapshot")
	}
	if c.File != "" && c.Size != nil {
		return errors.New("an entry that is made now is in no earlier tree; leave out either --size or the snapshot")
	}
	if c.Witness != "" && (c.File != "" || c.Size != nil) {
		return errors.New("--witness chooses the tree of an entry that exists; leave out --size and the snapshot")
	}
	return nil
}

func (c *receiptCmd) Run(ctx context.Context, con *console, call *kong.Context) error {
	if c.Manifest != "" {
		return c.addToManifest(ctx, con, call)
	}
	signature, err := readSignature(c.Signature)
	if err != nil {
		return fmt.Errorf("--signature: %w", err)
	}
	var receipt string
	if c.File == "" {
		receipt, err = c.fetch(ctx, signature)
	} else {
		receipt, err = c.record(ctx, con, call, signature)
	}
	if err != nil {
		return withServerHint(err)
	}
	return con.raw(receipt)
}

func (c *receiptCmd) fetch(ctx context.Context, signature client.Signature) (string, error) {
	server, err := c.publicClient()
	if err != nil {
		return "", err
	}
	receipt, err := server.Receipt(ctx, signature, client.ReceiptOptions{Size: c.Size, Witness: c.Witness})
	if failed, ok := errors.AsType[*client.Error](err); ok && failed.Code == string(acl.NotRecorded) && c.Size == nil && c.Witness == "" {
		err = fmt.Errorf("%w\nto record an older signature now, give its snapshot and a token too", err)
	}
	return receipt, err
}

func (c *receiptCmd) record(ctx context.Context, con *console, call *kong.Context, signature client.Signature) (string, error) {
	server, err := c.client(call)
	if err != nil {
		return "", err
	}
	snapshot, err := readSnapshot(con, c.File)
	if err != nil {
		return "", fmt.Errorf("%s: %w", c.File, err)
	}
	return server.Record(ctx, snapshot, signature)
}
