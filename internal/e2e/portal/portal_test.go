package portal

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
)

func TestOperatorMendsADeliveryAndRotatesAKeyOnTwoReplicas(t *testing.T) {
	t.Parallel()
	const excuse = `<script>alert("down")</script> for 1200 s`
	var mended atomic.Bool
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !mended.Load() {
			w.WriteHeader(http.StatusBadGateway)
			_, _ = io.WriteString(w, excuse)
		}
	}))
	defer receiver.Close()
	b := newBrowser(t)
	address, api := twoReplicas(t)

	// By keyboard alone: sign in, add an endpoint, copy its secret and send it a test.
	b.load(chromedp.Navigate(address + "/portal"))
	b.tabTo("Token")
	b.press(api.Token)
	b.enter()
	b.tabTo("Endpoints")
	b.enter()
	b.sees("main", "No endpoints yet")
	b.tabTo("Add an endpoint")
	b.enter()
	b.tabTo("URL")
	b.press(receiver.URL)
	b.tabTo("Environment")
	b.press("d")
	b.tabTo("Retry limit")
	b.press(kb.Backspace + "0")
	b.tabTo("Headers")
	b.press("X-Version: 2") // too short to be a secret, so the reply's 1200 is shown whole
	b.tabTo("Add the endpoint")
	b.enter()
	b.sees(".copy code", "whsec_")
	b.copies()
	b.tabTo("Send a test")
	b.enter()

	b.refreshUntil("td .state", "failed")
	b.click("webhook.test")
	b.sees("main", "HTTP 502", excuse)
	mended.Store(true)
	b.click("Retry now")
	b.refreshUntil(".facts .state", "delivered")
	b.sees("main", "Attempt 2", "HTTP 200")

	// An endpoint that came too late for an event is sent it, and then the event is erased.
	api.Post(project+"/events", `{"id":"early","type":"order.made","tenantId":"acme","data":"plover"}`).Want(http.StatusAccepted)
	api.Post(project+"/endpoints", `{"name":"late","url":"`+receiver.URL+`","environment":"development","tenantId":"acme"}`).Want(http.StatusCreated)
	b.open(address + pages + "/events/show?id=early")
	b.load(chromedp.Click(`//td//button[starts-with(normalize-space(), "Send")]`))
	b.refreshUntil(".facts .state", "delivered")
	b.open(address + pages + "/events/show?id=early")
	b.sees("pre", "plover")
	run(b, chromedp.Click(`//summary[.="Erase…"]`))
	b.check("#confirm")
	b.click("Erase the event")
	b.sees("main", "The event is erased", "1 receiver got it before")
	b.lacks("main", "plover")

	b.click("Signing keys")
	b.click("Rotate…")
	b.click("Rotate the key")
	b.sees(".timeline", "active", "pending")
	keys := api.Keys().Keys
	if len(keys) != 2 {
		t.Fatalf("the key list has %d keys after a rotation", len(keys))
	}
	b.sees(".timeline", keys[0].ID, keys[1].ID)

	b.click("Audit")
	b.sees("table", "endpoint.created", "endpoint.tested", "delivery.retried", "key.rotated")

	for range 50 {
		api.Post("/api/tokens", `{"name":"clerk","scopes":["read"]}`).Want(http.StatusCreated)
	}
	b.click("Audit")
	b.press(kb.Tab + kb.Tab)
	b.sees(":focus", "Older")
	b.enter()
	b.sees("table", "endpoint.created")

	b.click("Sign out")
	b.load(chromedp.Navigate(address + "/portal/projects/void/audit"))
	b.sees("h1", "Sign in")
}

// copies presses the page's first copy button, and wants its value on the clipboard.
func (b *browser) copies() {
	b.t.Helper()
	for _, permission := range []string{"clipboard-read", "clipboard-write"} {
		if _, err := chromedp.CallBrowser(b.ctx, cdpbrowser.SetPermission, cdpbrowser.SetPermissionParams{
			Permission: &cdpbrowser.PermissionDescriptor{Name: permission}, Setting: cdpbrowser.PermissionSettingGranted,
		}); err != nil {
			b.t.Fatal(err)
		}
	}
	b.tabTo("Copy")
	b.press(kb.Enter)
	bintest.Eventually(b.t, "the value on the clipboard", func() bool {
		return run(b, chromedp.Evaluate[string]("navigator.clipboard.readText()", chromedp.EvalAwaitPromise)) == b.text(".copy code")
	})
}

func TestPortalIsAbsentFromThePublicListener(t *testing.T) {
	t.Parallel()
	server := bintest.New(t).Serve("--public-listen", "127.0.0.1:0")
	public := bintest.NewClient(t, server.ListenerURL("public"), "")
	for _, path := range []string{"/portal/sign-in", "/portal/assets/base.css"} {
		server.Client("").Get(path).Want(http.StatusOK)
		public.Get(path).Want(http.StatusNotFound)
	}
	public.Get("/portal").Want(http.StatusNotFound)
}
