package main

import (
	"bytes"
	"context"
	"log/slog"
	"net/netip"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/voidkeys/voidkeys/internal/auth/sso"
	"github.com/voidkeys/voidkeys/internal/host/reread"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

type ssoFlags struct {
	Issuer           string     `name:"sso-issuer" placeholder:"URL" help:"The OpenID Connect provider at which people sign in."`
	ClientID         string     `name:"sso-client-id" placeholder:"ID" help:"This server's client id at the provider."`
	ClientSecret     string     `name:"sso-client-secret" placeholder:"SECRET" help:"The client's secret. Other users can read a command line: prefer the variable or a file."`
	ClientSecretFile string     `name:"sso-client-secret-file" placeholder:"FILE" help:"A file that holds the client's secret."`
	URL              origin     `name:"sso-url" placeholder:"URL" help:"The address at which people reach --listen. Register it at the provider, with /portal/sso/callback added."`
	GroupsClaim      string     `name:"sso-groups-claim" default:"groups" placeholder:"NAME" help:"The claim that lists a person's groups."`
	Roles            []sso.Rule `name:"sso-role" placeholder:"GROUP=SCOPE@PROJECT" help:"Give a group's members a scope in a project, or in * for all. Repeat it for more."`
}

// config returns nil if no flag asks for single sign-on.
func (f *ssoFlags) config(ctx context.Context, call *kong.Context, networks []netip.Prefix, log *slog.Logger) (*sso.Config, error) {
	if f.Issuer+f.ClientID+f.ClientSecret+f.ClientSecretFile+string(f.URL) == "" && len(f.Roles) == 0 {
		return nil, nil
	}
	clientSecret, err := f.secret(ctx, call, log)
	if err != nil {
		return nil, err
	}
	c := &sso.Config{
		Issuer: f.Issuer, ClientID: f.ClientID, ClientSecret: clientSecret, URL: f.URL.plain(),
		GroupsClaim: f.GroupsClaim, Rules: f.Roles, Networks: networks,
	}
	if err := c.Check(); err != nil {
		return nil, usageError{err}
	}
	return c, nil
}

func (f *ssoFlags) secret(ctx context.Context, call *kong.Context, log *slog.Logger) (secret.Value, error) {
	chosen, err := oneOf(call, map[string]string{"sso-client-secret": f.ClientSecret, "sso-client-secret-file": f.ClientSecretFile})
	if chosen != "sso-client-secret-file" {
		return secret.Text(strings.TrimSpace(f.ClientSecret)), err
	}
	const flag = "--sso-client-secret-file"
	file, err := reread.Open(flag, func() ([]byte, error) { return readSecret(flag, f.ClientSecretFile) }, bytes.Equal)
	if err != nil {
		return secret.Value{}, err
	}
	go file.Follow(ctx, log)
	return secret.Changing(file.Get), nil
}
