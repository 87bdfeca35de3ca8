package testenv

import (
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// Cached returns a path that all test packages and runs share, once prepare has brought what is
// there up to date. One process prepares it at a time.
func Cached(name string, prepare func(path string) error) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	path := filepath.Join(cache, "voidkeys-test", name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer func() { _ = lock.Unlock() }()
	return path, prepare(path)
}
