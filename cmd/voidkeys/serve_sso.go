package main

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/voidkeys/voidkeys/internal/auth/sso"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
	"github.com/voidkeys/voidkeys/internal/wire/textfile"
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
func (f *ssoFlags) config(call *kong.Context, networks []netip.Prefix) (*sso.Config, error) {
	if f.Issuer+f.ClientID+f.ClientSecret+f.ClientSecretFile+string(f.URL) == "" && len(f.Roles) == 0 {
		return nil, nil
	}
	clientSecret, err := f.secret(call)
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

func (f *ssoFlags) secret(call *kong.Context) (secret.Value, error) {
	chosen, err := oneOf(call, map[string]string{"sso-client-secret": f.ClientSecret, "sso-client-secret-file": f.ClientSecretFile})
	if chosen != "sso-client-secret-file" {
		return secret.Text(strings.TrimSpace(f.ClientSecret)), err
	}
	text, err := textfile.Read(f.ClientSecretFile)
	if err != nil {
		// The path is left out, since the usual mistake is to give the secret in its place.
		return secret.Value{}, fmt.Errorf("cannot read --sso-client-secret-file: %w", withoutPath(err))
	}
	if len(text) == 0 {
		return secret.Value{}, errors.New("--sso-client-secret-file is empty; save the secret that the provider gave in it")
	}
	return secret.New(text), nil
}

// plain drops the scheme's own port, as browsers do, so that one server has one spelling.
func (o origin) plain() string {
	if strings.HasPrefix(string(o), "https:") {
		return strings.TrimSuffix(string(o), ":443")
	}
	return strings.TrimSuffix(string(o), ":80")
}
