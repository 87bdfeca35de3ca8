// Package reread follows files that are replaced while a server runs, as certificates and mounted secrets are.
//
// It compares contents, so it does not matter whether a file is rewritten, renamed into place or behind a link
// that is swapped. Readers never wait for the disk, and files that make no sense leave the last good value in use.
package reread

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/voidkeys/voidkeys/internal/host/wait"
)

const every = time.Second

// Files is the value that some files last gave.
type Files[T any] struct {
	flag    string
	load    func() (T, error)
	same    func(a, b T) bool
	current atomic.Pointer[T]
}

// Open loads the files that a flag names for the first time.
func Open[T any](flag string, load func() (T, error), same func(a, b T) bool) (*Files[T], error) {
	value, err := load()
	if err != nil {
		return nil, err
	}
	f := &Files[T]{flag: flag, load: load, same: same}
	f.current.Store(&value)
	return f, nil
}

// Get returns the last good value.
func (f *Files[T]) Get() T { return *f.current.Load() }

// Follow loads the files every second until ctx ends.
func (f *Files[T]) Follow(ctx context.Context, log *slog.Logger) {
	for failures := 0; wait.For(ctx, every); {
		value, err := f.load()
		if err != nil {
			// One failure is normal, between the replacing of one file and that of the next.
			if failures++; failures == 2 {
				log.Error("a replaced file cannot be used, so the earlier one stays in use", "flag", f.flag, "error", err)
			}
			continue
		}
		failures = 0
		if !f.same(value, f.Get()) {
			f.current.Store(&value)
			log.Info("a replaced file is in use", "flag", f.flag)
		}
	}
}
