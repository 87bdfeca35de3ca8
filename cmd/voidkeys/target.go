package main

import (
	"context"
	"errors"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/ops"
)

// targetFlags belong to a command that works either on the store or through a server.
type targetFlags struct {
	URL string `group:"client" name:"url" placeholder:"URL" help:"Ask this server, in place of opening the store. The variable counts only when there is no store."`
	tokenFlags
}

func (f *targetFlags) targets() *targetFlags { return f }

// target is the store or the server on which a command acts.
type target struct {
	ops.Target
	name string // for a person, as in "the server at https://keys.example.com"
}

// opener gives the selected command what it acts on. It opens the store only if that is asked for.
type opener struct {
	call  *kong.Context
	con   *console
	store *storeFlags
	in    *instance.Instance
}

// flagsOf returns the selected command as the interface of some flags that it embeds.
func flagsOf[T any](call *kong.Context) T { return call.Selected().Target.Addr().Interface().(T) }

// announce says where a command that changes something is about to act.
func (o *opener) announce(name string) {
	if o.call.Selected().Tag.Has("changes") {
		o.con.note("Acting on %s.", name)
	}
}

func (o *opener) config() instance.Config { return o.store.config(o.con.commandLog()) }

func (o *opener) storeName() string { return "the store in " + o.config().Name() }

func (o *opener) instance(ctx context.Context) (_ *instance.Instance, err error) {
	o.in, err = instance.Open(ctx, o.config())
	if err == nil {
		o.announce(o.storeName())
	}
	return o.in, err
}

func (o *opener) close() error {
	in := o.in
	o.in = nil
	if in == nil {
		return nil
	}
	o.mirrorChanges(in)
	return in.Close()
}

func (o *opener) target(ctx context.Context) (*target, error) {
	flags := flagsOf[interface{ targets() *targetFlags }](o.call).targets()
	remote, err := o.usesServer(flags)
	if err != nil {
		return nil, err
	}
	if remote {
		server, err := flags.server(o.call, flags.URL)
		if err != nil {
			return nil, err
		}
		o.announce(serverName(server))
		return &target{ops.Target{Server: server, Project: acl.AllProjects}, serverName(server)}, nil
	}
	in, err := o.instance(ctx)
	if err != nil {
		return nil, err
	}
	return &target{ops.Target{Store: in.Backend(), Project: acl.AllProjects}, o.storeName()}, nil
}

// usesServer chooses between the store and a server. VOIDKEYS_URL may be set only for the sake of sign,
// so it never takes a command away from a store that the command would otherwise have opened.
func (o *opener) usesServer(flags *targetFlags) (bool, error) {
	wasTyped := func(name string) bool { return typed(o.call, name) }
	switch {
	case wasTyped("url") && slices.ContainsFunc([]string{"data-dir", "database-url", "database-password-secret", "database-password-file", "kms-key"}, wasTyped):
		return false, usagef("both a server and a store are named; give either --url or the store's flags")
	case wasTyped("url"):
		return true, nil
	case flags.URL == "" || given(o.call, "data-dir") || given(o.call, "database-url"):
		return false, nil
	case !o.config().HasDatabaseFile():
		return true, nil
	case o.call.Selected().Path() == "revoke" || o.call.Selected().Path() == "withdraw":
		// Key ids follow from the date, so a forgotten store may well have one of the same name as the server's.
		return false, usagef("VOIDKEYS_URL names a server, and %s holds a store, so nothing was revoked; "+
			`add --url "$VOIDKEYS_URL" for the server, or --data-dir %[1]s for the store`, o.store.DataDir)
	}
	return false, nil
}

// webhooks returns the project that a command with remoteFlags names.
func (o *opener) webhooks() (ops.Target, error) {
	flags := flagsOf[interface{ remote() *remoteFlags }](o.call).remote()
	server, err := flags.server(o.call, flags.URL)
	if err == nil {
		o.announce(serverName(server))
	}
	return ops.Target{Server: server, Project: flags.Project}, err
}

// execute runs the selected command with whatever its Run method takes.
func execute(ctx context.Context, call *kong.Context, con *console, store *storeFlags) error {
	o := &opener{call: call, con: con, store: store}
	call.BindTo(ctx, (*context.Context)(nil))
	err := errors.Join(
		call.BindSingletonProvider(func() (*instance.Instance, error) { return o.instance(ctx) }),
		call.BindSingletonProvider(func() (*target, error) { return o.target(ctx) }),
		call.BindSingletonProvider(o.webhooks),
	)
	if err != nil {
		return err
	}
	err = call.Run(con, store, o)
	return errors.Join(err, o.close())
}
