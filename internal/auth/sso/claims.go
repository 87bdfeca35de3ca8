package sso

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
	"unicode"

	"github.com/voidkeys/voidkeys/internal/auth/session"
)

// maxClaim is the length that OpenID Connect allows a subject, and about what mail allows an address.
const maxClaim = 255

// claims is what the provider says about a person.
type claims map[string]any

// text returns a claim that is fit to store and to show, or "".
func (c claims) text(name string) string {
	text, _ := c[name].(string)
	if len(text) > maxClaim || strings.ContainsFunc(text, unicode.IsControl) {
		return ""
	}
	return text
}

// address leaves out one that the provider says is unverified, since people could then appear under each other's.
func (c claims) address() string {
	if verified := c["email_verified"]; verified == false || verified == "false" {
		return ""
	}
	return c.text("email")
}

// name is only shown. It gives no right, and tells nobody apart.
func (c claims) name() string {
	return cmp.Or(c.address(), c.text("preferred_username"), c.text("sub"))
}

// lacks reports whether the provider has said nothing about a claim.
func (c claims) lacks(name string) bool { return c[name] == nil && !c.overflows(name) }

// overflows reports whether a claim was left out for its size, which Entra says in one of two ways.
func (c claims) overflows(name string) bool {
	elsewhere, _ := c["_claim_names"].(map[string]any)
	return c[name] == nil && (elsewhere[name] != nil || name == "groups" && c["hasgroups"] == true)
}

// completedBy adds the claims that c does not have.
func (c claims) completedBy(more claims) claims {
	all := claims{}
	maps.Copy(all, more)
	for name, value := range c {
		if value != nil {
			all[name] = value
		}
	}
	return all
}

func (p *Provider) groupsOf(person session.Person, said claims) (groups []string, err error) {
	claim := p.config.GroupsClaim
	// The address that stands in for the groups is not fetched: it needs a right to read the whole directory.
	if said.overflows(claim) {
		return nil, errTooManyGroups.because(fmt.Errorf("the provider left out the %q claim of %q", claim, person.Name))
	}
	switch value := said[claim].(type) {
	case nil:
		return nil, p.noGroups(person)
	case string: // some providers write a list of one so
		return []string{value}, nil
	case []any:
		for _, member := range value {
			if group, ok := member.(string); ok {
				groups = append(groups, group)
			}
		}
		return groups, nil
	}
	return nil, errAnswer.because(fmt.Errorf("the %q claim is not a list of names; check --sso-groups-claim", claim))
}
