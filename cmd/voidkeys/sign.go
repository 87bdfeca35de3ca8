package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/voidkeys/voidkeys/internal/archive/manifest"
	"github.com/voidkeys/voidkeys/sdk/go/client"
)

type signCmd struct {
	Files   []string `arg:"" name:"file" help:"A snapshot, signed byte for byte; - is standard input. With --manifest, a file or a folder."`
	Receipt bool     `help:"Add each signature's receipt from the ledger to its line."`

	Manifest string `notempty:"" placeholder:"FILE" help:"Add a line for each file that this manifest lacks, and seal it."`
	manifestFlags
	Name          string   `placeholder:"NAME" help:"With --manifest, the archive's name, which the seal carries. Default: the last seal's, or the root folder's."`
	Changed       bool     `help:"With --manifest, accept the files that have changed since they were signed."`
	ForgetMissing bool     `help:"With --manifest, accept that listed files have gone from the named paths."`
	Exclude       []string `sep:"none" placeholder:"PATTERN" help:"With --manifest, leave out what fits this pattern, and take it off the list. It is remembered. Repeat it for several."`
	Include       []string `sep:"none" placeholder:"PATTERN" help:"With --manifest, remove this exclusion, spelt as the seal has it."`
	Keys          string   `notempty:"" placeholder:"URL|FILE" help:"With --manifest, check every signature against this key list, and sign again the files whose signatures are void but not withdrawn."`
	SignAgain     bool     `help:"With --keys, also sign the files whose signatures a token's withdrawal may have voided. You vouch that none is a forgery."`
	MaxSnapshot   size     `group:"limits" default:"${snapshot}" placeholder:"SIZE" help:"With --manifest, the largest file that gets a signature of its own. Only the seal covers a larger one."`

	remoteFlags
}

func (*signCmd) Help() string {
	return `Prints one signature object a line, in the order of the files, and stops at the first failure. For many files use --manifest, which keeps each signature with its file's name, seals the whole list, goes on past a failure, and can be interrupted and run again.

Examples:

    voidkeys sign --token-file voidkeys-data/admin.token article.json > article.sig
    voidkeys sign --token-file publisher.token --manifest archive/manifest.jsonl archive`
}

func (c *signCmd) Validate() error {
	switch {
	case c.Manifest == "" && (c.Changed || c.ForgetMissing || c.Keys != "" || c.Name != "" || len(c.Exclude)+len(c.Include) > 0):
		return errors.New("--changed, --forget-missing, --exclude, --include, --name and --keys are for a manifest; add --manifest")
	case c.SignAgain && c.Keys == "":
		return errors.New("--sign-again replaces signatures that a key list refuses; add --keys")
	case c.Manifest != "" && slices.Contains(c.Files, "-"):
		return errors.New("a manifest lists files, so it cannot take standard input")
	}
	for _, pattern := range slices.Concat(c.Exclude, c.Include) {
		if err := manifest.CheckPattern(pattern); err != nil {
			return err
		}
	}
	return c.checkManifestFlags(c.Manifest)
}

func (c *signCmd) Run(ctx context.Context, con *console, call *kong.Context) error {
	server, err := c.client(call)
	if err != nil {
		return err
	}
	if c.Manifest != "" {
		return c.signManifest(ctx, con, server)
	}
	if len(c.Files) > 1 && con.watched {
		con.note("These lines name no files. To keep each signature with its file's name, use --manifest.")
	}
	for _, name := range c.Files {
		line, err := c.sign(ctx, con, server, name)
		if err != nil {
			return fmt.Errorf("%s: %w", name, withServerHint(err))
		}
		if err := con.json(line); err != nil {
			return err
		}
	}
	return nil
}

// signed is a line of output.
type signed struct {
	client.Signature
	Receipt string `json:"receipt,omitzero"`
}

func (c *signCmd) sign(ctx context.Context, con *console, server *client.Client, name string) (line signed, err error) {
	snapshot, err := readSnapshot(con, name)
	if err != nil {
		return line, err
	}
	if c.Receipt {
		line.Signature, line.Receipt, err = server.SignWithReceipt(ctx, snapshot)
	} else {
		line.Signature, err = server.Sign(ctx, snapshot)
	}
	return line, err
}
