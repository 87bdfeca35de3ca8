package evidence_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/voidkeys/voidkeys/internal/archive/evidence"
)

func TestWhatWindowsAndMacOSLeaveInAFolderIsNoSnapshot(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	files := fstest.MapFS{"a.json": {}, "._a.json": {}, ".DS_Store": {}, "Thumbs.db": {}, "b/desktop.ini": {}, "$RECYCLE.BIN/c.json": {}}
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	var found []string
	for path, err := range evidence.Paths([]string{dir, filepath.Join(dir, "Thumbs.db")}, "") {
		if err != nil {
			t.Fatal(err)
		}
		found = append(found, filepath.Base(path))
	}
	if want := []string{"a.json", "Thumbs.db"}; !slices.Equal(found, want) {
		t.Errorf("got %q, want %q: only the snapshot, and the file that was named", found, want)
	}
}
