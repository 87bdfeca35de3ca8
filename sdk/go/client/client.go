// Package client signs snapshots and publishes events through a voidkeys server.
//
// Signing, publishing and reading are safe to repeat, so they are retried when the server is busy or the
// connection is lost. Each body is sent with its digest, so the server acts on no bytes but those that were given.
//
// The package uses only the standard library, and a copy of its folder builds on Go 1.22.
package client

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	defaultProject  = "void"
	defaultTimeout  = 30 * time.Second
	defaultAttempts = 5
)

// Options configure a [Client]. Every call but [Client.Receipt] and [Client.Receipts] needs Token,
// TokenFunc, or TokenID with JWT.
type Options struct {
	// Project owns the keys and the endpoints. The default is "void".
	Project string
	// Token is a bearer token.
	Token string
	// TokenFunc gives a token that changes. It is called before each attempt, perhaps from several
	// goroutines, so it should keep a token for as long as that is valid. Its error ends the call.
	TokenFunc func(ctx context.Context) (string, error)
	// TokenID names a token that trusts a workload's identity in place of a secret.
	TokenID string
	// JWT gives a current JWT that proves that identity, and must return when its context ends. The client
	// exchanges the JWT for an access token, and asks again only to renew that. An error is retried, unless it is [Permanent].
	JWT func(ctx context.Context) (string, error)
	// Timeout bounds one attempt, by default to 30 seconds. A call's context bounds all of its attempts.
	Timeout time.Duration
	// Attempts is how many times a request may be sent. The default is 5, and 1 turns retries off.
	Attempts int
	// Transport makes the connections. The default is [http.DefaultTransport], with room for a hundred idle ones.
	Transport http.RoundTripper
}

// Client calls one project on one server. It is safe for concurrent use.
type Client struct {
	server   string // without a final slash
	project  *url.URL
	token    func(context.Context) (string, error) // a function, so that printing a Client shows no secret
	identity *identity                             // nil unless tokens come from JWTs
	timeout  time.Duration
	attempts int
	http     *http.Client
}

// New returns a client for a server such as https://keys.example.com, without /api. It makes no request.
func New(server string, options Options) (*Client, error) {
	base, err := url.Parse(server)
	switch {
	case err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https"):
		return nil, errors.New("the server's URL needs a scheme and a host, such as https://keys.example.com")
	case options.Token != "" && options.TokenFunc != nil:
		return nil, errors.New("both Token and TokenFunc are set; give one")
	case (options.TokenID == "") != (options.JWT == nil):
		return nil, errors.New("TokenID and JWT go together; give both")
	case options.JWT != nil && (options.Token != "" || options.TokenFunc != nil):
		return nil, errors.New("both a token and JWT are set; give one")
	case options.Timeout < 0 || options.Attempts < 0:
		return nil, errors.New("neither Timeout nor Attempts may be negative")
	}
	token := options.TokenFunc
	if token == nil {
		token = func(context.Context) (string, error) { return options.Token, nil }
	}
	if options.Transport == nil {
		options.Transport = defaultTransport{}
	}
	root := url.URL{Scheme: base.Scheme, User: base.User, Host: base.Host, Path: strings.TrimRight(base.Path, "/")}
	c := &Client{
		server:   root.String(),
		project:  base.JoinPath("api", "projects", url.PathEscape(cmp.Or(options.Project, defaultProject))),
		token:    token,
		timeout:  cmp.Or(options.Timeout, defaultTimeout),
		attempts: cmp.Or(options.Attempts, defaultAttempts),
		http: &http.Client{
			Transport: options.Transport,
			// A redirect would carry the token and the body somewhere that nobody named.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	if options.JWT != nil {
		c.identity = &identity{tokenID: options.TokenID, jwt: options.JWT, send: c.attempt}
		c.token = func(ctx context.Context) (string, error) { return c.identity.token(ctx, c.timeout) }
	}
	return c, nil
}

// Token returns the bearer token that a call would send now, for the routes that this package does not cover.
func (c *Client) Token(ctx context.Context) (token string, err error) {
	err = c.retry(ctx, func() error {
		token, err = c.bearer(ctx)
		return err
	})
	return token, err
}
