package sdk

import (
	"net/http"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/voidkeys/voidkeys/internal/testenv"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/receivertest"
)

func TestInstalledTarballVerifiesAndProduces(t *testing.T) {
	t.Parallel()
	node, npm := testenv.Program(t, "node"), testenv.Program(t, "npm")
	site := bintest.New(t, "npm_config_offline=true", "npm_config_audit=false", "npm_config_update_notifier=false")
	site.Write("package.json", []byte("{}"))
	site.Exec(npm, "pack", source("node")).OK()
	site.Exec(npm, "install", only(t, site.Path("*.tgz"))).OK()
	only(t, site.Path("node_modules", "voidkeys-receiver", "index.d.ts"))
	server := site.Serve()
	verifiesRealSignature(t, site, server, node, "installed.mjs")
	produces(t, site, server, node, site.Write("produce.mjs", []byte(codeBlock(t, "docs/producing.md", "js"))))
}

func TestInstalledWheelVerifiesAndProduces(t *testing.T) {
	t.Parallel()
	python := receivertest.PythonWith(t, "cryptography, build, hatchling, pip")
	site := bintest.New(t)
	site.Exec(python, "-m", "build", "--wheel", "--no-isolation", "--outdir", site.Dir, source("python")).OK()
	site.Exec(python, "-m", "pip", "install", "--no-index", "--no-deps", "--target", "lib", only(t, site.Path("*.whl"))).OK()
	only(t, site.Path("lib", "voidkeys_receiver", "py.typed"))
	site = site.With("PYTHONPATH=" + site.Path("lib"))
	server := site.Serve()
	verifiesRealSignature(t, site, server, python, "installed.py")
	produces(t, site, server, python, site.Write("produce.py", []byte(codeBlock(t, "docs/producing.md", "python"))))
}

// verifiesRealSignature has the service sign a webhook and its snapshot. The script, run outside the
// checkout, verifies an altered copy, the webhook itself, and the webhook again.
func verifiesRealSignature(t *testing.T, site *bintest.Site, server *bintest.Server, runtime, script string) {
	t.Helper()
	const snapshot = "an embargoed draft"
	client := server.Client(site.AdminToken())
	body, err := json.Marshal(map[string]any{"webhookId": "w1", "document": map[string]any{
		"snapshotBytes":     []byte(snapshot),
		"snapshotSignature": client.Sign([]byte(snapshot)),
	}})
	check(t, err)
	var signed struct {
		Headers jsontext.Value `json:"headers"`
	}
	check(t, json.Unmarshal(client.Post("/api/projects/void/sign/webhook", body).Want(http.StatusOK).Body, &signed))

	got := site.Exec(runtime, copyScript(t, site, script), server.URL+"/api/keys", string(signed.Headers), string(body)).OK()
	if want := "bad_signature\n" + snapshot + "\nreplay"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// copyScript puts a file of testdata in the site, where it cannot import from the checkout.
func copyScript(t *testing.T, site *bintest.Site, name string) string {
	t.Helper()
	return site.Write(name, read(t, filepath.Join("testdata", name)))
}

// only returns the one file that matches a pattern.
func only(t *testing.T, pattern string) string {
	t.Helper()
	files, err := filepath.Glob(pattern)
	if err != nil || len(files) != 1 {
		t.Fatalf("%s matches %v (%v), want one file", pattern, files, err)
	}
	return files[0]
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
