package mirror

import (
	"context"
	"errors"
	"path"

	"github.com/voidkeys/voidkeys/internal/host/s3file"
	"github.com/voidkeys/voidkeys/internal/ledger"
)

const s3Scheme = s3file.Scheme

// bucket relies on S3's conditional writes. A file's version is its ETag.
type bucket struct {
	objects *s3file.Bucket
	prefix  string
}

func openBucket(ctx context.Context, place string) (*bucket, error) {
	objects, prefix, err := s3file.Open(ctx, place, fileTimeout/2) // which leaves time for another try
	return &bucket{objects, prefix}, err
}

func (b *bucket) key(file string) string { return path.Join(b.prefix, file) }

func (b *bucket) get(ctx context.Context, file string) ([]byte, string, error) {
	ctx, cancel := context.WithTimeout(ctx, fileTimeout)
	defer cancel()
	download, err := b.objects.Get(ctx, b.key(file))
	if err != nil {
		return nil, "", err
	}
	defer func() { _ = download.Close() }()
	data, err := readFile(download)
	return data, download.Version, err
}

func (b *bucket) put(ctx context.Context, file string, data []byte, version string) error {
	ctx, cancel := context.WithTimeout(ctx, fileTimeout)
	defer cancel()
	err := b.objects.Put(ctx, b.key(file), data, version, headersOf(file))
	if errors.Is(err, s3file.ErrChanged) {
		return errRaced
	}
	return err
}

// headersOf lets the bucket be served as it is.
func headersOf(file string) s3file.Headers {
	switch {
	case file == ledger.CheckpointFile:
		return s3file.Headers{ContentType: "text/plain; charset=utf-8", CacheControl: "no-cache"}
	case path.Ext(file) == ".json":
		return s3file.Headers{ContentType: "application/json", CacheControl: "no-cache"}
	}
	return s3file.Headers{ContentType: "application/octet-stream"}
}

func (b *bucket) remove(ctx context.Context, file string) error {
	ctx, cancel := context.WithTimeout(ctx, fileTimeout)
	defer cancel()
	return b.objects.Remove(ctx, b.key(file))
}
