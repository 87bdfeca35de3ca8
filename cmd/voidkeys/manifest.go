package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/voidkeys/voidkeys/internal/archive/manifest"
	"github.com/voidkeys/voidkeys/sdk/go/client"
)

// manifestReport shows progress, and gives each failure one line through show.
func (c *console) manifestReport(show func(line string)) (report manifest.Report, done func()) {
	tell, done := c.progress()
	return manifest.Report{
		Progress: tell,
		Failure: func(path string, err error) {
			done()
			show(path + ": " + strings.ReplaceAll(err.Error(), "\n", "; "))
		},
	}, done
}

// editManifest runs a change that an interrupt ends in good order. cures says what to do about a kind of fault.
func editManifest(ctx context.Context, con *console, open func(manifest.Report) (*manifest.Editor, error), cures map[error]string,
	change func(context.Context, *manifest.Editor) (manifest.Tally, error), summary string,
) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	report, done := con.manifestReport(func(line string) { con.note("%s", line) })
	fail := report.Failure
	report.Failure = func(path string, err error) {
		for fault, cure := range cures {
			if errors.Is(err, fault) {
				err = fmt.Errorf("%w; %s", err, cure)
			}
		}
		fail(path, err)
	}
	editor, err := open(report)
	if err != nil {
		return err
	}
	defer editor.Close()

	tally, err := change(ctx, editor)
	done()
	con.note(summary, tally.Done, tally.Skipped, tally.Failed)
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

func (c *signCmd) signManifest(ctx context.Context, con *console, server *client.Client) error {
	options := manifest.SignOptions{MaxSize: min(int64(c.MaxSnapshot), manifest.LargestFile), Receipts: c.Receipt, Changed: c.Changed}
	if c.Keys != "" {
		keys, err := openKeys(c.Keys)
		if err != nil {
			return err
		}
		options.Verifier = keys.Verifier(ctx)
	}
	open := func(report manifest.Report) (*manifest.Editor, error) { return manifest.Create(*c.Manifest, report) }
	cures := map[error]string{
		manifest.ErrChanged:  "restore it, or add --changed to sign it as it is now",
		manifest.ErrTooLarge: fmt.Sprintf("if the server takes more than %s, give its --max-snapshot here too", c.MaxSnapshot),
	}
	return editManifest(ctx, con, open, cures, func(ctx context.Context, e *manifest.Editor) (manifest.Tally, error) {
		return e.Sign(ctx, server, c.Files, options)
	}, "Files: %d signed, %d signed already, %d failed.")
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
	open := func(report manifest.Report) (*manifest.Editor, error) { return manifest.Edit(*c.Manifest, report) }
	cures := map[error]string{manifest.ErrNotRecorded: "give a token to record it now"}
	return editManifest(ctx, con, open, cures, func(ctx context.Context, e *manifest.Editor) (manifest.Tally, error) {
		return e.AddReceipts(ctx, server, options)
	}, "Receipts: %d added, %d there already, %d failed.")
}
