// Package bintest drives the built voidkeys binary from tests and benchmarks.
//
//	site := bintest.New(t)
//	server := site.Serve()
//	reply := server.Client(site.AdminToken()).Post("/api/sign", []byte("hello")).Want(200)
//	site.Run("rotate", "--now").OK()
//	bintest.Eventually(t, "a new key", func() bool { ... })
//
// Every process runs in the site's own folder, inherits no configuration, and ends with the test.
// Methods fail the test themselves, so goroutines use those that return an error.
package bintest

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/testenv"
)

// Patience bounds every wait. Only a failing test spends it, so it suits an overloaded machine.
const Patience = 90 * time.Second

// Eventually polls until done reports true, and fails the test if it never does.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 4 * time.Millisecond; !done(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %s for %s", Patience, what)
		}
		time.Sleep(pause)
	}
}

// Binary returns the path of voidkeys, built from the checkout without the race detector.
func Binary(t testing.TB) string {
	t.Helper()
	return Build(t, filepath.Join("cmd", "voidkeys"))
}

var builds sync.Map // folder -> func() (string, error)

// Build compiles the main package in a folder of the checkout, and returns the program's path.
// The path is the same for all test packages and runs, so go build links only after a change.
func Build(t testing.TB, folder string) string {
	t.Helper()
	once, _ := builds.LoadOrStore(folder, sync.OnceValues(func() (string, error) { return build(folder) }))
	path, err := once.(func() (string, error))()
	if err != nil {
		t.Fatalf("building %s: %v", folder, err)
	}
	return path
}

func build(folder string) (string, error) {
	root := testenv.Root()
	touchSources(root)
	checkout := sha256.Sum256([]byte(root))
	name := filepath.Join(fmt.Sprintf("%x", checkout[:6]), filepath.Base(folder))
	return testenv.Cached(name, func(path string) error {
		cmd := exec.Command("go", "build", "-race=false", "-buildvcs=false", "-ldflags=-w", quickAWS, "-o", path, ".")
		cmd.Dir = filepath.Join(root, folder)
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%w\n%s", err, out)
		}
		return nil
	})
}

// Only the KMS emulator uses the first version of AWS's SDK, which compiles much faster unoptimised.
const quickAWS = "-gcflags=github.com/aws/aws-sdk-go/...=-N -l -dwarf=false"

// touchSources lists the source folders. go test reuses a passing result unless something that
// the test itself opened has changed, and it cannot see what a child go build reads.
func touchSources(root string) {
	for _, name := range []string{"cmd", "internal", "sdk/go", "sdk/node/src", "go.mod", "openapi.go", "openapi.yaml", "rules.go"} {
		_ = filepath.WalkDir(filepath.Join(root, name), func(string, fs.DirEntry, error) error { return nil })
	}
}

// cleanEnv is all that a child inherits: nothing that configures voidkeys, AWS or a proxy.
func cleanEnv(t testing.TB) []string {
	env := []string{"HOME=" + t.TempDir(), "TMPDIR=" + scratch(t), "AWS_EC2_METADATA_DISABLED=true"}
	for _, pair := range os.Environ() {
		switch name, _, _ := strings.Cut(pair, "="); name {
		case "PATH", "SYSTEMROOT":
			env = append(env, pair)
		}
	}
	return env
}

// scratch makes a folder for what a killed process leaves behind. The path of t.TempDir is too long for a Unix socket.
func scratch(t testing.TB) string {
	folder, err := os.MkdirTemp("", "bintest")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	return folder
}
