package portal

import (
	"cmp"
	"net/http"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

// LinksAt returns what makes a link's address from its code. Without an origin, a link has that of the request for it.
func LinksAt(origin string) func(r *http.Request, code secret.Value) string {
	return func(r *http.Request, code secret.Value) string {
		scheme := "http://"
		if overTLS(r) {
			scheme = "https://"
		}
		return cmp.Or(origin, scheme+r.Host) + Path + linkPage + "?link=" + string(code.Reveal())
	}
}

// followLink starts a tenant's session, and takes the link out of the address bar.
func followLink(c *call) error {
	if c.r.Method == http.MethodHead { // a look at the link must not use it up
		return nil
	}
	grant, err := c.Tokens.UseLink(c.ctx(), []byte(c.text("link")))
	if err != nil {
		return err
	}
	s, made, err := c.Sessions.StartLink(c.ctx(), grant)
	if acl.CodeOf(err) == acl.InvalidToken { // when and why is none of the tenant's business
		return acl.Refuse(acl.InvalidToken, "this link has been withdrawn; go back for a new one")
	}
	if err != nil {
		return err
	}
	c.keepSession(s, made)
	c.redirect(c.root() + "/")
	return nil
}
