package portal

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/security"
	"github.com/chromedp/chromedp"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
)

// The proxy rewrites Host and says nothing of TLS, so the server knows only what --public-portal tells it.
func TestTenantsPortalWorksBehindATLSProxy(t *testing.T) {
	t.Parallel()
	b, site, proxy := newBrowser(t), bintest.New(t), httptest.NewUnstartedServer(nil)
	origin := "https://" + proxy.Listener.Addr().String()
	server := site.Serve("--public-listen", "127.0.0.1:0", "--public-portal", origin, "--portal-name", "Acme <Press>", "--deliver=false")
	behind, _ := url.Parse(server.ListenerURL("public"))
	proxy.Config.Handler = &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(behind) }}
	proxy.StartTLS()
	t.Cleanup(proxy.Close)
	if _, err := chromedp.Call(b.ctx, security.SetIgnoreCertificateErrors, security.SetIgnoreCertificateErrorsParams{Ignore: true}); err != nil {
		t.Fatal(err)
	}
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write([]byte("the app, from [" + r.Referer() + "]"))
	}))
	t.Cleanup(app.Close)

	token := site.Write("token", []byte(site.AdminToken()))
	b.open(site.Run("portal-link", "--url", server.URL, "--token-file", token, "--tenant-id", "acme", "--scope", "read,endpoints", "--return-url", app.URL+"/settings").OK())
	back := "Back to " + app.Listener.Addr().String()
	staysOutside := func() {
		t.Helper()
		if address := run(b, chromedp.Evaluate[string]("location.href")); !strings.HasPrefix(address, origin+"/portal/") || strings.Contains(address, "vkl_") {
			t.Errorf("the browser is at %s", address)
		}
		if page := run(b, chromedp.Evaluate[string]("document.documentElement.outerHTML")); strings.Contains(page, behind.Host) {
			t.Errorf("the page names the server behind the proxy:\n%s", page)
		}
		jar, err := chromedp.Call(b.ctx, network.GetCookies, network.GetCookiesParams{})
		if err != nil || len(jar.Cookies) == 0 {
			t.Fatalf("the browser has %d cookies: %v", len(jar.Cookies), err)
		}
		for _, c := range jar.Cookies {
			if !strings.HasPrefix(c.Name, "__Host-") || !c.Secure || !c.HTTPOnly || c.SameSite != network.CookieSameSiteLax {
				t.Errorf("a cookie is %+v", c)
			}
		}
	}
	staysOutside()
	b.sees("header", "Acme <Press>", back)

	b.click("Add an endpoint")
	b.fill("url", "http://example.com/webhook", "name", "orders")
	b.click("Add the endpoint")
	b.sees("#url-why", "https://")
	b.fill("url", "https://192.0.32.1/acme") // nothing goes there: this server does not deliver
	b.click("Add the endpoint")
	b.sees("h1", "orders")
	b.sees(".secret", "whsec_")
	staysOutside()

	keyList := b.text(".verify > .copy code")
	reply, err := proxy.Client().Get(keyList)
	if err != nil || reply.StatusCode != http.StatusOK || keyList != origin+project+"/keys" {
		t.Fatalf("the key list at %s: %v, %v", keyList, reply, err)
	}
	_ = reply.Body.Close()

	run(b, chromedp.EmulateViewport(360, 740))
	if !run(b, chromedp.Evaluate[bool](`[".who", ".back", ".brand bdi"].map(s => document.querySelector(s).getBoundingClientRect()).every(r => r.width > 60 && r.right <= 360)`)) {
		t.Error("a phone does not show whose portal this is, who is signed in, and the way back")
	}
	b.click("Sign out")
	b.sees("main", "You are signed out", "Acme <Press>")
	staysOutside()
	b.click(back)
	b.sees("body", "the app, from []")
}
