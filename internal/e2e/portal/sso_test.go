package portal

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/testenv"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
)

// printed waits for a process to print a line, and returns the part that the pattern's group matches.
func printed(p *bintest.Process, pattern string) string {
	line := regexp.MustCompile(pattern + `\n`)
	p.Await(pattern, func() bool { return line.MatchString(p.Output()) })
	return line.FindStringSubmatch(p.Output())[1]
}

// The provider is oidc-provider, which leaves groups and addresses to UserInfo.
func TestPersonSignsInAtARealProviderAndActsInThePortalAndByCommand(t *testing.T) {
	t.Parallel()
	node := testenv.Program(t, "node")
	if exec.Command(node, "-p", `require.resolve("oidc-provider")`).Run() != nil {
		testenv.Missing(t, "oidc-provider in NODE_PATH")
	}
	const clientSecret = "a secret+with/odd%characters"
	b, site, address := newBrowser(t), bintest.New(t), bintest.FreeAddress(t)
	directory := site.Write("groups.json", []byte(`{"alice": ["sales"]}`))
	provider := site.With("NODE_PATH="+os.Getenv("NODE_PATH")).Exec(node,
		filepath.Join(testenv.Root(), "internal/e2e/portal/testdata/provider.mjs"), clientSecret, "http://"+address+"/portal/sso/callback", directory)
	server := site.With("VOIDKEYS_SSO_CLIENT_SECRET="+clientSecret).Serve("--listen", address, "--oidc-networks", "127.0.0.0/8",
		"--sso-issuer", printed(provider, `issuer (http\S+)`), "--sso-client-id", "voidkeys", "--sso-url", "http://"+address,
		"--sso-role", "ops=rotate@void", "--sso-role", "ops=sign@void", "--sso-role", "staff=read@*", "--sso-role", "security=admin@*")

	b.open(server.URL + "/portal")
	b.click("Sign in with SSO")
	b.fill("who", "alice")
	b.click("Go on")
	b.sees("[role=alert]", "alice@example.com", "none of your groups has a role", "ask whoever runs "+address)

	site.Write("groups.json", []byte(`{"alice": ["ops", "staff"]}`))
	b.click("Sign in with SSO")
	b.sees(".who", "Signed in as alice@example.com read@* rotate@void sign@void")
	b.lacks("header", "admin", "Tokens")
	b.click("Rotate…")
	b.click("Rotate the key")

	laptop := bintest.New(t, "VOIDKEYS_URL="+server.URL)
	login := laptop.Start("login", "--no-browser")
	b.open(printed(login, `(http\S+/portal/sso\S+)`))
	b.click("Sign in the command")
	b.sees("body", "Return to the terminal")
	if said := login.OK(); !strings.Contains(said, "alice@example.com") {
		t.Errorf("login says %q", said)
	}
	snapshot := laptop.Write("snapshot", []byte("hello"))
	laptop.Run("sign", snapshot).OK()
	laptop.Run("token", "list").Exits(1, "admin")

	b.open(server.URL + "/portal/projects/void/signatures")
	b.sees("tbody", "alice@example.com")
	b.click("Audit")
	b.sees("tbody", "key.rotated", "alice@example.com")
	if audit := site.Run("audit", "list").OK(); !regexp.MustCompile(`key\.rotated.*alice@example\.com|alice@example\.com.*key\.rotated`).MatchString(audit) {
		t.Errorf("the audit log does not name who rotated:\n%s", audit)
	}

	laptop.Run("logout").OK()
	laptop.Run("sign", snapshot).Exits(2, "needs a token")
	site.Write("groups.json", []byte(`{"alice": ["staff"]}`))
	b.click("Sign out")
	b.click("Sign in with SSO")
	b.sees(".who", "read@*")
	b.lacks(".who", "rotate", "sign@")
}
