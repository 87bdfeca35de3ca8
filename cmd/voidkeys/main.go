// Voidkeys keeps Ed25519 signing keys wrapped by AWS KMS, publishes their public halves, signs
// snapshots, rotates keys without failing a receiver, and delivers signed webhooks.
// Run "voidkeys --help" for the commands.
//
// This package holds flags and output only: every rule lives under internal.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"

	"github.com/alecthomas/kong"
)

// cli is the whole grammar. A command is a struct with a Run method and a Help method that gives
// an example. Run may take a context.Context, the *console and the *storeFlags, and what it acts on: an
// *instance.Instance for the store, an ops.Target for a server, a *target for either, or the *opener of all three.
// A command tagged changes names what it acts on. One tagged storeless ignores the store's flags, as do those under it.
// One tagged urgent goes on whatever becomes of its standard error. A text tagged notempty is empty only if it was left out.
type cli struct {
	Store   storeFlags       `embed:"" group:"store"`
	Version kong.VersionFlag `help:"Print the version."`

	Serve      serveCmd      `cmd:"" urgent:"" help:"Run the server: keys, signing, webhooks and the portal."`
	Demo       demoCmd       `cmd:"" storeless:"" help:"Watch a forgery be withdrawn and an archive be proved, in a temporary folder."`
	Init       initCmd       `cmd:"" help:"Create the store, the first key and an admin token."`
	Keys       keysCmd       `cmd:"" help:"List a project's keys."`
	Rotate     rotateCmd     `cmd:"" changes:"" help:"Hand signing over to a new key."`
	Revoke     revokeCmd     `cmd:"" changes:"" urgent:"" help:"Stop trusting a key, for good."`
	Withdraw   withdrawCmd   `cmd:"" changes:"" urgent:"" help:"Void what a leaked token signed, or single snapshots, and keep the rest."`
	Project    projectCmd    `cmd:"" help:"Manage projects and their rotation policies."`
	Token      tokenCmd      `cmd:"" help:"Manage API tokens."`
	Session    sessionCmd    `cmd:"" help:"List and end sign-ins."`
	Audit      auditCmd      `cmd:"" help:"Read and check the audit log."`
	Ledger     ledgerCmd     `cmd:"" help:"Show, check and export the ledger, which records every signature."`
	Signatures signaturesCmd `cmd:"" help:"List the signatures in the ledger, newest first."`
	Backup     backupCmd     `cmd:"" help:"Copy the store, still wrapped, to a file or S3."`
	Restore    restoreCmd    `cmd:"" help:"Fill an empty store from a backup, a mirror or both."`
	Resume     resumeCmd     `cmd:"" changes:"" help:"Let tokens and endpoints work again after a restore."`
	Rebuild    rebuildCmd    `cmd:"" help:"Make a new store from a mirror, after a theft or the loss of the wrapping key."`
	Doctor     doctorCmd     `cmd:"" help:"Say whether recovery would work, and name what is damaged."`
	Rewrap     rewrapCmd     `cmd:"" changes:"" help:"Move the store to the first --kms-key."`
	Health     healthCmd     `cmd:"" storeless:"" help:"Ask the server on this machine whether it is alive."`
	Login      loginCmd      `cmd:"" storeless:"" help:"Sign in to a running server as yourself, through a browser."`
	Logout     logoutCmd     `cmd:"" storeless:"" help:"End that sign-in."`
	Sign       signCmd       `cmd:"" storeless:"" help:"Have a running server sign files."`
	Receipt    receiptCmd    `cmd:"" storeless:"" help:"Get a signature's receipt from a running server."`
	Evidence   evidenceCmd   `cmd:"" storeless:"" help:"Write one file that proves snapshots offline, years later."`
	Verify     verifyCmd     `cmd:"" storeless:"" help:"Check a signed snapshot or a saved webhook body."`
	Publish    publishCmd    `cmd:"" storeless:"" changes:"" help:"Have a running server deliver an event."`
	Events     eventsCmd     `cmd:"" storeless:"" help:"List the events that a running server has accepted, newest first."`
	Event      eventCmd      `cmd:"" storeless:"" help:"Look into a running server's events, and send or erase one."`
	Endpoint   endpointCmd   `cmd:"" storeless:"" help:"Manage the endpoints to which a running server delivers."`
	Tenant     tenantCmd     `cmd:"" storeless:"" help:"Have a running server pause and resume tenants."`
	Delivery   deliveryCmd   `cmd:"" storeless:"" help:"Look into a running server's deliveries, and retry or cancel them."`
	PortalLink portalLinkCmd `cmd:"" storeless:"" changes:"" help:"Have a running server make a link that lets a tenant into the portal."`
	SendTest   sendTestCmd   `cmd:"" storeless:"" help:"Post a signed webhook to a receiver under development, with no server."`
	Completion completionCmd `cmd:"" storeless:"" help:"Print a script that completes commands and flags in a shell."`
}

// Validate refuses an empty text where leaving it out means something else. A shell variable that was not set
// leaves one, and must not turn off a check, choose the default project or skip a part of the work.
func (*cli) Validate(call *kong.Context) error {
	isEmpty := func(v *kong.Value) bool { return v.Tag.Has("notempty") && v.Target.Len() == 0 }
	for _, given := range call.Path {
		switch {
		case given.Flag != nil && isEmpty(given.Flag.Value):
			return fmt.Errorf("--%s is empty; give it a value, or leave it out", given.Flag.Name)
		case given.Positional != nil && isEmpty(given.Positional):
			return fmt.Errorf("<%s> is empty; give it a value, or leave it out", given.Positional.Name)
		}
	}
	return nil
}

// example is the help of a command that needs only an example.
func example(arguments string) string { return "Example:\n\n    voidkeys " + arguments }

const description = `Keeps Ed25519 signing keys wrapped by AWS KMS, publishes and rotates them, signs snapshots and delivers signed webhooks.

Example, which needs no configuration:

    voidkeys serve`

// newParser makes a parser for the command that word names, or for all if it names none.
func newParser(grammar *cli, word string) *kong.Kong {
	return kong.Must(grammar,
		kong.IgnoreFields(commandsOtherThan(word)...),
		kong.Name("voidkeys"),
		kong.Description(description),
		kong.HelpOptions{Compact: true, WrapUpperBound: 110},
		kong.Vars{"version": "voidkeys " + version()},
		defaults(),
		kong.ExplicitGroups(configuration),
		kong.Resolvers(kong.ResolverFunc(fromEnvironment)),
		kong.ValueFormatter(flagHelp),
	)
}

// commandsOtherThan returns the pattern of the fields that a parser for one command can do without.
// Reading them all would take longer than most commands do.
func commandsOtherThan(word string) []string {
	var others []string
	named := word == "version" // which needs no command
	for field := range reflect.TypeFor[cli]().Fields() {
		if _, isCommand := field.Tag.Lookup("cmd"); !isCommand {
			continue
		}
		if strings.EqualFold(field.Name, strings.ReplaceAll(word, "-", "")) {
			named = true
		} else {
			others = append(others, field.Name)
		}
	}
	if !named {
		return nil
	}
	return []string{`^cli\.(` + strings.Join(others, "|") + `)$`}
}

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	var grammar cli
	bare := len(args) == 0
	if bare {
		args = []string{"--help"}
	}
	parser := newParser(&grammar, args[0])
	con := newConsole()
	if bare {
		parser.Stdout = con.err
		parser.Exit = func(int) { os.Exit(exitUsage) }
	}
	if args[0] == completeWord {
		for _, offer := range complete(parser.Model.Node, args[1:]) {
			_ = con.print("%s", offer)
		}
		return 0
	}
	if word := args[0]; word == "help" || word == "version" {
		args = append(args[1:], "--"+word)
	}

	call, err := parser.Parse(args)
	if err != nil {
		con.note("voidkeys: %s", maskArguments(err.Error(), args))
		con.note(`Run "%s --help" for usage.`, commandOf(err))
		return exitUsage
	}

	defer con.endProgress()
	if call.Selected().Tag.Has("urgent") {
		con.detach()
		defer func() { _ = con.sink.Flush() }()
	}
	if err := execute(context.Background(), call, con, &grammar.Store); err != nil {
		for line := range strings.SplitSeq(maskSecrets(err.Error()), "\n") {
			con.note("voidkeys: %s", strings.TrimSpace(line))
		}
		return exitStatus(err)
	}
	return 0
}

// commandOf names as much of the command as was understood before err.
func commandOf(err error) string {
	if parse, ok := errors.AsType[*kong.ParseError](err); ok && parse.Context != nil && parse.Context.Selected() != nil {
		return parse.Context.Selected().FullPath()
	}
	return "voidkeys"
}
