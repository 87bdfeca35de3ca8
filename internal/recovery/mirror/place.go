package mirror

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/ledger"
)

const (
	// fileTimeout bounds reading or writing one file.
	fileTimeout = 10 * time.Second
	// maxFile is more than any bundle or key list, and keeps junk from filling the memory.
	maxFile = 17 << 20
)

// errRaced means that a file was not the version that a write expected.
var errRaced = errors.New("another process has written the file meanwhile")

// files is a folder or a prefix in S3. A file appears whole or not at all, and is durable once put returns.
type files interface {
	// get returns fs.ErrNotExist for a file that is absent.
	get(ctx context.Context, path string) (data []byte, version string, err error)
	// put writes a file only if it still has a version, or is absent for "". Otherwise it returns errRaced.
	put(ctx context.Context, path string, data []byte, version string) error
	remove(ctx context.Context, path string) error
}

// Place is where a mirror is.
type Place struct {
	files
	name string
}

// Name returns the folder's absolute path, or the S3 address.
func (p Place) Name() string { return p.name }

// Open takes a folder or s3://BUCKET/PREFIX, and touches neither.
func Open(ctx context.Context, name string) (Place, error) {
	switch {
	case strings.HasPrefix(name, s3Scheme):
		b, err := openBucket(ctx, name)
		return Place{b, strings.TrimSuffix(name, "/")}, err
	case name == "" || strings.Contains(name, "://"):
		return Place{}, errors.New("give a folder or s3://BUCKET/PREFIX")
	}
	path, err := filepath.Abs(name)
	return Place{newFolder(name), path}, err
}

// Source reads the ledger in a place, for as long as ctx lasts.
func (p Place) Source(ctx context.Context) *ledger.Source {
	return ledger.NewSource(func(path string) ([]byte, error) {
		data, _, err := p.get(ctx, path)
		return data, err
	})
}

// readFile refuses more than maxFile.
func readFile(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxFile+1))
	if len(data) > maxFile {
		return nil, errors.New("a file is too large to be part of a mirror")
	}
	return data, err
}
