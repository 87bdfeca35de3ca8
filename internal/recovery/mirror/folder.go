package mirror

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/voidkeys/voidkeys/internal/host/newfile"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

const lockFile = ".lock"

// folder may be shared by several hosts, if its file system has locks and hard links. A file's version
// is its content.
type folder struct {
	root  string
	calls chan struct{} // one for each call that has yet to come back
}

func newFolder(root string) *folder { return &folder{root, make(chan struct{}, 2*writers)} }

// withTimeout gives up on a file system that hangs. The call cannot be interrupted, so it is left to finish
// by itself, and f.calls bounds how many are left so.
func withTimeout[T any](ctx context.Context, f *folder, call func(context.Context) (T, error)) (none T, err error) {
	ctx, cancel := context.WithTimeout(ctx, fileTimeout)
	defer cancel()
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	select {
	case f.calls <- struct{}{}:
		go func() {
			value, err := call(ctx)
			<-f.calls
			done <- result{value, err}
		}()
	case <-ctx.Done():
	}
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		return none, fmt.Errorf("the folder %s does not answer: %w", f.root, ctx.Err())
	}
}

func (f *folder) path(name string) string { return filepath.Join(f.root, filepath.FromSlash(name)) }

func (f *folder) get(ctx context.Context, name string) ([]byte, string, error) {
	data, err := withTimeout(ctx, f, func(context.Context) ([]byte, error) { return readPath(f.path(name)) })
	if err != nil {
		return nil, "", err
	}
	return data, versionOf(data), nil
}

func versionOf(data []byte) string { return "=" + string(data) }

func readPath(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return readFile(file)
}

func (f *folder) put(ctx context.Context, name string, data []byte, version string) error {
	_, err := withTimeout(ctx, f, func(ctx context.Context) (any, error) { return nil, f.write(ctx, f.path(name), data, version) })
	return err
}

// write leaves it to the mode of the top folder who may read the mirror.
func (f *folder) write(ctx context.Context, path string, data []byte, version string) error {
	if err := f.makeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	tmp, err := os.OpenFile(f.path("."+rand.Text()+".partial"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(tmp.Name()) }()
	_, err = tmp.Write(data)
	if err := errors.Join(err, tmp.Sync(), tmp.Close()); err != nil {
		return err
	}
	if version == "" {
		err = os.Link(tmp.Name(), path) // which, unlike a rename, fails if the name is taken
	} else {
		err = f.replace(ctx, tmp.Name(), path, version)
	}
	if errors.Is(err, fs.ErrExist) {
		err = errRaced
	}
	// After a lost race too: the winner may have been killed before it got this far.
	return cmp.Or(newfile.SyncFolder(filepath.Dir(path)), err)
}

// replace holds the lock only to compare and rename.
func (f *folder) replace(ctx context.Context, tmp, path, version string) error {
	unlock, err := db.LockFile(ctx, f.path(lockFile))
	if err != nil {
		return fmt.Errorf("cannot lock %s: %w", f.path(lockFile), err)
	}
	defer unlock()
	present, err := readPath(path)
	if err != nil {
		return err
	}
	if versionOf(present) != version {
		return errRaced
	}
	return os.Rename(tmp, path)
}

// makeFolder durably makes a folder of the mirror, and those above it. The top one is private.
func (f *folder) makeFolder(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	mode := fs.FileMode(0o700)
	if path != filepath.Clean(f.root) {
		mode = 0o755
		if err := f.makeFolder(filepath.Dir(path)); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(path, mode); err != nil {
		return err
	}
	return newfile.SyncFolder(filepath.Dir(path))
}

func (f *folder) remove(ctx context.Context, name string) error {
	_, err := withTimeout(ctx, f, func(context.Context) (any, error) {
		err := os.Remove(f.path(name))
		_ = os.Remove(filepath.Dir(f.path(name))) // which succeeds only once it is empty
		return nil, err
	})
	return err
}
