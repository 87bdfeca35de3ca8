package portal

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/sso"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

const (
	// browserCookie ties a sign-in to the browser that began it. Its tabs share it, so several can sign in at once.
	browserCookie = "voidkeys_sso"
	// movedMark, in the address that starts a sign-in, says that the browser was sent to the server's own address.
	movedMark = "moved"
	// maxRedemption leaves room for a code that holds some hundreds of roles.
	maxRedemption = 32 << 10
)

// routeSSO adds the paths of single sign-on. They are of no use to tenants, whose portal lacks them.
func (p *Portal) routeSSO(mux *http.ServeMux) {
	if p.public != "" {
		return
	}
	mux.Handle("GET "+sso.StartPath, p.serveSSO(startSSO, (*call).failSSO))
	mux.Handle("GET "+sso.CallbackPath, p.serveSSO(finishSSO, (*call).failSSO))
	mux.Handle("GET "+sso.LoginPath, p.serveSSO(offerLogin, (*call).failInJSON))
	mux.Handle("POST "+sso.LoginPath, p.serveSSO(redeemLogin, (*call).failInJSON))
}

func (p *Portal) serveSSO(handle func(*call) error, fail func(*call, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch c := p.begin(w, r); {
		case c.opened == nil:
			fail(c, errStarting)
		case !c.hasSSO():
			fail(c, errNoPage)
		case r.Method == http.MethodHead: // a look at an address must not use it up
		default:
			if err := handle(c); err != nil {
				fail(c, err)
			}
		}
	}
}

func (c *call) hasSSO() bool { return c.opened != nil && c.SSO != nil && c.portal.public == "" }

// ssoAt returns the address that signs a person in, and leads on to a page.
func ssoAt(next string) string { return withQuery(sso.StartPath, url.Values{"next": {next}}) }

// renewSSO sends a person whose session has run out back to the provider, which usually asks them nothing.
// It takes a page, because the content policy would stop a redirect there that follows a filter's form.
func (c *call) renewSSO() (shown bool) {
	held, found := c.sessionIn(c.sessionCookie())
	if !found || !c.hasSSO() || c.mark != "" || !acl.IsPerson(held.Actor) || c.View.Now().Before(held.End) {
		return false
	}
	next := c.r.URL.RequestURI()
	c.dropCookie(c.sessionCookie()) // so that a provider that is down is tried once, and the sign-in page comes next
	c.w.Header().Set("Refresh", "0; url="+ssoAt(next))
	return c.show("renew", "Signing you in again", data{"SSO": ssoAt(next), "SignIn": signInAt(next)}) == nil
}

func startSSO(c *call) error {
	login, err := sso.ParseLogin(c.form)
	if err != nil {
		return err
	}
	// The cookie must be set on the host that the provider returns to. A proxy may rewrite Host, so this is done only once.
	if !strings.HasSuffix(c.SSO.URL(), "://"+strings.ToLower(c.r.Host)) && !c.form.Has(movedMark) {
		c.form.Set(movedMark, "")
		c.redirect(c.SSO.URL() + withQuery(sso.StartPath, c.form))
		return nil
	}
	browser, found := c.sealed(browserCookie, browserCookie)
	if !found {
		browser = secret.Text(rand.Text())
	}
	address, err := c.SSO.Begin(c.ctx(), browser, sso.Purpose{Next: c.ownPage(c.form.Get("next")), Login: login})
	if err != nil {
		return c.refuseSSO(login, err)
	}
	c.setSealed(browserCookie, browser, browserCookie, sso.AttemptLife)
	c.redirect(address)
	return nil
}

func finishSSO(c *call) error {
	browser, _ := c.sealed(browserCookie, browserCookie)
	purpose, admission, err := c.SSO.Finish(c.ctx(), browser, c.form)
	if err != nil {
		return c.refuseSSO(purpose.Login, err)
	}
	if purpose.Login != nil {
		// The person confirms, since another user of their machine may have sent them the link.
		return c.show("login", "Sign in on the command line", data{"Admission": admission, "Link": c.SSO.HandOver(purpose.Login, admission)})
	}
	s, made, err := c.Sessions.StartPerson(c.ctx(), admission.Person, admission.Roles, admission.Until)
	if err != nil {
		return err
	}
	c.keepSession(s, made, "")
	c.redirect(c.ownPage(purpose.Next))
	return nil
}

// refuseSSO passes a refusal on to a command that waits, and otherwise returns it.
func (c *call) refuseSSO(login *sso.Login, err error) error {
	if login == nil {
		return err
	}
	c.redirect(c.SSO.HandOverRefusal(login, c.refusal(err).Detail))
	return nil
}

// failSSO leads to the sign-in page, which takes the code out of the address bar, and offers a token in place of the provider.
func (c *call) failSSO(err error) {
	if !c.hasSSO() {
		c.fail(err)
		return
	}
	c.redirectWith(outcome{Page: Path + signInPage, Problems: c.problemsOf(c.refusal(err))})
}

func offerLogin(c *call) error { return c.sendJSON("application/json", sso.Offer{URL: c.SSO.URL()}) }

func redeemLogin(c *call) error {
	var redemption sso.Redemption
	if json.UnmarshalRead(http.MaxBytesReader(c.w, c.r.Body, maxRedemption), &redemption) != nil {
		return acl.Refuse(acl.InvalidRequest, `the body is not what "voidkeys login" sends`)
	}
	admission, err := c.SSO.Redeem(c.ctx(), redemption)
	if err != nil {
		return err
	}
	s, made, err := c.Sessions.StartPerson(c.ctx(), admission.Person, admission.Roles, admission.Until)
	if err != nil {
		return err
	}
	return c.sendJSON("application/json", sso.Credential{Token: string(made.Reveal()), Name: s.Name, Roles: s.Roles, ExpiresAt: s.ExpiresAt})
}

// failInJSON answers a command as the API would.
func (c *call) failInJSON(err error) {
	refusal := c.refusal(err)
	c.status = acl.Statuses[refusal.Code]
	_ = c.sendJSON("application/problem+json", data{"status": c.status, "code": refusal.Code, "detail": refusal.Detail})
}

func (c *call) sendJSON(contentType string, v any) error {
	c.w.Header().Set("Content-Type", contentType)
	c.w.WriteHeader(c.status)
	_, _ = c.w.Write(encode(v).Reveal()) // fails only if the command has gone
	return nil
}
