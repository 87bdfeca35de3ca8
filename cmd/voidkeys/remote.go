package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/alecthomas/kong"

	"github.com/voidkeys/voidkeys/internal/ops"
	"github.com/voidkeys/voidkeys/sdk/go/client"
)

const (
	requestTimeout = 2 * time.Minute
	// readAttempts is few, since a revocation first waits for a read.
	readAttempts = 3
)

var errBadURL = usagef("--url needs a scheme and a host, such as http://%s", defaultListen)

// remoteFlags name a project on a running server.
type remoteFlags struct {
	projectFlag

	URL string `group:"client" name:"url" default:"http://${listen}" placeholder:"URL" help:"The server, without /api. Redirects are not followed, and only reads, signing and publish are retried."`
	tokenFlags
}

func (c *remoteFlags) remote() *remoteFlags { return c }

// server returns the server at an address, for administrative calls. The token is obtained when a call needs it.
func (c *tokenFlags) server(call *kong.Context, address string) (ops.Server, error) {
	parsed, err := url.Parse(address)
	if err != nil || !isWebURL(parsed) {
		return ops.Server{}, errBadURL
	}
	base := url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: strings.TrimRight(parsed.Path, "/")}
	caller := sync.OnceValues(func() (*client.Client, error) { // once, since a token's file may be a pipe
		options, err := c.credentials(call, base.String())
		if err != nil {
			return nil, err
		}
		options.Attempts = readAttempts
		return newClient(base.String(), options)
	})
	connect := func(ctx context.Context, withToken bool) (*client.Client, error) {
		if !withToken {
			return newClient(base.String(), client.Options{Attempts: readAttempts})
		}
		caller, err := caller()
		if err != nil {
			return nil, err
		}
		// A workload's token is fetched here, so that a failure to get it is not taken for a change that may have been made.
		_, err = caller.Token(ctx)
		return caller, withServerHint(err)
	}
	return ops.Server{URL: base.String(), Client: connect}, nil
}

func isWebURL(u *url.URL) bool { return u.Host != "" && (u.Scheme == "http" || u.Scheme == "https") }

func serverName(s ops.Server) string { return "the server at " + maskSecrets(s.URL) }

// client returns a client for the project, with the caller's credentials.
func (c *remoteFlags) client(call *kong.Context) (*client.Client, error) {
	options, err := c.credentials(call, c.URL)
	if err != nil {
		return nil, err
	}
	options.Project = c.Project
	return newClient(c.URL, options)
}

// publicClient returns a client for the calls that need no token.
func (c *remoteFlags) publicClient() (*client.Client, error) {
	return newClient(c.URL, client.Options{Project: c.Project})
}

func newClient(address string, options client.Options) (*client.Client, error) {
	options.Timeout = requestTimeout
	server, err := client.New(address, options)
	if err != nil {
		return nil, errBadURL
	}
	return server, nil
}

// withServerHint adds what to check when the client could not reach the server.
func withServerHint(err error) error {
	if failed, ok := errors.AsType[*client.Error](err); ok && failed.Status == 0 {
		return fmt.Errorf(`%w; check --url, and that "voidkeys serve" is running`, err)
	}
	return err
}
