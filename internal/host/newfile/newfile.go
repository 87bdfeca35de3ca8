// Package newfile writes a file that appears whole or not at all.
package newfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// Create durably saves what write gives, with mode 0600. If path exists, it is left alone and the
// error is fs.ErrExist. A crash may leave a .partial file beside it, which is as private.
func Create(path string, write func(io.Writer) error) error {
	if _, err := os.Lstat(path); err == nil {
		return fs.ErrExist
	}
	folder, err := os.Open(filepath.Dir(path)) // so that a wrong folder is named, and before anything is written
	if err != nil {
		return err
	}
	defer func() { _ = folder.Close() }()
	tmp, err := os.CreateTemp(folder.Name(), ".voidkeys-*.partial")
	if err != nil {
		return err
	}
	err = errors.Join(write(tmp), tmp.Sync(), tmp.Close())
	if err == nil {
		// Unlike a rename, a link fails when the name was taken meanwhile.
		err = os.Link(tmp.Name(), path)
	}
	_ = os.Remove(tmp.Name())
	if err != nil {
		return err
	}
	return SyncFolder(folder.Name())
}

// SyncFolder makes the names in a folder durable, as a file's Sync does its content.
func SyncFolder(path string) error {
	if runtime.GOOS == "windows" { // which cannot sync a folder
		return nil
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
