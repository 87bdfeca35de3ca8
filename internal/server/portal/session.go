package portal

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/session"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

const (
	// ofSession is the kind of the sealed cookie that holds a session.
	ofSession = "session"
	// wayBackLife is how long a tab that was left open can still lead back to the site that it came from.
	wayBackLife = 7 * day
	// unsentMark, in the address of the sign-in page, says that a form was dropped on the way there.
	unsentMark = "unsent"
)

var (
	errNoSession    = acl.Refuse(acl.InvalidToken, "sign in first")
	errStillIn      = acl.Refuse(acl.StoreUnavailable, "you are still signed in, because the database is full or not answering; try again shortly")
	errUnknownToken = acl.Refuse(acl.InvalidToken, "this token is not known here; check that it is whole, or ask for a new one")
	// errNotATenant is also what an unknown token gets, so the public listener confirms no other token.
	errNotATenant = acl.Refuse(acl.InvalidToken, "this is not a tenant's token, or it has ended; check that it is whole, or ask for a new one")
)

// heldSession is what a session's cookie holds. It is sealed, so the cookie is of no use at the API.
type heldSession struct {
	Secret    []byte    `json:"secret"`
	Actor     string    `json:"actor"`
	Mark      string    `json:"mark"`
	End       time.Time `json:"end"`
	ReturnURL string    `json:"back,omitzero"`
}

// markOf tells one caller's sessions from another's. It is no secret, and admits nobody.
func markOf(s session.Session) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", s.Actor, s.TenantID, s.Roles))
	return hex.EncodeToString(sum[:12])
}

func (c *call) sessionIn(cookie string) (s heldSession, found bool) {
	plain, found := c.sealed(cookie, ofSession)
	found = found && decode(plain, &s) == nil
	return s, found
}

// keepSession gives the browser a session that has just begun.
func (c *call) keepSession(s session.Session, made secret.Value, returnURL string) {
	held := heldSession{Secret: made.Reveal(), Actor: s.Actor, Mark: markOf(s), End: s.ExpiresAt, ReturnURL: returnURL}
	if s.TenantID != "" {
		c.useTenantCookie(held.Mark)
	}
	_ = c.endSessionIn(c.sessionCookie()) // the one that it replaces; if that fails, it still runs out
	c.hold(held)
}

func (c *call) hold(held heldSession) {
	life := session.Life
	if held.ReturnURL != "" {
		life = wayBackLife
	}
	c.setSealed(c.sessionCookie(), encode(held), ofSession, life)
}

// endSessionIn ends a cookie's session on every replica, so that no copy of the cookie works either.
func (c *call) endSessionIn(cookie string) error {
	held, found := c.sessionIn(cookie)
	if !found || len(held.Secret) == 0 {
		return nil
	}
	s, err := c.Sessions.Find(c.ctx(), held.Secret)
	if errors.Is(err, session.ErrEnded) {
		return nil
	}
	if err != nil {
		return err
	}
	return c.Sessions.SignOut(c.ctx(), s.Caller())
}

// authenticate returns whom the session stands for at this moment.
func (c *call) authenticate() (acl.Caller, error) {
	if !c.hasCookie(c.sessionCookie()) && c.mark == "" {
		return acl.Caller{}, errNoSession
	}
	s, found := c.sessionIn(c.sessionCookie())
	if !found || !c.View.Now().Before(s.End) {
		return acl.Caller{}, session.ErrEnded
	}
	return c.onThisListener(c.View.AuthenticateSession(c.ctx(), s.Secret))
}

// isOwnRevokedToken reports whether the id in the address is that of the session's token, and that is revoked.
func (c *call) isOwnRevokedToken() bool {
	s, found := c.sessionIn(c.sessionCookie())
	if !found || s.Actor != c.id || c.mark != "" || c.Store.CatchUp(c.ctx()) != nil {
		return false
	}
	t := c.Tokens.CachedByID(s.Actor)
	return t != nil && !t.RevokedAt.IsZero()
}

// onThisListener passes on the result of an authentication, unless the portal is for tenants and the caller is none.
func (c *call) onThisListener(caller acl.Caller, err error) (acl.Caller, error) {
	if c.portal.public != "" && !caller.IsTenant() && (err == nil || acl.CodeOf(err) == acl.InvalidToken) {
		return acl.Caller{}, errNotATenant
	}
	return caller, err
}

func showSignIn(c *call) error {
	return c.show("sign-in", "Sign in", data{"ForTenants": c.forCustomer(), "Local": c.onServersMachine(), "HasSSO": c.hasSSO() && !c.forCustomer(), "SSO": ssoAt(c.form.Get("next"))})
}

// onServersMachine reports whether the address is one that only the service's operator is likely to use.
func (c *call) onServersMachine() bool {
	host := (&url.URL{Host: c.r.Host}).Hostname()
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

func signIn(c *call) (outcome, error) {
	presented := c.text("token")
	if err := acl.RequireText("token", presented, maxForm); err != nil {
		return outcome{}, err
	}
	if _, isAccess := c.Tokens.OpenAccess([]byte(presented)); isAccess && c.portal.public == "" {
		return outcome{}, acl.Invalid("token", "this is a workload's access token, which a session would outlast; sign in with a token's secret")
	}
	caller, err := c.onThisListener(c.View.AuthenticateDigest(c.ctx(), token.DigestOf([]byte(presented))))
	if errors.Is(err, token.ErrUnknown) {
		err = errUnknownToken
	}
	if err != nil {
		return outcome{}, acl.InField("token", err)
	}
	s, made, err := c.Sessions.StartToken(c.ctx(), caller)
	if err != nil {
		return outcome{}, err
	}
	c.keepSession(s, made, "")

	query := c.r.URL.Query()
	o := outcome{Page: c.ownPage(query.Get("next"))}
	if query.Has(unsentMark) {
		o.Notice = warn("The form that you sent before signing in was not acted on. Send it again if you still want to.")
	}
	return o, nil
}

// ownPage returns the session's address for a page of the portal, and for anything else that of its first page.
func (c *call) ownPage(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Path != path.Clean(u.Path) || !strings.HasPrefix(u.Path, Path+"/") {
		return c.root() + "/"
	}
	_, page := splitPath(u.Path)
	if !strings.HasPrefix(page, "/projects") {
		return c.root() + "/"
	}
	return withQuery(c.root()+page, u.Query())
}

func signOut(c *call) (outcome, error) {
	if c.shownTo() != "" {
		if err := c.checkShownTo(); err != nil {
			return outcome{}, err
		}
	}
	if err := c.endSessionIn(c.sessionCookie()); err != nil {
		return outcome{}, errStillIn.Because(err)
	}
	c.forgetSession()
	o := outcome{Page: Path + signInPage, Notice: good("You are signed out.")}
	if c.mark != "" {
		o.Page = signInAt(c.root() + "/")
	}
	return o, nil
}

// signInAt returns the address of the sign-in page that leads on to another.
func signInAt(next string, marks ...string) string {
	query := url.Values{"next": {next}}
	for _, mark := range marks {
		query.Set(mark, "")
	}
	return Path + signInPage + "?" + query.Encode()
}

func (c *call) askToSignIn(cause error) {
	c.leaveDraft(cause)
	if c.renewSSO() {
		return
	}
	o := outcome{Page: signInAt(c.r.URL.RequestURI())}
	if !errors.Is(cause, errNoSession) {
		c.forgetSession()
		o.Notice = warn("Your session has ended: it ran out, it was signed out, or its token expired or was revoked.")
	}
	c.redirectWith(o)
}
