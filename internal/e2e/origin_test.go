package e2e

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/host/source"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/issuertest"
	"github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// forwardingFor returns the URL of a proxy that claims an address for every request.
func forwardingFor(t *testing.T, address, server string) string {
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(storetest.Must(url.Parse(server)))
		r.Out.Header.Set("X-Forwarded-For", address)
	}})
	t.Cleanup(proxy.Close)
	return proxy.URL
}

func TestAuditSaysWhoDidItAndTheMirrorCarriesThat(t *testing.T) {
	t.Parallel()
	const caller, subject = "192.0.2.7", "repo:<b>\x00site"
	site, issuer := bintest.New(t), issuertest.Start(t)
	makeToken := func(url, bearer, name string) bintest.Reply {
		return bintest.NewClient(t, url, bearer).Post("/api/tokens", map[string]any{"name": name, "scopes": []string{"read"}}).Want(http.StatusCreated)
	}
	server := site.Serve()
	admin := site.AdminToken()
	makeToken(forwardingFor(t, caller, server.URL), admin, "by an unnamed proxy")
	server.Stop()

	server = site.Serve("--trusted-proxies", "127.0.0.0/8", "--oidc-networks", "127.0.0.0/8", "--ledger-mirror", "mirror")
	proxy := forwardingFor(t, caller, server.URL)
	id := server.Client(admin).Post("/api/tokens", map[string]any{
		"name": "ci", "scopes": []string{"admin"}, "oidc": map[string]any{"issuer": issuer.URL, "claims": map[string]string{"/team": "news"}},
	}).Want(http.StatusCreated).Text("id")
	site.Write("jwt", []byte(issuer.Sign(issuer.Claims(id, map[string]any{"sub": subject, "team": "news"}), nil)))
	site.Run("token", "create", "--name", "by a workload", "--scope", "read", "--url", proxy, "--token-id", id, "--oidc-token-file", "jwt").OK()
	reader := makeToken(proxy, admin, "by a named proxy")

	var list struct {
		Items []store.Record `json:"items"`
	}
	server.Client(admin).Get("/api/projects/void/audit?action=token.created").Want(http.StatusOK).Decode(&list)
	for name, want := range map[string]store.Origin{
		"by an unnamed proxy": {Address: "127.0.0.1"},
		"by a named proxy":    {Address: caller},
		"by a workload":       {Address: caller, Workload: "repo:<b>\ufffdsite"},
	} {
		if !slices.ContainsFunc(list.Items, func(r store.Record) bool {
			return r.Detail["name"] == name && r.Origin.String() == want.String()
		}) {
			t.Errorf("no token was made %s with %+v: %+v", name, want, list.Items)
		}
	}
	server.Await("the audit line", func() bool { return strings.Contains(server.Output(), `site","address":"`+caller) })

	browser := http.Client{Jar: storetest.Must(cookiejar.New(nil))}
	signIn := func() string {
		reply, err := browser.PostForm(proxy+"/portal/sign-in?next=/portal/projects/void/audit", url.Values{"token": {reader.Text("token")}})
		if err != nil {
			t.Fatal(err)
		}
		defer reply.Body.Close()
		return string(storetest.Must(io.ReadAll(reply.Body)))
	}
	if page := signIn(); !strings.Contains(page, "repo:&lt;b&gt;\ufffdsite from "+caller) {
		t.Errorf("the portal shows %s", page)
	}
	server.Client(admin).Do(http.MethodDelete, "/api/tokens/"+reader.Text("id"), nil).Want(http.StatusOK)
	signIn()
	server.Await("the revoked token's line", func() bool { return len(server.Logs("a revoked token was used")) > 0 })
	server.Stop()

	site.Run("backup", "saved").OK()
	for folder, from := range map[string][]string{"from-backup": {"saved", "--current"}, "from-mirror": {"--ledger", "mirror"}} {
		restored := site.With("VOIDKEYS_DATA_DIR="+folder, "VOIDKEYS_KMS_KEY=file:"+site.Data("wrap.key"))
		restored.Run(append([]string{"restore"}, from...)...).OK()
		restored.Run("audit", "verify").OK()
		if out := restored.Run("audit", "list").OK(); !strings.Contains(out, "site from "+caller) || !strings.Contains(out, " on "+source.Host()) {
			t.Errorf("%s has\n%s", folder, out)
		}
	}
}
