package portal

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/voidkeys/voidkeys/internal/acl"
)

// A browser's tabs share its cookies. So each tenant's session has a cookie of its own, which the mark in
// the address selects. An address without a mark is the operator's, of whom a browser has one at a time.
const (
	markedPages = "/as/"
	// maxTenants keeps a browser's cookies within the 8 KiB that proxies commonly allow for a header.
	maxTenants = 8
)

var (
	markedPath = regexp.MustCompile(`^` + Path + markedPages + `([0-9a-f]{24})(/.*)$`)

	errNotWhole    = acl.Refuse(acl.InvalidRequest, "the form is not whole, or its page is out of date, so nothing was done; fill it in again")
	errOtherCaller = acl.Refuse(acl.InvalidRequest, "that page was opened under another sign-in, so nothing was done; check who is signed in now, and try again")
)

// splitPath returns the mark in one of the portal's paths, if it has one, and the page that follows.
func splitPath(path string) (mark, page string) {
	if found := markedPath.FindStringSubmatch(path); found != nil {
		return found[1], found[2]
	}
	return "", strings.TrimPrefix(path, Path)
}

// root is what the addresses of the session's pages begin with.
func (c *call) root() string {
	if c.mark == "" {
		return Path
	}
	return Path + markedPages + c.mark
}

// cookieOf differs between the listeners, because a browser shares cookies among a host's ports.
func (c *call) cookieOf(mark string) string {
	name := "voidkeys_session"
	if c.portal.public != "" {
		name = "voidkeys_tenant"
	}
	if mark == "" {
		return name
	}
	return name + "_" + mark
}

func (c *call) sessionCookie() string { return c.cookieOf(c.mark) }

// tenantSessions returns those that the browser has, with the first to end first.
func (c *call) tenantSessions() (sessions []heldSession) {
	for _, cookie := range c.r.Cookies() {
		if s, found := c.sessionIn(strings.TrimPrefix(cookie.Name, hostOnly)); found && cookie.Name == c.fullName(c.cookieOf(s.Mark)) {
			sessions = append(sessions, s)
		}
	}
	slices.SortStableFunc(sessions, func(a, b heldSession) int { return a.End.Compare(b.End) })
	return sessions
}

// useTenantCookie gives a tenant's new session a cookie of its own, and ends others to make room for it.
func (c *call) useTenantCookie(mark string) {
	c.mark = mark
	others := slices.DeleteFunc(c.tenantSessions(), func(other heldSession) bool { return other.Mark == c.mark })
	for ; len(others) >= maxTenants; others = others[1:] {
		oldest := c.cookieOf(others[0].Mark)
		_ = c.endSessionIn(oldest) // if that fails, it still runs out
		c.dropCookie(oldest)
	}
}

// leadToTenant redirects an address without a mark, such as a bookmark, if the browser has only tenants' sessions.
func (c *call) leadToTenant() (redirected bool) {
	if c.hasCookie(c.sessionCookie()) || c.mark != "" {
		return false
	}
	sessions := c.tenantSessions()
	if len(sessions) == 0 {
		return false
	}
	c.mark = sessions[len(sessions)-1].Mark
	_, page := splitPath(c.r.URL.Path)
	http.Redirect(c.w, c.r, withQuery(c.root()+page, c.r.URL.Query()), http.StatusTemporaryRedirect)
	return true
}

// shownTo returns the mark of the request's session, which each form of its pages carries, or "" without one.
func (c *call) shownTo() string {
	if s, found := c.sessionIn(c.sessionCookie()); found {
		return s.Mark
	}
	return ""
}

// checkShownTo refuses a form unless it comes from a page that was shown to the session's caller.
func (c *call) checkShownTo() error {
	switch {
	case c.form.Get(onceField) == "" || c.form.Get(forField) == "":
		return errNotWhole
	case c.form.Get(forField) != c.shownTo():
		return errOtherCaller
	}
	return nil
}
