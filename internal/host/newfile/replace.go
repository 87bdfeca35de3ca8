package newfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Replace durably puts what write gives in the place of a file that was read, and keeps its mode and any link to it.
// It leaves a file that is not as it was, so as not to undo what another process has written meanwhile.
func Replace(path string, was fs.FileInfo, write func(io.Writer) error) error {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	tmp, err := os.CreateTemp(filepath.Dir(target), ".voidkeys-*.partial")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(tmp.Name()) }()
	_ = tmp.Chmod(was.Mode().Perm()) // A memory stick's file system has no modes.
	if err := errors.Join(write(tmp), tmp.Sync(), tmp.Close()); err != nil {
		return err
	}
	if is, err := os.Stat(target); err != nil || !isUnchanged(is, was) {
		return fmt.Errorf("%s was changed meanwhile, and is left as it is; try again", path)
	}
	if err := os.Rename(tmp.Name(), target); err != nil {
		return err
	}
	return SyncFolder(filepath.Dir(target))
}

// isUnchanged compares sizes too, since FAT keeps times only to two seconds, and Windows may tell files apart by their paths.
func isUnchanged(is, was fs.FileInfo) bool {
	return os.SameFile(is, was) && is.ModTime().Equal(was.ModTime()) && is.Size() == was.Size()
}
