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

func TestWithoutHardLinksAFileIsNamedAndReplacesNone(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "f")
	save := func(text string) error {
		finished := filepath.Join(dir, text)
		if err := os.WriteFile(finished, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return name(finished, path, func(string, string) error { return fs.ErrPermission })
	}
	first, second := save("first"), save("second")
	if got, _ := os.ReadFile(path); first != nil || !errors.Is(second, fs.ErrExist) || string(got) != "first" {
		t.Fatalf("got %v and %v, and the file holds %q", first, second, got)
	}
}

func TestChangeIsSeenWhereTimesAreCoarse(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	was, err := os.Stat(path)
	if err != nil {
		t.Fatal(err)
	}
	err = Replace(path, was, func(io.Writer) error {
		return errors.Join(os.WriteFile(path, []byte("theirs"), 0o600), os.Chtimes(path, was.ModTime(), was.ModTime()))
	})
	if got, _ := os.ReadFile(path); err == nil || string(got) != "theirs" {
		t.Fatalf("got %v, and the file holds %q", err, got)
	}
}
