package portal

import (
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

// misfits opens everything on a page, and lists what a finger, a keyboard or a screen reader would miss, and what lies beyond a phone's edge.
// A link within a sentence is exempt, and a checkbox is as large as its label.
const misfits = `(() => {
	for (const folded of document.querySelectorAll("main details")) Object.assign(folded, {name: "", open: true});
	const shown = selector => [...document.querySelectorAll(selector)].filter(e => e.checkVisibility());
	const small = shown("a:not(p a, small a, .points a, .skip), button, summary, select, textarea, input:not(.choice input), .choice")
		.filter(e => Math.min(e.offsetWidth, e.offsetHeight) < 44).map(e => "too small: " + e.outerHTML);
	const unlabelled = shown("input, select, textarea").filter(e => !e.labels.length && !e.ariaLabel).map(e => "no label: " + e.outerHTML);
	const reordered = shown("[tabindex]").filter(e => e.tabIndex > 0).map(e => "out of order: " + e.outerHTML);
	const beyond = shown("body *").filter(e => e.scrollWidth > 360 || e.getBoundingClientRect().right > 360).at(-1);
	return small.concat(unlabelled, reordered, document.documentElement.scrollWidth > 360 ? "too wide: " + beyond.outerHTML : []).join("\n");
})()`

// linked lists the pages that a page links to. It leaves out downloads, and lists with another filter.
const linked = `[...document.querySelectorAll("a[href^='/portal/']")]
	.filter(a => !/\/(receipt|body|content)$/.test(a.pathname) && !(a.search && /\/void\/\w+$/.test(a.pathname))).map(a => a.href)`

// kindOf is an address without its ids and values, so that one page of each kind is visited.
func kindOf(address string) string {
	return regexp.MustCompile(`/[\w-]{20,}|=[^&]*|#.*`).ReplaceAllString(address, "")
}

func TestEveryPageFitsAPhoneAndAFingerHoweverLongItsIds(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("w", 90)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadGateway)
		_, _ = io.WriteString(w, long)
	}))
	defer receiver.Close()
	b, server, admin := signedIn(t)
	lengthen := strings.NewReplacer("LONG", long, "RECEIVER", receiver.URL).Replace
	made := admin.Post("/api/tokens", lengthen(`{"name":"LONG","scopes":["admin"]}`)).Want(http.StatusCreated)
	api := server.Client(made.Text("token"))
	api.Post("/api/tokens", lengthen(`{"name":"LONG","scopes":["read"],"tenantId":"LONG"}`)).Want(http.StatusCreated)
	api.Post(project+"/endpoints", lengthen(`{"url":"RECEIVER/LONG?LONG","name":"LONG","description":"LONG","environment":"development",
		"tenantId":"LONG","hubId":"LONG","eventTypes":["a.LONG"],"headers":{"LONG":"secret value"}}`)).Want(http.StatusCreated)
	api.Post(project+"/events", lengthen(`{"type":"b.LONG","id":"unmatched-LONG","tenantId":"LONG"}`)).Want(http.StatusAccepted)
	api.Post(project+"/events", lengthen(`{"type":"a.LONG","id":"LONG","tenantId":"LONG","hubId":"LONG","data":{"LONG":"LONG"}}`)).Want(http.StatusAccepted)
	api.Post(project+"/sign?receipt=true", `{"snapshotBytes":"AAAA"}`).Want(http.StatusOK)
	b.click("Deliveries")
	b.refreshUntil("table", "HTTP 502")

	run(b, chromedp.EmulateViewport(360, 740))
	home := server.URL + pages
	addresses := []string{
		home + "/tokens/" + made.Text("id"), home + "/deliveries?eventId=" + long, home + "/keys/" + api.Keys().Keys[0].ID + "/revoke?distrust=always",
	}
	for seen := map[string]bool{}; len(addresses) > 0; addresses = addresses[1:] {
		if kind := kindOf(addresses[0]); !seen[kind] {
			seen[kind] = true
			b.open(addresses[0])
			if found := run(b, chromedp.Evaluate[string](misfits)); found != "" {
				t.Errorf("%s:\n%s", kind, found)
			}
			addresses = append(addresses, run(b, chromedp.Evaluate[[]string](linked))...)
		}
	}
}
