package manifest

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"golang.org/x/text/unicode/norm"

	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/internal/wire/bounded"
)

// The faults of a file that is not what its line records.
var (
	ErrChanged = errors.New("changed since it was signed")
	ErrMissing = errors.New("missing")
)

const blockSize = 256 << 10

var blocks = sync.Pool{New: func() any { return new([blockSize]byte) }}

// describeFile returns a line with a file's size and hash. It returns the content too, unless that is
// longer than hold, so a file of any size takes the same memory.
func (m *Manifest) describeFile(ctx context.Context, name string, hold int64) (Line, []byte, error) {
	info, err := statFile(name)
	if err != nil {
		return Line{}, nil, err
	}
	file, err := os.Open(name)
	if err != nil {
		return Line{}, nil, fileError(err)
	}
	defer file.Close()

	hash := sha256.New()
	var sink io.Writer = hash
	var content bytes.Buffer
	if info.Size() <= hold {
		content.Grow(int(info.Size()))
		sink = io.MultiWriter(hash, &content)
	}
	block := blocks.Get().(*[blockSize]byte)
	defer blocks.Put(block)
	source := io.LimitReader(file, info.Size()+1) // One more byte shows that it has grown.
	size, err := io.CopyBuffer(sink, interruptible{ctx, io.TeeReader(source, m.report.Meter)}, block[:])
	switch {
	case err != nil:
		return Line{}, nil, fileError(err)
	case size != info.Size():
		return Line{}, nil, errors.New("it was being written while it was read; try again when that has ended")
	}
	return Line{Size: &size, SHA256: hex.EncodeToString(hash.Sum(nil))}, content.Bytes(), nil
}

// interruptible ends a long reading when its context does.
type interruptible struct {
	ctx context.Context
	io.Reader
}

func (r interruptible) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}

// describeLink returns a line for where a link points, or false if the name is no link.
func describeLink(name string) (Line, bool) {
	target, err := os.Readlink(name)
	target = norm.NFC.String(filepath.ToSlash(target))
	return Line{Link: true, Size: new(int64(len(target))), SHA256: wire.Digest([]byte(target))}, err == nil
}

// read passes if a file is what its row records. It returns the content if the row has a signature.
func (m *Manifest) read(ctx context.Context, r row) ([]byte, error) {
	name, err := m.fileOf(r.path)
	if err != nil {
		return nil, err
	}
	if r.Link {
		if found, isLink := describeLink(name); !isLink || found.SHA256 != r.SHA256 {
			return nil, fmt.Errorf("%w: it is not the link that it was", ErrChanged)
		}
		return nil, nil
	}
	var hold int64
	if r.isSigned() {
		hold = *r.Size
	}
	info, err := statFile(name)
	switch {
	case err != nil:
		return nil, err
	case info.Size() != *r.Size:
		return nil, fmt.Errorf("%w: it had %d bytes, and has %d", ErrChanged, *r.Size, info.Size())
	case hold > LargestFile:
		return nil, errors.New("too large: no server signs more than 1 GiB")
	}
	found, content, err := m.describeFile(ctx, name, hold)
	if err == nil && found.SHA256 != r.SHA256 {
		return nil, fmt.Errorf("%w: it has the same size, and other bytes", ErrChanged)
	}
	return content, err
}

var errFolder = errors.New("a folder, where a file is expected")

// statFile follows links. It refuses a pipe or a device, whose reading might never end.
func statFile(name string) (fs.FileInfo, error) {
	info, err := os.Stat(name)
	switch {
	case err != nil:
		return nil, fileError(err)
	case info.IsDir():
		return nil, errFolder
	case !info.Mode().IsRegular():
		return nil, errors.New("not a regular file")
	}
	return info, nil
}

// fileError leaves out the path, which the report gives.
func fileError(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return ErrMissing
	}
	return bounded.WithoutPath(err)
}
