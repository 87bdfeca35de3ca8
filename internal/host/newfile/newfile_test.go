package newfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestFailedWriteLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	err := Create(filepath.Join(dir, "f"), func(w io.Writer) error {
		_, _ = io.WriteString(w, "half")
		return io.ErrUnexpectedEOF
	})
	if left, _ := os.ReadDir(dir); !errors.Is(err, io.ErrUnexpectedEOF) || len(left) > 0 {
		t.Fatalf("got %v, and %v was left", err, left)
	}
}

func TestNameTakenDuringTheWriteIsNotReplaced(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	err := Create(path, func(io.Writer) error { return os.WriteFile(path, []byte("theirs"), 0o600) })
	if got, _ := os.ReadFile(path); !errors.Is(err, fs.ErrExist) || string(got) != "theirs" {
		t.Fatalf("got %v, and the file holds %q", err, got)
	}
}
