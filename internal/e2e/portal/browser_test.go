package portal

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/voidkeys/voidkeys/internal/testenv"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
)

// browser is a tab that fails the test on any warning or error in its console, which is also where
// violations of the content security policy go.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) *browser {
	ctx, closeBrowser := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium(t)), chromedp.WindowSize(1280, 900), chromedp.DisableGPU, chromedp.WSURLReadTimeout(bintest.Patience),
		chromedp.NoSandbox,                    // CI runs as root
		chromedp.Flag("enable-bfcache", true), // Back restores a page as it does in a whole browser
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)...)
	t.Cleanup(closeBrowser)
	return newTab(ctx, t)
}

// chromium prefers the build without a user interface, which does the same in half the time.
func chromium(t *testing.T) string {
	if path, err := exec.LookPath("chromium-headless-shell"); err == nil {
		return path
	}
	return testenv.Program(t, "chromium")
}

// newTab opens a tab in the browser that the context belongs to.
func newTab(ctx context.Context, t *testing.T) *browser {
	ctx, closeTab := chromedp.NewContext(ctx)
	messages, read := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(read)
		for m, err := range messages {
			if err != nil {
				return
			}
			if m.IsException() || m.Type == "error" || m.Type == "warning" {
				t.Errorf("the console says: %s", m)
			}
		}
	}()
	t.Cleanup(func() { closeTab(); <-read })
	return &browser{t, ctx}
}

func run[T any](b *browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, bintest.Patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

// load does something that leads to another page, and waits for that.
func (b *browser) load(action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, bintest.Patience)
	defer cancel()
	if _, err := chromedp.RunResponse(ctx, action); err != nil {
		b.t.Fatal(err)
	}
}

// click follows the link, or presses the button, with these words.
func (b *browser) click(words string) {
	b.t.Helper()
	b.load(chromedp.Click(fmt.Sprintf(`(//a|//button)[normalize-space()=%q]`, words)))
}

// tabTo presses Tab until the control whose label starts with these words has the focus, and shows it.
func (b *browser) tabTo(words string) {
	b.t.Helper()
	const focused = `(e => getComputedStyle(e).outlineStyle === "none" ? "" : (e.labels?.[0] ?? e).textContent.trim())(document.activeElement)`
	for range 60 {
		if strings.HasPrefix(run(b, chromedp.Evaluate[string](focused)), words) {
			return
		}
		b.press(kb.Tab)
	}
	b.t.Fatalf("the keyboard does not reach %q on this page:\n%s", words, b.text("body"))
}

func (b *browser) press(keys string) {
	b.t.Helper()
	run(b, chromedp.KeyEvent(keys))
}

func (b *browser) enter() {
	b.t.Helper()
	b.load(chromedp.KeyEvent(kb.Enter))
}

func (b *browser) text(selector string) string {
	b.t.Helper()
	return run(b, chromedp.Evaluate[string](fmt.Sprintf(`document.querySelector(%q)?.textContent ?? ""`, selector)))
}

func (b *browser) sees(selector string, phrases ...string) {
	b.t.Helper()
	text := b.text(selector)
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			b.t.Fatalf("%s does not say %q on this page:\n%s", selector, phrase, b.text("main"))
		}
	}
}

// refreshUntil presses the page's Refresh until the element says the phrase.
func (b *browser) refreshUntil(selector, phrase string) {
	b.t.Helper()
	bintest.Eventually(b.t, phrase, func() bool {
		b.click("Refresh")
		return strings.Contains(b.text(selector), phrase)
	})
}

func (b *browser) lacks(selector string, phrases ...string) {
	b.t.Helper()
	text := b.text(selector)
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			b.t.Fatalf("%s says %q on this page:\n%s", selector, phrase, b.text("main"))
		}
	}
}

func (b *browser) open(address string) {
	b.t.Helper()
	b.load(chromedp.Navigate(address))
}

func (b *browser) eval(format string, args ...any) {
	b.t.Helper()
	run(b, chromedp.Evaluate[bool](fmt.Sprintf(format, args...)+"; true"))
}

// fill takes fields' names and values in turn.
func (b *browser) fill(fields ...string) {
	b.t.Helper()
	for i := 0; i < len(fields); i += 2 {
		b.eval(`document.getElementById(%q).value = %q`, fields[i], fields[i+1])
	}
}

func (b *browser) check(selector string) {
	b.t.Helper()
	b.eval(`document.querySelector(%q).checked = true`, selector)
}

// arrives waits for a page that comes in its own time, and on which the element says the phrase.
func (b *browser) arrives(selector, phrase string) {
	b.t.Helper()
	bintest.Eventually(b.t, phrase, func() bool {
		ctx, cancel := context.WithTimeout(b.ctx, time.Second)
		defer cancel()
		text, _ := chromedp.Run(ctx, chromedp.Evaluate[string](fmt.Sprintf(`document.readyState === "complete" && document.querySelector(%q).textContent`, selector)))
		return strings.Contains(text, phrase)
	})
}

// signedIn starts a server, and a browser with an admin's session.
func signedIn(t *testing.T, flags ...string) (b *browser, server *bintest.Server, api *bintest.Client) {
	b = newBrowser(t)
	site := bintest.New(t)
	server = site.Serve(append(flags, "--dev-networks", "127.0.0.0/8")...)
	b.open(server.URL + "/portal")
	b.fill("token", site.AdminToken())
	b.click("Sign in")
	return b, server, server.Client(site.AdminToken())
}

// download fetches an address with the browser's cookies.
func (b *browser) download(address string) []byte {
	b.t.Helper()
	cookies, err := chromedp.Call(b.ctx, network.GetCookies, network.GetCookiesParams{})
	if err != nil {
		b.t.Fatal(err)
	}
	request, _ := http.NewRequestWithContext(b.t.Context(), http.MethodGet, address, nil)
	for _, cookie := range cookies.Cookies {
		request.AddCookie(&http.Cookie{Name: cookie.Name, Value: cookie.Value})
	}
	reply, err := bintest.NewClient(b.t, address, "").Transport.RoundTrip(request)
	if err != nil {
		b.t.Fatal(err)
	}
	defer reply.Body.Close()
	content, err := io.ReadAll(reply.Body)
	if err != nil || reply.StatusCode != http.StatusOK {
		b.t.Fatalf("%s: %v\n%s", reply.Status, err, content)
	}
	return content
}
