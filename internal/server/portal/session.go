package portal

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

// A session is a sealed cookie, which is of no use at the API. It is of one of two kinds.
const (
	byToken = "voidkeys_session" // a token's digest, then the session's end in 8 bytes
	byLink  = "link"             // a token.Grant

	sessionLife = 12 * time.Hour
	// unsentMark, in the address of the sign-in page, says that a form was dropped on the way there.
	unsentMark = "unsent"
)

var (
	errNoSession = acl.Refuse(acl.InvalidToken, "sign in first")
	errEnded     = acl.Refuse(acl.InvalidToken, "the session has ended; sign in again")
	// errNotATenant is also what an unknown token gets, so the public listener confirms no other token.
	errNotATenant = acl.Refuse(acl.InvalidToken, "this is not a tenant's token, or it has ended; check that it is whole, or ask for a new one")
)

// session is what a cookie of either kind holds.
type session struct {
	grant  *token.Grant // nil unless it came by link
	digest token.Digest
	end    time.Time
}

// mark tells one caller's sessions from another's. It is no secret, and admits nobody.
func (s session) mark() string {
	whose := s.digest[:]
	if g := s.grant; g != nil {
		whose = fmt.Appendf(nil, "%q %q %q %q", g.TokenID, g.Project, g.Tenant, g.Scopes)
	}
	sum := sha256.Sum256(whose)
	return hex.EncodeToString(sum[:12])
}

func (c *call) sessionIn(cookie string) (s session, found bool) {
	if plain, found := c.sealed(cookie, byLink); found {
		var grant token.Grant
		err := decode(plain, &grant)
		return session{grant: &grant, end: grant.Until}, err == nil
	}
	plain, found := c.sealed(cookie, byToken)
	if !found {
		return s, false
	}
	n := copy(s.digest[:], plain.Reveal())
	s.end = time.Unix(int64(binary.BigEndian.Uint64(plain.Reveal()[n:])), 0)
	return s, true
}

// authenticate returns whom the session stands for at this moment.
func (c *call) authenticate() (acl.Caller, error) {
	if _, err := c.r.Cookie(c.sessionCookie()); err != nil && c.mark == "" {
		return acl.Caller{}, errNoSession
	}
	s, found := c.sessionIn(c.sessionCookie())
	switch {
	case !found || !c.View.Now().Before(s.end):
		return acl.Caller{}, errEnded
	case s.grant != nil:
		return c.View.AuthenticateGrant(c.ctx(), *s.grant)
	}
	return c.holderOf(s.digest)
}

// isOwnRevokedToken reports whether the id in the address is that of the session's token, and that is revoked.
func (c *call) isOwnRevokedToken() bool {
	s, found := c.sessionIn(c.sessionCookie())
	if !found || s.grant != nil || c.Store.CatchUp(c.ctx()) != nil {
		return false
	}
	t := c.Tokens.Cached(s.digest)
	return t != nil && t.ID == c.id && !t.RevokedAt.IsZero()
}

func (c *call) holderOf(digest token.Digest) (acl.Caller, error) {
	caller, err := c.View.AuthenticateDigest(c.ctx(), digest)
	if c.portal.public != "" && !caller.IsTenant() && (err == nil || acl.CodeOf(err) == acl.InvalidToken) {
		return acl.Caller{}, errNotATenant
	}
	return caller, err
}

func showSignIn(c *call) error {
	return c.show("sign-in", "Sign in", data{"ForTenants": c.portal.public != ""})
}

func signIn(c *call) (outcome, error) {
	presented := c.text("token")
	if err := acl.RequireText("token", presented, maxForm); err != nil {
		return outcome{}, err
	}
	if _, isAccess := c.Tokens.OpenAccess([]byte(presented)); isAccess && c.portal.public == "" {
		return outcome{}, acl.Invalid("token", "this is a workload's access token, which a session would outlast; sign in with a token's secret")
	}
	digest := token.DigestOf([]byte(presented))
	caller, err := c.holderOf(digest)
	if err != nil {
		return outcome{}, acl.InField("token", err)
	}
	if caller.IsTenant() {
		c.useTenantCookie(session{digest: digest})
	}
	plain := binary.BigEndian.AppendUint64(digest[:], uint64(c.View.Now().Add(sessionLife).Unix()))
	c.setSealed(c.sessionCookie(), secret.New(plain), byToken, sessionLife)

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
	c.dropCookie(c.sessionCookie())
	return outcome{Page: Path + signInPage, Notice: good("You are signed out.")}, nil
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
	o := outcome{Page: signInAt(c.r.URL.RequestURI())}
	if !errors.Is(cause, errNoSession) {
		c.dropCookie(c.sessionCookie())
		o.Notice = warn("Your session has ended: it ran out, or its token expired or was revoked.")
	}
	c.redirectWith(o)
}
