package mirror

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"

	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store/backup"
)

const s3Scheme = "s3://"

// bucket relies on S3's conditional writes. A file's version is its ETag.
type bucket struct {
	client       *s3.Client
	name, prefix string
}

func openBucket(ctx context.Context, place string) (*bucket, error) {
	name, prefix, _ := strings.Cut(strings.TrimPrefix(place, s3Scheme), "/")
	if name == "" {
		return nil, errors.New("name a bucket, as in s3://BUCKET/PREFIX")
	}
	client, err := backup.NewS3Client(ctx)
	return &bucket{client, name, prefix}, err
}

func (b *bucket) key(file string) *string { return new(path.Join(b.prefix, file)) }

func (b *bucket) get(ctx context.Context, file string) ([]byte, string, error) {
	ctx, cancel := context.WithTimeout(ctx, fileTimeout)
	defer cancel()
	out, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: b.key(file)})
	if codeOf(err) == "NoSuchKey" {
		return nil, "", fs.ErrNotExist
	}
	if err != nil {
		// Without the second, S3 does not say that an object is absent.
		return nil, "", backup.ExplainS3(err, "s3:GetObject, with s3:ListBucket")
	}
	defer func() { _ = out.Body.Close() }()
	data, err := readFile(out.Body)
	return data, aws.ToString(out.ETag), err
}

func (b *bucket) put(ctx context.Context, file string, data []byte, version string) error {
	ctx, cancel := context.WithTimeout(ctx, fileTimeout)
	defer cancel()
	in := &s3.PutObjectInput{Bucket: &b.name, Key: b.key(file), Body: bytes.NewReader(data), ContentType: new("application/octet-stream")}
	switch {
	case file == ledger.CheckpointFile:
		in.ContentType, in.CacheControl = new("text/plain; charset=utf-8"), new("no-cache")
	case path.Ext(file) == ".json":
		in.ContentType, in.CacheControl = new("application/json"), new("no-cache")
	}
	if version == "" {
		in.IfNoneMatch = new("*")
	} else {
		in.IfMatch = &version
	}
	_, err := b.client.PutObject(ctx, in)
	switch codeOf(err) {
	case "PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey":
		return errRaced
	}
	return backup.ExplainS3(err, "s3:PutObject")
}

func (b *bucket) remove(ctx context.Context, file string) error {
	ctx, cancel := context.WithTimeout(ctx, fileTimeout)
	defer cancel()
	_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: b.key(file)})
	return backup.ExplainS3(err, "s3:DeleteObject")
}

func codeOf(err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode()
	}
	return ""
}
