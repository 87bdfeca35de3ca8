package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/host/newfile"
)

// Save stores what write gives at a path or an s3:// URL, whole or not at all, and replaces nothing.
// A place that ends in a slash gets a name made of the time. Save returns the place that it used.
func Save(ctx context.Context, place string, now time.Time, write func(io.Writer) error) (string, error) {
	if strings.HasSuffix(place, "/") {
		place += now.UTC().Format("voidkeys-20060102T150405Z.jsonl")
	}
	var err error
	switch {
	case strings.HasPrefix(place, s3Scheme):
		err = saveObject(ctx, place, write)
	case strings.Contains(place, "://"):
		err = errors.New("give a file, - or s3://BUCKET/KEY")
	default:
		err = newfile.Create(place, write)
	}
	if errors.Is(err, fs.ErrExist) {
		return "", fmt.Errorf("%s exists, and a backup replaces nothing; give a new name, or a folder that ends in a slash", place)
	}
	if err != nil {
		return "", fmt.Errorf("cannot write %s: %w", place, err)
	}
	return place, nil
}

// Open opens a path or an s3:// URL.
func Open(ctx context.Context, place string) (io.ReadCloser, error) {
	switch {
	case strings.HasPrefix(place, s3Scheme):
		return openObject(ctx, place)
	case strings.Contains(place, "://"):
		return nil, errors.New("this kind of URL cannot be read; download it, and give the file")
	}
	return os.Open(place)
}
