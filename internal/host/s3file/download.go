package s3file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// maxFruitless is how many connections in a row may be lost without a byte.
const maxFruitless = 3

// Without the second, S3 denies the reading of an object that is absent.
const readPermission = "s3:GetObject, with s3:ListBucket, and that the object exists"

var errReplaced = errors.New("the object was replaced while it was being read")

// Download is the content of one version of an object. The SDK tries a request again, but never a body.
type Download struct {
	Version string // the ETag

	ctx       context.Context
	bucket    *Bucket
	key       string
	body      io.ReadCloser
	offset    int64
	fruitless int
}

// Get starts to read an object. The error is fs.ErrNotExist if there is none.
func (b *Bucket) Get(ctx context.Context, key string) (*Download, error) {
	out, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: &key})
	if err != nil {
		return nil, explain(err, readPermission)
	}
	return &Download{Version: aws.ToString(out.ETag), ctx: ctx, bucket: b, key: key, body: out.Body}, nil
}

func (d *Download) Read(p []byte) (int, error) {
	for {
		n, err := d.body.Read(p)
		d.offset += int64(n)
		if err == nil || errors.Is(err, io.EOF) {
			d.fruitless = 0
			return n, err
		}
		if n > 0 {
			d.fruitless = 0
			return n, nil // the next read meets the error again
		}
		d.fruitless++
		if d.fruitless > maxFruitless || d.ctx.Err() != nil {
			return 0, d.stopped(err)
		}
		if err := d.resume(); err != nil {
			return 0, d.stopped(err)
		}
	}
}

// stopped does not wrap its cause, which may be an io.EOF that would pass for the end of the object.
func (d *Download) stopped(cause error) error {
	return fmt.Errorf("S3 stopped sending after %d bytes: %s; try again", d.offset, cause.Error())
}

// resume asks for the rest. It compares the version itself, since asking for one takes a permission of its own.
func (d *Download) resume() error {
	_ = d.body.Close()
	rest := fmt.Sprintf("bytes=%d-", d.offset)
	out, err := d.bucket.client.GetObject(d.ctx, &s3.GetObjectInput{Bucket: &d.bucket.name, Key: &d.key, Range: &rest})
	switch code := codeOf(err); {
	case code == "NoSuchKey" || code == "InvalidRange":
		return errReplaced
	case err != nil:
		return explain(err, readPermission)
	}
	if err := d.continuesIn(out); err != nil {
		_ = out.Body.Close()
		return err
	}
	d.body = out.Body
	return nil
}

// continuesIn returns nil once the next byte of an answer is the next of the download.
func (d *Download) continuesIn(out *s3.GetObjectOutput) error {
	switch {
	case d.Version == "" || aws.ToString(out.ETag) != d.Version:
		return errReplaced
	case out.ContentRange == nil: // the store ignores ranges
		_, err := io.CopyN(io.Discard, out.Body, d.offset)
		return err
	case !strings.HasPrefix(*out.ContentRange, fmt.Sprintf("bytes %d-", d.offset)):
		return fmt.Errorf("S3 was asked for the bytes from %d on, and sent %q", d.offset, *out.ContentRange)
	}
	return nil
}

// Close ends the download.
func (d *Download) Close() error { return d.body.Close() }
