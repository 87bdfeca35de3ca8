package e2e

import (
	"bytes"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/testenv"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
)

func TestInstalledBinaryPrintsALineWhoseSignatureOpenSSLAccepts(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "curl")
	sh, openssl := testenv.Program(t, "sh"), testenv.Program(t, "openssl")
	site, bin := bintest.New(t), t.TempDir()
	install := exec.Command("go", "install", "-ldflags=-w", "./cmd/voidkeys")
	install.Dir, install.Env = testenv.Root(), append(os.Environ(), "GOBIN="+bin)
	if out, err := install.CombinedOutput(); err != nil {
		t.Fatalf("go install: %v\n%s", err, out)
	}
	server := site.Using(filepath.Join(bin, "voidkeys")).Serve()

	var line string
	server.Await("the curl line", func() bool {
		line = regexp.MustCompile(`(?m)^\s*curl .*\n`).FindString(server.Stdout())
		return line != ""
	})
	if !strings.Contains(line, server.URL+"/") {
		t.Fatalf("the line does not name %s: %s", server.URL, line)
	}
	var sig bintest.Signature
	check(t, json.Unmarshal([]byte(site.Exec(sh, "-c", line).OK()), &sig))
	sent := regexp.MustCompile(`(?:--data-binary|-d) (?:'([^']*)'|(\S+))`).FindStringSubmatch(line)
	if sent == nil {
		t.Fatalf("cannot tell what the line signs: %s", line)
	}
	client := server.Client("")
	key, _ := client.Keys().Find(sig.KeyID)
	verify := func(message string) *bintest.Process {
		return site.Exec(openssl, "pkeyutl", "-verify", "-rawin", "-pubin", "-keyform", "DER", "-inkey", site.Write("key.der", key.SPKI),
			"-sigfile", site.Write("sig", sig.Sig), "-in", site.Write("message", []byte(message)))
	}
	verify("void-snapshot-v1\x00" + sent[1] + sent[2]).OK()
	verify(sent[1] + sent[2]).Exits(1)

	spec, err := os.ReadFile(filepath.Join(testenv.Root(), "openapi.yaml"))
	check(t, err)
	if !bytes.Equal(client.Get("/openapi.yaml").Want(http.StatusOK).Body, spec) {
		t.Error("/openapi.yaml is not the checkout's")
	}
}
