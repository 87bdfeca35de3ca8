// Package newfile writes a file that appears whole or not at all.
package newfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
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
		err = name(tmp.Name(), path, os.Link)
	}
	_ = os.Remove(tmp.Name())
	if err != nil {
		return err
	}
	return SyncFolder(folder.Name())
}

// name gives a finished file its name. Unlike a rename, a link fails when the name was taken meanwhile. Memory sticks
// and some shares have no links, so there an empty file takes the name first, and a crash at that moment leaves it.
func name(finished, path string, link func(from, to string) error) error {
	if err := link(finished, path); err == nil || errors.Is(err, fs.ErrExist) {
		return err
	}
	empty, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_ = empty.Close()
	if err := os.Rename(finished, path); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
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
	err = folder.Sync()
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) { // nor can some shares
		err = nil
	}
	return errors.Join(err, folder.Close())
}
