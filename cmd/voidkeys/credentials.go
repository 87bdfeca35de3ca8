package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/voidkeys/voidkeys/internal/auth/workload"
	"github.com/voidkeys/voidkeys/internal/wire/bounded"
	"github.com/voidkeys/voidkeys/internal/wire/textfile"
	"github.com/voidkeys/voidkeys/sdk/go/client"
)

// tokenFlags say who calls a server.
type tokenFlags struct {
	Token         string `group:"client" placeholder:"TOKEN" help:"A token with the scope that the command needs. Other users can read a command line: prefer the variable or a file."`
	TokenFile     string `group:"client" placeholder:"FILE" help:"A file that holds the token."`
	TokenID       string `group:"client" placeholder:"ID" help:"In place of a secret, the id of a token that trusts this workload. Needs --oidc-token-file or --oidc."`
	OIDCTokenFile string `group:"client" name:"oidc-token-file" placeholder:"FILE" help:"A file in which the platform keeps the workload's JWT."`
	OIDC          string `group:"client" name:"oidc" placeholder:"github|aws" help:"The platform to ask for the workload's JWT."`
	OIDCAudience  string `group:"client" name:"oidc-audience" placeholder:"TEXT" help:"The audience that --oidc asks for, if the token's is not its id."`
}

var errNoToken = usagef(`this command needs a token; give --token-file or set VOIDKEYS_TOKEN, or run "voidkeys login"`)

var platforms = map[string]func(ctx context.Context, audience string) (string, error){"github": workload.GitHub, "aws": workload.AWS}

func (c *remoteFlags) hasCredentials() bool {
	login, _ := readLogin(c.URL) // one that cannot be read is none
	return cmp.Or(c.Token, c.TokenFile, c.TokenID) != "" || isLive(login)
}

// credentials is the one place where a command learns how to prove who it is to the server at an address.
func (c *tokenFlags) credentials(call *kong.Context, address string) (client.Options, error) {
	chosen, err := oneOf(call, map[string]string{"token": c.Token, "token-file": c.TokenFile, "token-id": c.TokenID})
	switch {
	case err != nil:
		return client.Options{}, err
	case chosen == "token-id":
		jwt, err := c.jwtSource(call)
		return client.Options{TokenID: c.TokenID, JWT: jwt}, err
	case typed(call, "oidc") || typed(call, "oidc-token-file"):
		return client.Options{}, usagef(`a JWT needs --token-id, the id that "voidkeys token create --trust" printed`)
	case chosen == "":
		token, err := loginToken(call, address)
		return client.Options{Token: token}, err
	}
	token, err := c.secretToken(chosen == "token-file")
	return client.Options{Token: token}, err
}

func (c *tokenFlags) secretToken(fromFile bool) (string, error) {
	token := strings.TrimSpace(c.Token)
	if fromFile {
		text, err := textfile.Read(c.TokenFile)
		if err != nil {
			// The path is left out, since the usual mistake is to give the token in its place.
			return "", fmt.Errorf("cannot read --token-file: %w", bounded.WithoutPath(err))
		}
		if len(text) == 0 {
			return "", errors.New(`--token-file is empty; save the output of "voidkeys token create" in it`)
		}
		token = string(text)
	}
	if token == "" {
		return "", errNoToken
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", usagef("the token holds a space, a line break or a character outside ASCII; give the token alone")
	}
	return token, nil
}

func (c *tokenFlags) jwtSource(call *kong.Context) (func(context.Context) (string, error), error) {
	chosen, err := oneOf(call, map[string]string{"oidc": c.OIDC, "oidc-token-file": c.OIDCTokenFile})
	switch {
	case err != nil:
		return nil, err
	case !strings.HasPrefix(c.TokenID, "tok_"): // a secret given here would be sent to the platform, as the audience
		return nil, usagef(`--token-id takes an id from "voidkeys token list", which starts with tok_`)
	case chosen == "oidc-token-file":
		return c.readJWT, nil
	case platforms[c.OIDC] == nil:
		return nil, usagef("--token-id needs a JWT; give --oidc-token-file, --oidc github or --oidc aws")
	}
	return func(ctx context.Context) (string, error) {
		return platforms[c.OIDC](ctx, cmp.Or(c.OIDCAudience, c.TokenID))
	}, nil
}

// readJWT reads the file anew each time, since the platform replaces it before the JWT expires.
func (c *tokenFlags) readJWT(context.Context) (string, error) {
	text, err := readSecret("--oidc-token-file", c.OIDCTokenFile)
	return string(text), err
}

// oneOf names the one that is set among flags that exclude each other, or returns "" if none is.
// As everywhere, a flag beats a variable.
func oneOf(call *kong.Context, values map[string]string) (string, error) {
	var set, onCommandLine []string
	for name, value := range values {
		if value == "" {
			continue
		}
		set = append(set, name)
		if typed(call, name) {
			onCommandLine = append(onCommandLine, name)
		}
	}
	if len(onCommandLine) > 0 {
		set = onCommandLine
	}
	if len(set) > 1 {
		slices.Sort(set)
		return "", usagef("both --%s and --%s are set; give one", set[0], set[1])
	}
	return cmp.Or(set...), nil
}
