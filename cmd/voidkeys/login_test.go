package main

import (
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/issuertest"
	"github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func TestServeRefusesHalfASingleSignOnAndNeverShowsItsSecret(t *testing.T) {
	t.Parallel()
	site := bintest.New(t, "VOIDKEYS_SSO_ISSUER=http://127.0.0.1:1", "VOIDKEYS_SSO_CLIENT_ID=id", "VOIDKEYS_SSO_CLIENT_SECRET=hunter2",
		"VOIDKEYS_SSO_URL=https://keys.example.com", `VOIDKEYS_SSO_ROLE=ops=admin@*,cn=ci\,dc=example=sign@void`)
	for setting, cure := range map[string]string{
		"ISSUER=": "--sso-issuer", "ISSUER=http://login.invalid": "https://", "CLIENT_ID=": "--sso-client-id", "CLIENT_SECRET=": "the client's secret",
		"CLIENT_SECRET_FILE=hunter2": "give one", "URL=": "--sso-url", "URL=http://keys.example.com": "only loopback",
		"ROLE=": "admit nobody", "ROLE=ops=admin": "GROUP=SCOPE@PROJECT", "ROLE=ops=root@*": "not a scope", "ROLE=ops=read@": "project",
	} {
		refused := site.With("VOIDKEYS_SSO_" + setting).StartServe()
		refused.Exits(exitUsage, cure)
		if strings.Contains(refused.Output(), "hunter2") {
			t.Errorf("%s shows the secret: %s", setting, refused.Output())
		}
	}
	misplaced := site.StartServe("--sso-client-secret-file", "hunter2")
	misplaced.Exits(exitFailure, "cannot read --sso-client-secret-file")
	if strings.Contains(misplaced.Output(), "hunter2") {
		t.Errorf("the error shows the secret: %s", misplaced.Output())
	}
}

// confirmLogin does what a person does with the link of a login.
func confirmLogin(t *testing.T, login *bintest.Process) {
	link := regexp.MustCompile(`(http\S+/portal/sso\S+)\n`)
	login.Await("the link", func() bool { return link.MatchString(login.Stderr()) })
	browser := http.Client{Jar: storetest.Must(cookiejar.New(nil))}
	open := func(address string) string {
		reply, err := browser.Get(address)
		if err != nil {
			t.Fatal(err)
		}
		defer reply.Body.Close()
		return html.UnescapeString(string(storetest.Must(io.ReadAll(reply.Body))))
	}
	page := open(link.FindStringSubmatch(login.Stderr())[1])
	if confirm := regexp.MustCompile(`href="(http[^"]+)"`).FindStringSubmatch(page); confirm != nil {
		open(confirm[1])
	}
}

func TestLoginServesOneServerUntilLogout(t *testing.T) {
	t.Parallel()
	provider, home := issuertest.StartProvider(t), t.TempDir()
	provider.Down.Store(true)
	site, address := bintest.New(t), bintest.FreeAddress(t)
	server := site.Serve("--listen", address, "--metrics-listen", "127.0.0.1:0", "--oidc-networks", "127.0.0.0/8",
		"--sso-issuer", provider.URL, "--sso-client-id", issuertest.ClientID, "--sso-url", "http://"+address, "--sso-role", "ops=admin@*",
		"--sso-client-secret-file", site.Write("secret", []byte("expired")))
	site.Write("secret", []byte("\uFEFF"+issuertest.ClientSecret+"\r\n"))
	server.Await("the renewed secret", func() bool { return len(server.Logs("a replaced file is in use")) > 0 })
	laptop := bintest.New(t, "HOME="+home, "VOIDKEYS_URL="+server.URL)
	login := func() *bintest.Process {
		p := laptop.Start("login", "--no-browser")
		confirmLogin(t, p)
		return p
	}
	saved := func() (path, token string) {
		paths := slices.Concat(storetest.Must(filepath.Glob(home+"/.config/voidkeys/logins/*")), storetest.Must(filepath.Glob(home+"/Library/*/voidkeys/logins/*")))
		return paths[0], regexp.MustCompile(`vks_\w+`).FindString(string(storetest.Must(os.ReadFile(paths[0]))))
	}

	login().Exits(exitFailure, "provider cannot be reached")
	provider.Down.Store(false)
	login().OK()
	_, first := saved()
	again := login()
	again.OK()
	path, token := saved()
	server.Client(first).Get("/api/tokens").Want(http.StatusUnauthorized)
	if mode := storetest.Must(os.Stat(path)).Mode().Perm(); mode != 0o600 || strings.Contains(again.Output()+server.Output(), token) {
		t.Errorf("the login has mode %o, or is in the output: %s", mode, again.Output())
	}

	provider.Down.Store(true)
	laptop.Run("token", "list").OK()
	laptop.Run("token", "list", "--token", "vk_another").Exits(exitFailure)
	laptop.Run("token", "list", "--token", "").Exits(exitUsage, "needs a token")
	other := bintest.New(t).Serve()
	laptop.Run("token", "list", "--url", other.URL).Exits(exitUsage, "needs a token")
	laptop.Run("login", "--no-browser", "--url", other.URL).Exits(exitFailure, "no single sign-on")

	laptop.Run("logout").OK()
	server.Client(token).Get("/api/tokens").Want(http.StatusUnauthorized)
	laptop.Run("token", "list").Exits(exitUsage, "voidkeys login")

	metrics := string(bintest.NewClient(t, server.ListenerURL("metrics"), "").Get("/metrics").Body)
	for _, want := range []string{`voidkeys_sign_ins_total{outcome="admitted"} 2`, `voidkeys_sign_ins_total{outcome="unavailable"} 1`} {
		if !strings.Contains(metrics, want) {
			t.Errorf("the metrics lack %s", want)
		}
	}
}
