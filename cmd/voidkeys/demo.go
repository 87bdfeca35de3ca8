package main

import (
	"context"
	"errors"
	"fmt"
	"os/signal"
	"regexp"
	"syscall"
)

type demoCmd struct{}

func (*demoCmd) Help() string {
	return `Signs an archive, leaks a token, withdraws the forgery and proves the rest offline, showing each command as it runs it. ` +
		`It has a server and a temporary folder of its own, reads none of your settings, and leaves nothing behind.

Example:

    voidkeys demo`
}

func (*demoCmd) Run(ctx context.Context, con *console) error {
	ctx, stop := untilStopped(ctx)
	defer stop()
	ctx, stopAtPipe := signal.NotifyContext(ctx, syscall.SIGPIPE) // "voidkeys demo | head" must clean up too
	defer stopAtPipe()

	box, err := newSandbox(con)
	if err != nil {
		return err
	}
	err = (&demo{sandbox: box}).play(ctx)
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	if err := errors.Join(err, box.close()); err != nil {
		return err
	}
	return con.lines([]string{"", "The forgery was refused, and all three honest files were proved. The temporary folder is deleted."})
}

// demo is the story, and what its later steps need from the earlier ones.
type demo struct {
	*sandbox
	url    string // the server's
	leaked string // the id of the token that leaks
}

var tokenID = regexp.MustCompile(`tok_\w+`)

func (d *demo) play(ctx context.Context) error {
	for _, step := range []struct {
		says string
		do   func(context.Context) error
	}{
		{"Start a server in a temporary folder. It records each signature in a ledger.", d.start},
		{"Save the ledger's public key, which is all that a reader will have to trust.", d.pinKey},
		{"Make two tokens that may sign: one for a publisher, and one for a laptop.", d.makeTokens},
		{"The publisher signs an archive of two articles.", d.signArchive},
		{"The laptop's token leaks, and a thief signs a forgery with it.", d.forge},
		{"Nobody has noticed, so the publisher adds a third article.", d.addArticle},
		{"The forgery verifies, since its signature is real.", d.acceptForgery},
		{"The leak is found. Withdraw what that token signed in the last hour.", d.withdraw},
		{"The same check refuses the forgery.", d.refuseForgery},
		{"Gather into one file the evidence for the articles and for the seal, which is their signed list.", d.gatherEvidence},
		{"With the server stopped, prove all three articles, from before the forgery and after it.", d.proveOffline},
	} {
		if err := d.con.lines([]string{"", "# " + step.says}); err != nil {
			return err
		}
		if err := step.do(ctx); err != nil {
			return fmt.Errorf("the demo failed: %w", err)
		}
	}
	return nil
}

func (d *demo) start(ctx context.Context) (err error) {
	d.url, err = d.serve(ctx)
	return err
}

// as is the flags that call the server with the token in a file.
func (d *demo) as(tokenFile string) string { return " --url " + d.url + " --token-file " + tokenFile }

func (d *demo) asAdmin() string { return d.as("voidkeys-data/admin.token") }

func (d *demo) keys() string { return " --keys " + d.url + "/api/keys" }

func (d *demo) pinKey(ctx context.Context) error {
	return d.expect(ctx, "ledger show --key"+d.asAdmin()+" > ledger.key", 0, "")
}

func (d *demo) makeTokens(ctx context.Context) error {
	if err := d.expect(ctx, "token create --name publisher --scope sign"+d.asAdmin()+" > publisher.token", 0, ""); err != nil {
		return err
	}
	output, err := d.run(ctx, "token create --name laptop --scope sign"+d.asAdmin()+" > laptop.token", 0)
	d.leaked = tokenID.FindString(output)
	return err
}

func (d *demo) signArchive(ctx context.Context) error {
	if err := errors.Join(d.write("archive/monday.txt", "The bridge is open."), d.write("archive/tuesday.txt", "The library is open.")); err != nil {
		return err
	}
	return d.expect(ctx, d.signing(), 0, "2 signed")
}

func (d *demo) signing() string {
	return "sign --manifest archive/manifest.jsonl archive" + d.as("publisher.token")
}

func (d *demo) forge(ctx context.Context) error {
	if err := d.write("forged.txt", "The bridge is for sale."); err != nil {
		return err
	}
	return d.expect(ctx, "sign forged.txt"+d.as("laptop.token")+" > forged.sig", 0, "")
}

func (d *demo) addArticle(ctx context.Context) error {
	if err := d.write("archive/wednesday.txt", "The market is open."); err != nil {
		return err
	}
	return d.expect(ctx, d.signing(), 0, "1 signed, 2 signed already")
}

func (d *demo) checkingForgery() string { return "verify forged.txt --signature forged.sig" + d.keys() }

func (d *demo) acceptForgery(ctx context.Context) error {
	return d.expect(ctx, d.checkingForgery(), 0, "verified:")
}

func (d *demo) withdraw(ctx context.Context) error {
	return d.expect(ctx, "withdraw --actor "+d.leaked+" --since 1h --yes"+d.asAdmin(), 0, "and 1 voided")
}

func (d *demo) refuseForgery(ctx context.Context) error {
	return d.expect(ctx, d.checkingForgery(), exitFailure, "withdrawn")
}

func (d *demo) gatherEvidence(ctx context.Context) error {
	return d.expect(ctx, "evidence --manifest archive/manifest.jsonl --out evidence.txt"+d.keys(), 0, "")
}

func (d *demo) proveOffline(ctx context.Context) error {
	d.stopServer()
	return d.expect(ctx, "verify --manifest archive/manifest.jsonl --complete --evidence evidence.txt --ledger-key ledger.key", 0, "verified: 3 ")
}
