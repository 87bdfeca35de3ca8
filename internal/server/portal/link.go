package portal

import (
	"cmp"
	"net/http"
	"net/url"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

// LinksAt returns what makes a link's address from its code. Without an origin, a link has that of the request for it.
func LinksAt(origin string) func(r *http.Request, code secret.Value) string {
	return func(r *http.Request, code secret.Value) string {
		return cmp.Or(origin, originOf(r)) + Path + linkPage + "?link=" + string(code.Reveal())
	}
}

func originOf(r *http.Request) string {
	if overTLS(r) {
		return "https://" + r.Host
	}
	return "http://" + r.Host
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
	c.keepSession(s, made, grant.ReturnURL)
	c.redirect(c.root() + "/")
	return nil
}

// wayBack is the link to the site that sent a tenant here. Nothing ever redirects there.
type wayBack struct{ URL, Host string }

// wayBack returns that of the session which the page is for, even if that has ended, or nil.
func (c *call) wayBack() *wayBack {
	if c.opened == nil {
		return nil
	}
	held, _ := c.sessionIn(c.cookieOf(c.markInView()))
	u, err := url.Parse(held.ReturnURL)
	if err != nil || u.Host == "" {
		return nil
	}
	return &wayBack{held.ReturnURL, u.Host}
}

// markInView returns the mark of a tenant's page, or of the one that the sign-in page stands in for.
func (c *call) markInView() string {
	if c.r.URL.Path != Path+signInPage {
		return c.mark
	}
	mark, _ := splitPath(c.r.URL.Query().Get("next"))
	return mark
}

// forgetSession takes a session from the browser, and leaves only its way back.
func (c *call) forgetSession() {
	held, _ := c.sessionIn(c.sessionCookie())
	if held.ReturnURL == "" {
		c.dropCookie(c.sessionCookie())
		return
	}
	c.hold(heldSession{Mark: held.Mark, ReturnURL: held.ReturnURL})
}
