package portal

import (
	"net/http"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
)

func TestTwoTenantsTabsBothWorkInOneBrowser(t *testing.T) {
	t.Parallel()
	alpha, site := newBrowser(t), bintest.New(t)
	api := site.Serve("--deliver=false", "--dev-networks", "127.0.0.0/8").Client(site.AdminToken())
	openForm := func(b *browser, tenant string) {
		b.open(api.Post(project+"/portal-links", `{"tenantId":"`+tenant+`","scopes":["read","endpoints"]}`).Want(http.StatusCreated).Text("url"))
		b.click("Add an endpoint")
		b.fill("url", "https://192.0.32.1/"+tenant) // nothing goes there: this server does not deliver
	}
	openForm(alpha, "alpha")
	beta := newTab(alpha.ctx, t)
	beta.toFront()
	openForm(beta, "beta")

	for _, tab := range []struct {
		*browser
		own, other string
	}{{alpha, "alpha", "beta"}, {beta, "beta", "alpha"}} {
		tab.toFront()
		tab.click("Add the endpoint")
		tab.sees(".who", tab.own)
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
