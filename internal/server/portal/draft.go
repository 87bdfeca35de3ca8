package portal

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/session"
)

// What a refused form held may include a secret, and the database may be why it was refused. So the server keeps none of it.
// The browser gets it as a draft: a sealed cookie that goes only to the form's page, and opens only for the form's caller.
const (
	// maxDraft leaves room for a name and attributes in the 4 KiB that browsers allow a cookie.
	maxDraft   = 3600
	draftLife  = session.Life
	deskCookie = "voidkeys_desk"
)

type draft struct {
	Typed url.Values `json:"typed"`
	End   time.Time  `json:"end"`
}

// desk is what a browser's drafts share.
type desk struct {
	// Browser is sealed into each draft, so that one which another browser obtained cannot be planted in this one.
	Browser string `json:"browser"`
	// The caller whose session ended before a form was sent, and that form's page.
	Mark string `json:"mark,omitzero"`
	Page string `json:"page,omitzero"`
}

func (c *call) desk() (d desk) {
	if plain, found := c.sealed(deskCookie, deskCookie); !found || decode(plain, &d) != nil {
		return desk{Browser: rand.Text()}
	}
	return d
}

func (c *call) setDesk(d desk) { c.setSealed(deskCookie, encode(d), deskCookie, draftLife) }

// draftName names the cookie for one caller's draft of one page.
func (d desk) draftName(mark, page string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", d.Browser, mark, page))
	return fmt.Sprintf("voidkeys_draft_%x", sum[:16])
}

// draftCookie returns a draft's name in the browser. It cannot be hostOnly, which would send it to every page.
func (c *call) draftCookie(name string) string {
	if c.secure() {
		return "__Secure-" + name
	}
	return name
}

func (c *call) setDraftCookie(name, value, page string, life time.Duration) {
	path, _, _ := strings.Cut(page, "?")
	http.SetCookie(c.w, &http.Cookie{
		Name: c.draftCookie(name), Value: value, Path: path, MaxAge: int(life.Seconds()), HttpOnly: true, Secure: c.secure(), SameSite: http.SameSiteLaxMode,
	})
}

// hasTyped reports whether the form is one of the portal's, and holds more than its page put there.
func (c *call) hasTyped() bool {
	for name := range c.form {
		if name != onceField && name != forField && name != seenField {
			return c.form.Has(forField)
		}
	}
	return false
}

// keepDraft reports false if the form does not fit a cookie, or would replace a draft from another tab.
func (c *call) keepDraft(page string, sessionEnded bool) (kept bool) {
	d, mark := c.desk(), c.form.Get(forField)
	name := d.draftName(mark, page)
	value := c.seal(encode(draft{c.form, c.View.Now().Add(draftLife)}), name)
	if _, err := c.r.Cookie(c.draftCookie(name)); err == nil || len(value) > maxDraft {
		return false
	}
	if sessionEnded {
		d.Mark, d.Page = mark, page
	}
	c.setDesk(d)
	c.setDraftCookie(name, value, page, draftLife)
	return true
}

// address is that of the request's page, as addressOf writes it.
func (c *call) address() string { return withQuery(c.r.URL.Path, c.r.URL.Query()) }

// findDraft returns what the session's caller has typed into this page, or nil.
func (c *call) findDraft() url.Values {
	name := c.desk().draftName(c.shownTo(), c.address())
	var d draft
	if plain, opened := c.unseal(c.draftCookie(name), name); !opened || decode(plain, &d) != nil || c.View.Now().After(d.End) {
		return nil
	}
	return d.Typed
}

// restore puts what was typed back into the page's form.
func (c *call) restore(typed url.Values) {
	c.typed = typed
	maps.Copy(c.form, typed)
}

// keepOnlyTyped keeps the address from filling in a form. Or else a link could choose an endpoint's secret, or whom a token trusts.
func (c *call) keepOnlyTyped() {
	maps.DeleteFunc(c.form, func(name string, _ []string) bool { return !c.typed.Has(name) })
}

// forgetUnaskedRisks keeps a link from ticking a choice that breaks receivers or loses signatures.
func (c *call) forgetUnaskedRisks() {
	for _, name := range []string{"mode", "now", "acceptLoss"} {
		if !c.typed.Has(name) {
			c.form.Del(name)
		}
	}
}

// restoreDraft leaves the cookie, since the page may yet fail.
func (c *call) restoreDraft() {
	c.restore(c.findDraft())
	if c.typed != nil && c.outcome.Notice.Text == "" && len(c.outcome.Problems) == 0 {
		c.outcome.Notice = warn("What you typed here earlier is back in the form. Check it before you send it.")
	}
}

// dropDraft is for a page that shows the draft.
func (c *call) dropDraft() {
	if c.typed == nil || c.r.Method != http.MethodGet {
		return
	}
	d := c.desk()
	c.setDraftCookie(d.draftName(c.shownTo(), c.address()), "", c.address(), -time.Second)
	if d.Page == c.address() {
		c.setDesk(desk{Browser: d.Browser})
	}
}

// leaveDraft is for a page that failed, and keeps the draft for its next showing.
func (c *call) leaveDraft(err error) {
	if c.typed == nil {
		return
	}
	c.typed, c.outcome.Notice = nil, notice{}
	if status := acl.Statuses[acl.CodeOf(err)]; status == http.StatusTooManyRequests || status >= http.StatusInternalServerError {
		c.outcome.Notice = warn("What you typed is kept. Reload this page in a moment to get the form back.")
	}
}

// leadToDraft takes a caller who has signed in again to the form that was not acted on. A link cannot name that page.
func (c *call) leadToDraft() (redirected bool) {
	d := c.desk()
	if d.Page == "" || d.Mark != c.shownTo() {
		return false
	}
	c.setDesk(desk{Browser: d.Browser})
	c.redirect(d.Page)
	return true
}

// showAgain answers a refused form with its own page, filled in. It reports false if that page cannot be shown now.
func (c *call) showAgain(rt route, o outcome) (shown bool) {
	if c.form.Get(forField) != c.shownTo() {
		return false
	}
	again := *c
	again.r = c.r.Clone(c.ctx())
	again.r.URL, _ = url.Parse(c.addressOf(rt.form)) // which a URL wrote
	again.form, again.outcome = again.r.URL.Query(), o
	again.restore(c.form)
	page := pageAt(rt.form)
	return again.admit(page) == nil && page.show(&again) == nil
}

// handBack answers a form with a page that holds it in hidden fields, to be sent again. It needs no session and no store.
func (c *call) handBack(o outcome, sessionEnded bool) {
	c.outcome = o
	c.form.Set(onceField, cmp.Or(c.form.Get(onceField), rand.Text()))
	c.caller = acl.Caller{} // a page for a caller reads the store
	if err := c.show("unsent", "Your form is kept", data{"Target": c.address(), "SessionEnded": sessionEnded}); err != nil {
		c.fail(err)
	}
}
