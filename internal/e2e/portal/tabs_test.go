package portal

import (
	"net/http"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
)

func TestTwoTenantsTabsBothWorkInOneBrowserOnTwoReplicas(t *testing.T) {
	t.Parallel()
	alpha := newBrowser(t)
	_, api := twoReplicas(t, "--deliver=false")
	enter := func(b *browser, tenant string) {
		b.open(api.Post(project+"/portal-links", `{"tenantId":"`+tenant+`","scopes":["read","endpoints"]}`).Want(http.StatusCreated).Text("url"))
	}
	openForm := func(b *browser, tenant string) {
		enter(b, tenant)
		b.click("Add an endpoint")
		b.fill("url", "https://192.0.32.1/"+tenant) // nothing goes there: this server does not deliver
	}
	openForm(alpha, "alpha")
	beta := newTab(alpha.ctx, t)
	beta.toFront()
	openForm(beta, "beta")

	// Alpha's session ends before its form is sent. The form waits for alpha's next link, and not for beta's.
	alpha.toFront()
	alpha.fill("headers", "Authorization: Bearer plover")
	alpha.forgetSession()
	alpha.click("Add the endpoint")
	alpha.sees(".message", "Nothing was done")
	enter(alpha, "beta")
	alpha.click("Add an endpoint")
	alpha.lacks("main", "plover")
	enter(alpha, "alpha")
	alpha.sees("#headers", "plover")

	for _, tab := range []struct {
		*browser
		own, other, headers string
	}{{alpha, "alpha", "beta", "Authorization, X-Shop"}, {beta, "beta", "alpha", "X-Shop"}} {
		tab.toFront()
		tab.click("Add the endpoint")
		tab.sees(".who", tab.own)
		tab.click("Edit")
		tab.lacks("main", "plover")
		tab.fill("headers", "X-Shop: 1")
		tab.check("#ordered")
		tab.click("Save")
		tab.sees("main", tab.headers)
		tab.click("Endpoints")
		tab.sees("table", tab.own)
		tab.lacks("body", tab.other)
		tab.click("Sign out")
		tab.sees(".message", "You are signed out")
	}
}

func (b *browser) toFront() {
	b.t.Helper()
	if _, err := chromedp.Call(b.ctx, page.BringToFront, cdp.Empty{}); err != nil {
		b.t.Fatal(err)
	}
}

// forgetSession drops the cookie of the page's session, as the browser does when that runs out.
func (b *browser) forgetSession() {
	b.t.Helper()
	name := run(b, chromedp.Evaluate[string](`["voidkeys_session", ...location.pathname.match(/\/as\/(\w+)/)?.slice(1) ?? []].join("_")`))
	if _, err := chromedp.Call(b.ctx, network.DeleteCookies, network.DeleteCookiesParams{Name: name, Domain: "127.0.0.1", Path: "/portal"}); err != nil {
		b.t.Fatal(err)
	}
}
