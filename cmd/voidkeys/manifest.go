package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/voidkeys/voidkeys/internal/archive/manifest"
	"github.com/voidkeys/voidkeys/internal/archive/verify"
	"github.com/voidkeys/voidkeys/internal/ledger/proof"
	"github.com/voidkeys/voidkeys/sdk/go/client"
)

type rootFlag struct {
	Root string `notempty:"" placeholder:"DIR" help:"With --manifest, the folder where its paths start. Default: the manifest's own."`
}

// manifestFlags are those that sign and verify share.
type manifestFlags struct {
	rootFlag
	Seal     string `notempty:"" placeholder:"DIGEST" help:"With --manifest, require its last seal to be this one, so that an older copy cannot stand in."`
	Unsealed bool   `help:"With --manifest, take its lines as they stand if it has no valid seal. Nothing then shows that none was dropped."`
	JSON     bool   `name:"json" help:"With --manifest, print a JSON line for each file, and then one for the whole."`
}

func (f manifestFlags) checkManifestFlags(name string) error {
	switch {
	case name == "" && f != manifestFlags{}:
		return errors.New("--root, --seal, --unsealed and --json are for a manifest; add --manifest")
	case f.Seal != "" && !manifest.IsDigest(f.Seal):
		return errors.New("--seal takes the 64 hex digits of a seal's digest, as sign and verify print it")
	case f.Seal != "" && f.Unsealed:
		return errors.New("--seal requires a seal; leave out either it or --unsealed")
	}
	return nil
}

func (f manifestFlags) options() manifest.Options {
	return manifest.Options{Root: f.Root, Unsealed: f.Unsealed, Seal: f.Seal}
}

// cures say what to do about each kind of fault.
type cures map[error]string

func (c cures) add(err error, separator string) error {
	for fault, cure := range c {
		if errors.Is(err, fault) {
			return fmt.Errorf("%w%s%s", err, separator, cure)
		}
	}
	return err
}

var signCures = cures{
	manifest.ErrChanged:        "restore it, accept it with --changed, or leave it out with --exclude",
	manifest.ErrMissing:        "if it is listed, restore it or accept that with --forget-missing",
	manifest.ErrWithdrawn:      "remove the file and add --forget-missing, or leave it out with --exclude",
	manifest.ErrTokenWithdrawn: "if you know that the file is genuine, add --keys and --sign-again",
}

var signRefusals = cures{
	manifest.ErrOutside: "give --root a folder that holds it, here and when you verify",
	manifest.ErrNoSeal:  "nothing was changed; if you trust this copy of the manifest, --unsealed seals it as it stands",
	manifest.ErrBadSeal: "nothing was changed; restore the manifest from a copy that you trust. If only the seal's key is revoked, " +
		"--seal with the digest that you noted goes on from it. --unsealed seals the manifest as it stands",
}

var verifyRefusals = cures{
	manifest.ErrNoSeal:  "--unsealed checks each file that it lists, though not that the list is whole",
	manifest.ErrBadSeal: "--unsealed checks each file that it lists, though not that the list is whole",
}

// editManifest runs a change that an interrupt ends in good order.
func editManifest(ctx context.Context, editor *manifest.Editor, change func(context.Context) (manifest.Tally, error)) error {
	ctx, stop := untilStopped(ctx)
	defer stop()
	defer editor.Close()
	tally, err := change(ctx)
	switch {
	case err != nil && ctx.Err() != nil:
		return errors.New("interrupted; run the same command again to go on")
	case err != nil:
		return withServerHint(err)
	}
	return failedFiles(tally)
}

func failedFiles(tally manifest.Tally) error {
	if tally.Failed == 0 {
		return nil
	}
	return fmt.Errorf("%d of %d failed, and each is named above", tally.Failed, tally.Done+tally.Skipped+tally.Failed)
}

func (c *signCmd) signOptions(ctx context.Context) (manifest.SignOptions, error) {
	options := manifest.SignOptions{
		Name: c.Name, MaxSize: min(int64(c.MaxSnapshot), manifest.LargestFile), Receipts: c.Receipt,
		Changed: c.Changed, ForgetMissing: c.ForgetMissing, Exclude: c.Exclude, Include: c.Include,
		Renew: c.Keys != "", SignAgain: c.SignAgain,
	}
	published := strings.TrimRight(c.URL, "/") + "/api/projects/" + url.PathEscape(c.Project) + "/keys"
	keys, err := openKeys(cmp.Or(c.Keys, published))
	if err != nil {
		return options, err
	}
	options.Verifier, options.Revoked, err = keys.ForSigner(ctx)
	if err != nil {
		err = fmt.Errorf("the key list, which checks the seal, cannot be read: %w\ncheck --url and --project, or give the list with --keys", err)
	}
	return options, err
}

func (c *signCmd) signManifest(ctx context.Context, con *console, server *client.Client) error {
	collectSooner()
	options, err := c.signOptions(ctx)
	if err != nil {
		return err
	}
	editor, err := manifest.Create(c.Manifest, c.options(), con.fileReport(con.err, c.JSON, signCures))
	if err != nil {
		return err
	}
	return editManifest(ctx, editor, func(ctx context.Context) (manifest.Tally, error) {
		o, err := editor.Sign(ctx, server, c.Files, options)
		if err == nil || o.Tally != (manifest.Tally{}) {
			con.note("Files: %d signed, %d signed already, %d failed.", o.Done, o.Skipped, o.Failed)
			con.notes(outcomeLines(o))
		}
		if err == nil && c.JSON {
			err = con.json(totalsOf(o, nil))
		}
		return o.Tally, signRefusals.add(err, "\n")
	})
}

func (c *receiptCmd) addToManifest(ctx context.Context, con *console, call *kong.Context) error {
	options := manifest.ReceiptOptions{Tree: client.ReceiptOptions{Size: c.Size, Witness: c.Witness}, Record: c.hasCredentials()}
	server, err := c.publicClient()
	if options.Record {
		server, err = c.client(call)
	}
	if err != nil {
		return err
	}
	report := con.fileReport(con.err, false, cures{manifest.ErrNotRecorded: "give a token to record it now"})
	editor, err := manifest.Edit(c.Manifest, manifest.Options{Root: c.Root}, report)
	if err != nil {
		return err
	}
	return editManifest(ctx, editor, func(ctx context.Context) (manifest.Tally, error) {
		tally, err := editor.AddReceipts(ctx, server, options)
		con.note("Receipts: %d added, %d there already, %d failed.", tally.Done, tally.Skipped, tally.Failed)
		return tally, err
	})
}

func (c *verifyCmd) verifyManifest(ctx context.Context, con *console, check func(context.Context, *manifest.Manifest) (*verify.Summary, error)) error {
	collectSooner()
	options := c.options()
	options.Complete = c.Complete
	m, err := manifest.Open(c.Manifest, options, con.fileReport(con.out, c.JSON, nil))
	if err != nil {
		return err
	}
	defer m.Close()
	summary, err := check(ctx, m)
	if errors.Is(err, proof.ErrNotPostQuantum) {
		return err // --unsealed would check less, and cure nothing
	}
	if err != nil {
		return verifyRefusals.add(err, "\n")
	}
	o := summary.Manifest
	lines := slices.Insert(summary.Lines(), 1, outcomeLines(o)...)
	if c.JSON {
		err = con.json(totalsOf(o, lines))
	} else {
		err = con.lines(lines)
	}
	failed := failedFiles(o.Tally)
	if o.Done == 0 && o.Missing > 0 {
		failed = fmt.Errorf("%w\nif the files are in another folder, give it as --root", failed)
	}
	return errors.Join(err, failed)
}
