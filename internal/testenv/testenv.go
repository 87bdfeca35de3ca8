// Package testenv finds what tests need from the machine: programs and test vectors.
package testenv

import (
	_ "embed"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// Formats holds the vectors for the wire formats, as JSON.
//
//go:embed testdata/formats.json
var Formats []byte

// Root is the top of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Missing skips the test for want of something, or fails it when VOIDKEYS_TEST_NO_SKIP is set.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("VOIDKEYS_TEST_NO_SKIP") != "" {
		t.Fatalf("this test needs %s", what)
	}
	t.Skipf("this test needs %s", what)
}

// Exhaustive marks a test that is slow because it tries many cases or a large size, with no concurrency
// that other tests lack. It is skipped with -short, which is how the race detector runs before a merge.
func Exhaustive(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("this test is exhaustive")
	}
}

// Program returns the path of a program that the test needs.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name+" on PATH")
	}
	return path
}

// PublicVectors returns a file of third-party test vectors. They are not part of the checkout, so
// the test is skipped without them, even in CI.
func PublicVectors(t testing.TB, name string) []byte {
	t.Helper()
	b, err := os.ReadFile(filepath.Join(Root(), "..", "shared", "vectors", name))
	if err != nil {
		t.Skipf("the public test vectors %s are not beside the checkout", name)
	}
	return b
}
