package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/host/newfile"
	"github.com/voidkeys/voidkeys/internal/host/s3file"
)

const (
	// patience is how long S3 may be silent. A scheduled backup that hangs tells nobody.
	patience = 30 * time.Second
	// nameLayout is the name of a backup in a folder. Such names sort by age.
	nameLayout = "voidkeys-20060102T150405Z.jsonl"
)

// Save stores what write gives at a path or an s3:// URL, whole or not at all, and replaces nothing.
// A place that ends in a slash gets a name made of the time. Save returns the place that it used.
func Save(ctx context.Context, place string, now time.Time, write func(io.Writer) error) (string, error) {
	if strings.HasSuffix(place, "/") {
		place += now.UTC().Format(nameLayout)
	}
	var err error
	switch {
	case strings.HasPrefix(place, s3file.Scheme):
		err = saveObject(ctx, place, write)
	case strings.Contains(place, "://"):
		err = errors.New("give a file, - or s3://BUCKET/KEY")
	default:
		err = newfile.Create(place, write)
	}
	if errors.Is(err, fs.ErrExist) || errors.Is(err, s3file.ErrChanged) {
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
	case strings.HasPrefix(place, s3file.Scheme):
		return openObject(ctx, place)
	case strings.Contains(place, "://"):
		return nil, errors.New("this kind of URL cannot be read; download it, and give the file")
	}
	return os.Open(place)
}

// Newest returns the last backup that Save named in a folder, or in an s3:// URL that ends in a slash.
// Any other place is taken for a backup, and returned as it is.
func Newest(ctx context.Context, place string) (string, error) {
	if info, err := os.Stat(place); !strings.HasSuffix(place, "/") && (err != nil || !info.IsDir()) {
		return place, nil
	}
	folder := strings.TrimSuffix(place, "/") + "/"
	names, err := namesIn(ctx, folder)
	if err != nil {
		return "", err
	}
	for _, name := range slices.Backward(names) {
		if _, err := time.Parse(nameLayout, name); err == nil {
			return folder + name, nil
		}
	}
	return "", fmt.Errorf("%s holds no backup with a name like %s; make one there, or name the file", folder, nameLayout)
}

// namesIn lists a folder in order.
func namesIn(ctx context.Context, folder string) (names []string, err error) {
	if !strings.HasPrefix(folder, s3file.Scheme) {
		files, err := os.ReadDir(folder)
		for _, file := range files {
			names = append(names, file.Name())
		}
		return names, err
	}
	bucket, prefix, err := s3file.Open(ctx, folder, patience)
	if err != nil {
		return nil, err
	}
	err = bucket.List(ctx, prefix, func(key string) { names = append(names, strings.TrimPrefix(key, prefix)) })
	return names, err
}

func findObject(ctx context.Context, place string) (*s3file.Bucket, string, error) {
	bucket, key, err := s3file.Open(ctx, place, patience)
	if err == nil && key == "" {
		err = errors.New("name an object, as in s3://BUCKET/KEY")
	}
	return bucket, key, err
}

func saveObject(ctx context.Context, place string, write func(io.Writer) error) error {
	bucket, key, err := findObject(ctx, place)
	if err != nil {
		return err
	}
	return bucket.Create(ctx, key, s3file.Headers{ContentType: "application/jsonl"}, write)
}

func openObject(ctx context.Context, place string) (io.ReadCloser, error) {
	bucket, key, err := findObject(ctx, place)
	if err != nil {
		return nil, err
	}
	download, err := bucket.Get(ctx, key)
	if err != nil {
		return nil, err
	}
	return download, nil
}
