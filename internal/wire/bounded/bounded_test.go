package bounded_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/wire/bounded"
)

func TestInputIsReadWholeUpToItsLimitAndNeverCutShort(t *testing.T) {
	name := filepath.Join(t.TempDir(), "input")
	if err := os.WriteFile(name, []byte("12345"), 0o600); err != nil {
		t.Fatal(err)
	}
	for kind, read := range map[string]func(int64) ([]byte, error){
		"file": func(limit int64) ([]byte, error) { return bounded.ReadFile(name, limit) },
		"pipe": func(limit int64) ([]byte, error) { return bounded.Read(strings.NewReader("12345"), limit) },
	} {
		if got, err := read(5); string(got) != "12345" || err != nil {
			t.Errorf("a %s at its limit: %q, %v", kind, got, err)
		}
		if got, err := read(4); got != nil || err == nil {
			t.Errorf("a %s over its limit: %q, %v", kind, got, err)
		}
	}
}

// endless stands for a device, and leaves the buffer as it finds it.
type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestEndlessPipeIsRefusedLongBeforeTheLimitOfAFile(t *testing.T) {
	if _, err := bounded.Read(endless{}, bounded.Document); err == nil || !strings.Contains(err.Error(), "128 MiB") {
		t.Errorf("got %v", err)
	}
}
