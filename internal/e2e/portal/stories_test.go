package portal

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
)

const project = "/api/projects/void"

func TestBadDayIsHandledInABrowser(t *testing.T) {
	t.Parallel()
	b, server, api := signedIn(t, "--ledger-mirror", t.TempDir())
	sign := func(as *bintest.Client, text string) string {
		return as.Post(project+"/sign?receipt=true", fmt.Sprintf(`{"snapshotBytes":%q}`, text)).Want(http.StatusOK).Text("sig")
	}
	stolen := server.Client(api.Post("/api/tokens", `{"name":"stolen","scopes":["sign"]}`).Want(http.StatusCreated).Text("token"))
	honest := sign(api, "AAAA")
	sign(api, "BBBB")
	theft := time.Now().Truncate(time.Second).Add(time.Second)
	time.Sleep(time.Until(theft) + 5*time.Millisecond)
	forged := sign(stolen, "CCCC")
	key := api.Keys().Keys[0].ID

	b.click("Signatures")
	b.sees(".legend", "admin 2", "stolen 1")
	b.click("stolen")
	b.lacks("table", "admin")
	bintest.Eventually(t, "the mirror", func() bool {
		b.load(chromedp.Reload())
		return !strings.Contains(b.text(".figures"), "no copy") && !strings.Contains(b.text(".figures"), "failing")
	})

	b.click("Signing keys")
	b.click("Revoke " + key + "…")
	b.fill("from", theft.UTC().Format("2006-01-02T15:04:05"))
	b.click("Count the signatures")
	b.sees(".kept", "2")
	b.sees(".voided", "1")
	if len(api.Keys().Keys) != 1 {
		t.Fatal("counting changed the key list")
	}
	b.fill("reason", "Stolen", "confirm", key)
	b.click("Revoke the key")
	b.sees(".message", "The key is revoked", "keeps 2 signatures")

	check := func(sig, verdict string) {
		b.click("Signatures")
		b.click("Check a signature")
		b.fill("signature", sig)
		b.click("Check")
		b.sees(".message", verdict)
	}
	check(forged, "It is void")
	check(honest, "It stands, with its receipt")

	// What the link downloads must satisfy a receiver.
	receipt := b.download(run(b, chromedp.Evaluate[string](`document.querySelector("section a.button").href`)))
	site := bintest.New(t)
	signature := fmt.Sprintf(`{"alg":"ed25519","keyId":%q,"sig":%q}`, key, honest)
	site.Run("verify", "--keys", server.URL+"/api/keys", "--signature", site.Write("sig.json", []byte(signature)),
		"--receipt", site.Write("receipt", receipt), site.Write("snapshot", []byte{0, 0, 0})).OK()
}

func TestLeakedTokenIsWithdrawnInABrowser(t *testing.T) {
	t.Parallel()
	b, server, api := signedIn(t)
	sign := func(as *bintest.Client, text string) string {
		return as.Post(project+"/sign?receipt=true", fmt.Sprintf(`{"snapshotBytes":%q}`, text)).Want(http.StatusOK).Text("sig")
	}
	newsroom := func() *bintest.Client {
		return server.Client(api.Post("/api/tokens", `{"name":"newsroom","scopes":["sign"]}`).Want(http.StatusCreated).Text("token"))
	}
	leaked, twin := newsroom(), newsroom()
	sign(leaked, "AAAA")
	sign(twin, "BBBB")
	time.Sleep(2 * time.Millisecond) // entries are dated to the millisecond
	forged := sign(leaked, "CCCC")
	sign(leaked, "BBBB")
	honest := sign(twin, "DDDD")

	b.click("Signatures")
	run(b, chromedp.Click(`//tbody/tr[3]//summary`))
	b.load(chromedp.Click(`//details[@open]//a[contains(., "by this token")]`))
	b.sees(".kept", "4")
	b.sees(".voided", "1")
	b.sees("main", "1 signature still stands")
	leaked.Post(project+"/sign", `{"snapshotBytes":"EEEE"}`).Want(http.StatusOK) // the preview changed nothing
	b.click("Revoke and withdraw")
	b.sees(".message", "The token is revoked", "2 signatures are void and 4 are kept")
	b.sees("main", "less what is withdrawn", "all by newsroom (…")
	leaked.Post(project+"/sign", `{"snapshotBytes":"FFFF"}`).Want(http.StatusUnauthorized)

	for sig, verdict := range map[string]string{forged: "It is void", honest: "It stands, with its receipt"} {
		b.open(server.URL + pages + "/signatures/check?signature=" + url.QueryEscape(sig))
		b.sees(".message", verdict)
	}
}

func TestTenantsFirstVisit(t *testing.T) {
	t.Parallel()
	b, site := newBrowser(t), bintest.New(t)
	server := site.Serve("--public-listen", "127.0.0.1:0", "--public-portal", "http://keys.example/", "--deliver=false", "--dev-networks", "127.0.0.0/8")
	api := server.Client(site.AdminToken())
	api.Post(project+"/endpoints", `{"url":"http://127.0.0.1:1/rival","environment":"development","tenantId":"rival"}`).Want(http.StatusCreated)
	link := site.Run("portal-link", "--url", server.URL, "--token-file", site.Write("token", []byte(site.AdminToken())), "--tenant-id", "acme", "--scope", "read, endpoints").OK()
	path, based := strings.CutPrefix(link, "http://keys.example/portal/")
	if !based {
		t.Fatalf("the link is %s", link)
	}
	link = server.ListenerURL("public") + "/portal/" + path

	b.open(link)
	b.sees("main", "No endpoints yet")
	b.lacks("header", "Audit", "Tokens", "Signatures")
	b.click("Add an endpoint")
	b.lacks("main", "Tenant id", "development")
	b.fill("url", "https://127.0.0.1/webhook", "name", "orders", "headers", "Authorization: Bearer plover")
	b.click("Add the endpoint")
	b.sees("#url-why", "can be reached from the internet")
	b.fill("url", "https://192.0.32.1/acme") // nothing goes there: this server does not deliver, and the endpoint is paused below
	b.click("Add the endpoint")
	b.sees(".secret", "whsec_")
	b.sees(".facts", "Authorization", "acme")
	b.click("Pause")

	api.Post(project+"/events", `{"type":"order.made","tenantId":["acme","rival"]}`).Want(http.StatusAccepted)
	b.click("Deliveries")
	b.sees("table", "orders")
	b.click("order.made")
	b.lacks("body", "rival", "admin")
	b.click("Signing keys")
	b.sees("main", api.Keys().Keys[0].ID)

	bintest.NewClient(t, link, "").Get("").Want(http.StatusForbidden)
	if records := string(api.Get(project + "/audit?actor=tenant:acme").Want(http.StatusOK).Body); !strings.Contains(records, "endpoint.created") {
		t.Errorf("the tenant's records are %s", records)
	}
}
