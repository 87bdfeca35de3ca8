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

	box, err := newSandbox(ctx, con)
	if err != nil {
		return err
	}
	play(box)
	switch {
	case ctx.Err() != nil:
		err = errors.New("interrupted")
	case box.err != nil:
		err = fmt.Errorf("the demo failed: %w", box.err)
	}
	if err := errors.Join(err, box.close()); err != nil {
		return err
	}
	return con.lines([]string{"", "The forgery was refused, and all three honest files were proved. The temporary folder is deleted."})
}

var tokenID = regexp.MustCompile(`tok_\w+`)

// play is the story.
func play(box *sandbox) {
	box.say("Start a server in a temporary folder. It records each signature in a ledger.")
	url := box.serve()
	as := func(tokenFile string) string { return " --url " + url + " --token-file " + tokenFile }
	asAdmin := as("voidkeys-data/admin.token")
	keys := " --keys " + url + "/api/keys"

	box.say("Save the ledger's public key, which is all that a reader will have to trust.")
	box.run("ledger show --key"+asAdmin+" > ledger.key", 0, "")

	box.say("Make two tokens that may sign: one for a publisher, and one for a laptop.")
	box.run("token create --name publisher --scope sign"+asAdmin+" > publisher.token", 0, "")
	output := box.run("token create --name laptop --scope sign"+asAdmin+" > laptop.token", 0, "")
	leaked := tokenID.FindString(output)

	box.say("The publisher signs an archive of two articles.")
	box.write("archive/monday.txt", "The bridge is open.")
	box.write("archive/tuesday.txt", "The library is open.")
	signArchive := "sign --manifest archive/manifest.jsonl archive" + as("publisher.token")
	box.run(signArchive, 0, "2 signed")

	box.say("The laptop's token leaks, and a thief signs a forgery with it.")
	box.write("forged.txt", "The bridge is for sale.")
	box.run("sign forged.txt"+as("laptop.token")+" > forged.sig", 0, "")

	box.say("Nobody has noticed, so the publisher adds a third article.")
	box.write("archive/wednesday.txt", "The market is open.")
	box.run(signArchive, 0, "1 signed, 2 signed already")

	box.say("The forgery verifies, since its signature is real.")
	checkForgery := "verify forged.txt --signature forged.sig" + keys
	box.run(checkForgery, 0, "verified:")

	box.say("The leak is found. Withdraw what that token signed in the last hour.")
	box.run("withdraw --actor "+leaked+" --since 1h --yes"+asAdmin, 0, "and 1 voided")

	box.say("The same check refuses the forgery.")
	box.run(checkForgery, exitFailure, "withdrawn")

	box.say("Gather into one file the evidence for the articles and for the seal, which is their signed list.")
	box.run("evidence --manifest archive/manifest.jsonl --out evidence.txt"+keys, 0, "")

	box.say("With the server stopped, prove all three articles, from before the forgery and after it.")
	box.stopServer()
	box.run("verify --manifest archive/manifest.jsonl --complete --evidence evidence.txt --ledger-key ledger.key", 0, "verified: 3 ")
}
