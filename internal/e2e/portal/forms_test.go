package portal

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

const pages = "/portal/projects/void"

// slowProxy holds back the reply to a form's first sending until the browser hangs up on it.
// A page's script can wait for that moment by fetching /held.
func slowProxy(t *testing.T, serverURL string) (slow *httptest.Server, posts *atomic.Int64) {
	target, _ := url.Parse(serverURL)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {}
	posts = new(atomic.Int64)
	held := make(chan struct{}, 1)
	proxy.ModifyResponse = func(reply *http.Response) error {
		const policy = "Content-Security-Policy"
		reply.Header.Set(policy, "connect-src 'self'; "+reply.Header.Get(policy))
		if reply.Request.Method == http.MethodPost && posts.Add(1)%2 == 1 {
			held <- struct{}{}
			<-reply.Request.Context().Done()
		}
		return nil
	}
	routes := http.NewServeMux()
	routes.Handle("/", proxy)
	routes.HandleFunc("/held", func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-held:
		case <-r.Context().Done():
		}
	})
	slow = httptest.NewServer(routes)
	t.Cleanup(func() {
		slow.CloseClientConnections()
		slow.Close()
	})
	return slow, posts
}

func TestFormsActOnceWhateverIsClicked(t *testing.T) {
	t.Parallel()
	b, server, api := signedIn(t)
	slow, posts := slowProxy(t, server.URL)
	doubleClick := func(words, notice string) {
		b.eval(`{ const button = [...document.querySelectorAll("button")].find(e => e.textContent === %q);
			fetch("/held").then(() => button.click()); setTimeout(() => button.click()); }`, words)
		b.arrives(".message", notice)
	}

	b.open(slow.URL + pages + "/endpoints/new")
	b.fill("url", "http://127.0.0.1:1/", "environment", "development")
	doubleClick("Add the endpoint", "is added")
	b.sees(".secret", "whsec_")
	doubleClick("Make a new secret", "The new secret signs")
	b.load(chromedp.Reload())
	b.lacks("main", "whsec_", "The new secret signs")

	b.open(slow.URL + pages + "/tokens/new")
	b.fill("name", "twice")
	doubleClick("Create the token", "Scopes is missing")
	b.check(`[value="sign"]`)
	doubleClick("Create the token", "is created")
	server.Client(b.text(".secret code")).Post(project+"/sign", `{"snapshotBytes":"AAAA"}`).Want(http.StatusOK)

	b.open(slow.URL + pages + "/keys/rotate")
	b.check(`[value="now"]`)
	doubleClick("Rotate the key", "The rotation is done")
	for _, title := range []string{"Rotate the signing key", "twice", "Create a token"} {
		b.eval(`setTimeout(() => history.back())`)
		b.arrives("h1", title)
		b.lacks("main", "vk_")
	}

	audit := string(api.Get(project + "/audit").Want(http.StatusOK).Body)
	for _, once := range []string{`"endpoint.created"`, `"endpoint.secret_rotated"`, `"name":"twice"`, `"key.rotated"`} {
		if n := strings.Count(audit, once); n != 1 {
			t.Errorf("the audit log has %s %d times", once, n)
		}
	}
	if n := posts.Load(); n != 10 {
		t.Errorf("the server answered %d forms, want each of 5 twice", n)
	}
}

func TestNoticesAndStaleFormsKeepToTheTruth(t *testing.T) {
	t.Parallel()
	b, server, api := signedIn(t, "--deliver=false")
	id := api.Post(project+"/endpoints", `{"url":"http://127.0.0.1:1/first","environment":"development"}`).Want(http.StatusCreated).Text("id")
	endpoint := "/endpoints/" + id

	b.open(server.URL + pages + endpoint)
	b.click("Pause")
	b.click("Resume")
	b.sees(".message", "is resumed")
	api.Post(project+endpoint+"/pause", `{}`).Want(http.StatusOK)
	b.load(chromedp.Reload())
	b.sees(".message", "Nothing is sent until")
	b.click("Send a test")
	b.sees(".message", "The endpoint is paused")

	b.open(server.URL + pages + endpoint + "/edit")
	api.Do(http.MethodPatch, project+endpoint, `{"url":"http://127.0.0.1:1/second"}`).Want(http.StatusOK)
	b.fill("description", "Mine")
	b.click("Save")
	b.sees("main", "is saved", "Mine", "/second")

	b.click("Edit")
	api.Do(http.MethodPatch, project+endpoint, `{"description":"Theirs"}`).Want(http.StatusOK)
	run(b, chromedp.Evaluate[bool](`description.select(); document.execCommand("insertText", false, "long ".repeat(20000))`))
	if said := run(b, chromedp.Evaluate[string](`description.validationMessage`)); !strings.Contains(said, "100,000 characters") {
		t.Errorf("after a long paste the field says %q", said)
	}
	run(b, chromedp.Evaluate[bool](`description.select(); document.execCommand("insertText", false, "Mine again")`))
	b.click("Save")
	b.sees(":focus", "Theirs", "Mine again")
	b.click("Save")
	b.sees("main", "is saved", "Mine again")
	b.click("Edit")
	b.lacks("main", "back in the form")

	b.click("Signing keys")
	b.click("Rotate…")
	b.click("Rotate the key")
	b.sees(".message", "is scheduled")
	pending := b.text("section.card h3")
	b.click("Revoke " + pending + "…")
	api.Post(project+"/keys/rotate", `{"now":true}`).Want(http.StatusOK)
	b.fill("reason", "Not needed", "confirm", pending)
	b.click("Revoke the key")
	b.sees(".message", "state changed", "nothing was done")
	b.sees(".head .state", "active")
}

func TestRevocationSentAfterTheSessionEndedIsNotDroppedInSilence(t *testing.T) {
	t.Parallel()
	b, server, api := signedIn(t)
	key := api.Keys().Keys[0].ID
	b.open(server.URL + pages + "/keys/" + key + "/revoke?distrust=always")
	b.fill("reason", "Stolen", "confirm", key)
	b.forgetSession()
	b.click("Revoke the key")
	b.sees(".message", "Nothing was done")
	b.fill("token", api.Token)
	b.click("Sign in")
	b.sees(".message", "was not acted on")
	b.click("Revoke the key")
	b.sees(".message", "The key is revoked")
}

func TestTokensKeepToTheirProject(t *testing.T) {
	t.Parallel()
	b, server, api := signedIn(t)
	api.Post("/api/projects", `{"name":"billing"}`).Want(http.StatusCreated)
	clerk := api.Post("/api/tokens", `{"name":"clerk","scopes":["admin"],"project":"billing"}`).Want(http.StatusCreated)
	server.Client(clerk.Text("token")).Post("/api/projects/billing/keys/rotate", `{}`).Want(http.StatusOK)

	b.click("Tokens")
	b.lacks("table", "clerk")
	b.tabTo("Project: ")
	b.press(kb.Enter)
	b.sees(".switcher[open]", "billing")
	b.press(kb.Escape)
	b.lacks(".switcher[open]", "billing")
	b.press(kb.Enter)
	b.click("billing")
	b.sees("tbody tr:first-child .confirm", "clerk stops working for good, in the project billing")
	b.sees("tbody tr:last-child .confirm", "admin stops working for good, in every project")
	b.tabTo("Revoke clerk")
	b.press(kb.Enter)
	b.sees(".confirm[open]", "clerk")
	b.press(kb.Escape)
	b.lacks(".confirm[open]", "clerk")

	b.open(server.URL + pages + "/tokens/" + clerk.Text("id"))
	b.click("What it changed")
	b.sees("table", "key.rotated")
	b.open(server.URL + pages + "/tokens")
	b.click("admin")
	b.click("What it changed")
	b.sees("table", "project.created", "billing")
}
