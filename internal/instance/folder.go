package instance

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/voidkeys/voidkeys/internal/host/newfile"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/wrap"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

// The default store is two files, which cannot appear at once. So the key file is made under this
// name, and takes its real one after the database has committed. Whatever a crash leaves, a key
// file with its real name proves that a store was in use.
const stagedKeyFile = keyFile + ".new"

// lockFolder makes the data folder and takes the lock for creating a store, if that needs the folder.
func (c Config) lockFolder(ctx context.Context) (unlock func(), err error) {
	if c.DatabaseURL != "" && len(c.KMSKeys) > 0 {
		return func() {}, nil
	}
	if err := os.MkdirAll(c.DataDir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the data folder; give a --data-dir that this user can write: %w", err)
	}
	// A folder with other things in it is not ours to restrict, and a volume may not let us.
	if entries, err := os.ReadDir(c.DataDir); err == nil && len(entries) == 0 {
		_ = os.Chmod(c.DataDir, 0o700)
	}
	unlock, err = db.LockFile(ctx, c.path(lockFile))
	if err != nil {
		return nil, fmt.Errorf("cannot lock the data folder; give a --data-dir that this user can write: %w", err)
	}
	return unlock, nil
}

// newWrappers returns the list of wrapping keys for a new store, and makes its key file if need be.
func (c Config) newWrappers() ([]string, error) {
	specs := c.KMSKeys
	switch {
	case c.allDefault():
		if exists(c.path(keyFile)) {
			return nil, fmt.Errorf("%s belongs to a store that was in use, but %s is missing or empty; "+
				"put the database back, or restore a backup. To start afresh with new keys, move the folder away", c.path(keyFile), c.Place())
		}
		specs = []string{"file:" + c.path(stagedKeyFile)}
	case len(specs) == 0:
		specs = []string{"file:" + c.path(keyFile)}
	}
	if path, ok := strings.CutPrefix(specs[0], "file:"); ok && path != "" && !exists(path) {
		if err := wrap.CreateKeyFile(path); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	return specs, nil
}

// settleKeyFile gives the staged key file its real name. It is called only when a store exists.
func (c Config) settleKeyFile() error {
	if exists(c.path(keyFile)) {
		return nil
	}
	err := os.Rename(c.path(stagedKeyFile), c.path(keyFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil // another process was quicker, or the file is lost, which opening it will say
	}
	if err != nil {
		return err
	}
	_ = newfile.SyncFolder(c.DataDir) // not every file system can
	return nil
}

// saveToken writes the admin token before the store commits, so a store never lacks its token. With
// no token, it removes the one that an interrupted start may have left.
func (c Config) saveToken(admin secret.Value) error {
	path := c.path(tokenFile)
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if admin.Empty() {
		return nil
	}
	return newfile.Create(path, func(w io.Writer) error {
		_, err := fmt.Fprintf(w, "%s\n", admin.Reveal())
		return err
	})
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
