// Package bounded reads an input whole, unless it is too large to be what was asked for. So the wrong
// file, such as a disk image, gives an error at once, and does not use up the machine's memory.
package bounded

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/dustin/go-humanize"
)

// The limits, in bytes.
const (
	// Text is for a key, a token, a signature, a receipt, a checkpoint or a key list.
	Text = 16 << 20
	// Document is for a snapshot or an event. No server can be set to take more.
	Document = 1 << 30
	// stream is the most that is taken from a pipe or a device, whose size is known only once it has been held.
	stream = 128 << 20
)

// ErrTooLarge is the fault of an input that is over its limit.
var ErrTooLarge = errors.New("too large")

// ReadFile reads a file of up to limit bytes.
func ReadFile(name string, limit int64) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := Read(file, limit)
	if _, named := errors.AsType[*fs.PathError](err); err != nil && !named {
		err = &fs.PathError{Op: "read", Path: name, Err: err}
	}
	return content, err
}

// WithoutPath leaves out the name of the file in an error, which the caller gives itself or must not repeat.
func WithoutPath(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}

// Read reads up to limit bytes. A regular file that is larger is refused unread.
func Read(r io.Reader, limit int64) ([]byte, error) {
	size, known := sizeOf(r)
	if size > limit {
		return nil, tooLarge(limit)
	}
	if known {
		// The room is taken once, and the spare bytes let ReadFrom find the end without growing it.
		content := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
		_, err := content.ReadFrom(io.LimitReader(r, limit+1))
		if int64(content.Len()) > limit {
			return nil, tooLarge(limit)
		}
		return content.Bytes(), err
	}
	content, err := io.ReadAll(io.LimitReader(r, min(limit, stream)+1))
	switch {
	case int64(len(content)) > limit:
		return nil, tooLarge(limit)
	case len(content) > stream:
		return nil, fmt.Errorf("%w: at most %s is read from a pipe; save it, and name the file", ErrTooLarge, humanize.IBytes(stream))
	}
	return content, err
}

func sizeOf(r io.Reader) (size int64, known bool) {
	file, ok := r.(*os.File)
	if !ok {
		return 0, false
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return 0, false
	}
	return info.Size(), true
}

func tooLarge(limit int64) error {
	return fmt.Errorf("%w: it may have at most %s; check that this is the right file", ErrTooLarge, humanize.IBytes(uint64(limit)))
}
