package sso

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/identity"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

// The paths of a sign-in, on the server's main listener.
const (
	StartPath    = "/portal/sso"
	CallbackPath = StartPath + "/callback"
	LoginPath    = StartPath + "/login"
)

// Config names the provider, and says what its groups may do. It comes from flags, so that no caller can change it.
type Config struct {
	Issuer       string
	ClientID     string
	ClientSecret secret.Value
	URL          string // the scheme and host at which people reach this server
	GroupsClaim  string
	Rules        []Rule
	Networks     []netip.Prefix // where the provider may be, although it is not public
}

// Check refuses a configuration under which nobody could sign in, or not safely. It does not ask the provider.
func (c *Config) Check() error {
	switch {
	case !identity.IsIssuerURL(c.Issuer):
		return errors.New("single sign-on needs --sso-issuer, the provider's https:// URL with no user, query or fragment")
	case strings.Contains(c.Issuer, "/.well-known/"):
		return errors.New("--sso-issuer is the address of a discovery document; give the issuer that the document names")
	case c.ClientID == "":
		return errors.New("single sign-on needs --sso-client-id, which the provider gives when you register this server")
	case c.ClientSecret.Empty():
		return errors.New("single sign-on needs the client's secret; set VOIDKEYS_SSO_CLIENT_SECRET or give --sso-client-secret-file")
	case !identity.IsIssuerURL(c.URL):
		return errors.New("single sign-on needs --sso-url, the https:// address at which people reach this server; only loopback may use http://")
	case c.GroupsClaim == "":
		return errors.New("--sso-groups-claim is empty; name the claim that lists a person's groups")
	case len(c.Rules) == 0:
		return errors.New("single sign-on would admit nobody; give at least one --sso-role GROUP=SCOPE@PROJECT")
	}
	return nil
}

// Rule gives a role to the members of a group.
type Rule struct {
	Group string
	Role  acl.Role
}

// UnmarshalText reads GROUP=SCOPE@PROJECT. The group may hold any character, as a directory's names do.
func (r *Rule) UnmarshalText(text []byte) error {
	written := strings.TrimSpace(string(text))
	equals := strings.LastIndex(written, "=")
	scope, name, found := strings.Cut(written[equals+1:], "@")
	if equals < 1 || !found {
		return errors.New(`a role is GROUP=SCOPE@PROJECT, such as ops=admin@* or auditors=read@void; write \, for a comma in a group`)
	}
	if !slices.Contains(acl.Scopes(), acl.Scope(scope)) {
		return fmt.Errorf("%.40q is not a scope; give one of %v, and repeat the flag for more", scope, acl.Scopes())
	}
	if err := project.CheckName(name); err != nil && name != acl.AllProjects {
		return fmt.Errorf("a role's project is * or a name: %w", err)
	}
	*r = Rule{Group: written[:equals], Role: acl.Role{Scope: acl.Scope(scope), Project: name}}
	return nil
}

// rolesOf returns the roles of someone who is in these groups, each once.
func (c *Config) rolesOf(groups []string) (roles []acl.Role) {
	for _, rule := range c.Rules {
		if slices.Contains(groups, rule.Group) && !slices.Contains(roles, rule.Role) {
			roles = append(roles, rule.Role)
		}
	}
	return roles
}
