package newfile_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/voidkeys/voidkeys/internal/host/newfile"
)

func TestReplaceIsWholeAndUndoesNobodyElsesWrite(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "file")
	replace := func(was fs.FileInfo, text string, failure error) error {
		return newfile.Replace(path, was, func(w io.Writer) error {
			_, err := io.WriteString(w, text)
			return errors.Join(err, failure)
		})
	}
	if err := os.WriteFile(path, []byte("first"), 0o600); err != nil {
		t.Fatal(err)
	}
	first, err := os.Stat(path)
	if err != nil {
		t.Fatal(err)
	}
	if replace(first, "half", errors.New("disk full")) == nil || replace(first, "second", nil) != nil || replace(first, "stale", nil) == nil {
		t.Error("only the second write should succeed")
	}
	text, _ := os.ReadFile(path)
	if entries, _ := os.ReadDir(filepath.Dir(path)); string(text) != "second" || len(entries) != 1 {
		t.Errorf("the file has %q, among %v", text, entries)
	}
}
