package s3file

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

const (
	partBytes    = 64 << 20
	maxParts     = 10_000 // S3's limit
	abortTimeout = 30 * time.Second
)

// upload sends an object as it is written, and holds one part in memory. An object that fits in one
// part goes in a single request. Unless a call fails, it needs only the permission s3:PutObject.
//
// The SDK's transfermanager holds three parts or more, and writes to the standard logger when the name is taken.
type upload struct {
	*Bucket
	ctx     context.Context
	key     string
	headers Headers
	mark    map[string]string
	unsent  []byte // its capacity is the size of a part
	id      *string
	sent    []types.CompletedPart
}

// Create makes an object of any size appear whole or not at all. The error is ErrChanged if the name is taken.
func (b *Bucket) Create(ctx context.Context, key string, h Headers, write func(io.Writer) error) error {
	return b.create(ctx, key, h, partBytes, write)
}

func (b *Bucket) create(ctx context.Context, key string, h Headers, partSize int, write func(io.Writer) error) error {
	u := &upload{Bucket: b, ctx: ctx, key: key, headers: h, mark: newMark(), unsent: make([]byte, 0, partSize)}
	err := write(u)
	if err == nil {
		err = u.finish()
	}
	if err != nil && u.id != nil {
		if left := u.abort(); left != nil {
			// The cause is not wrapped, so that no caller words it anew and drops the rest.
			return fmt.Errorf("%s\n%w", err.Error(), left)
		}
	}
	return err
}

func (u *upload) Write(p []byte) (written int, err error) {
	for written < len(p) {
		if len(u.unsent) == cap(u.unsent) {
			if err := u.sendPart(); err != nil {
				return written, err
			}
		}
		n := min(len(p)-written, cap(u.unsent)-len(u.unsent))
		u.unsent = append(u.unsent, p[written:written+n]...)
		written += n
	}
	return written, nil
}

func (u *upload) begin() error {
	out, err := u.client.CreateMultipartUpload(u.ctx, &s3.CreateMultipartUploadInput{
		Bucket: &u.name, Key: &u.key, ContentType: optional(u.headers.ContentType), CacheControl: optional(u.headers.CacheControl), Metadata: u.mark,
	})
	if err != nil {
		return explain(err, "s3:PutObject")
	}
	u.id = out.UploadId
	return nil
}

func (u *upload) sendPart() error {
	if u.id == nil {
		if err := u.begin(); err != nil {
			return err
		}
	}
	if len(u.sent) == maxParts {
		return fmt.Errorf("it is over %d GiB, which is more than one upload holds; write to a file", int64(cap(u.unsent))*maxParts>>30)
	}
	number := new(int32(len(u.sent) + 1))
	out, err := u.client.UploadPart(u.ctx, &s3.UploadPartInput{
		Bucket: &u.name, Key: &u.key, UploadId: u.id, PartNumber: number, Body: bytes.NewReader(u.unsent), ContentMD5: digest(u.unsent),
	})
	if err != nil {
		return explain(err, "s3:PutObject, with kms:Decrypt if a KMS key encrypts the bucket")
	}
	u.sent = append(u.sent, types.CompletedPart{PartNumber: number, ETag: out.ETag})
	u.unsent = u.unsent[:0]
	return nil
}

// finish is the commit point. A crash before it leaves parts, which no listing of objects shows.
func (u *upload) finish() error {
	if u.id == nil {
		return u.Put(u.ctx, u.key, u.unsent, "", u.headers)
	}
	if err := u.sendPart(); err != nil {
		return err
	}
	return u.commit(u.ctx, u.key, u.mark, func(watch func(*s3.Options)) error {
		_, err := u.client.CompleteMultipartUpload(u.ctx, &s3.CompleteMultipartUploadInput{
			Bucket: &u.name, Key: &u.key, UploadId: u.id, MultipartUpload: &types.CompletedMultipartUpload{Parts: u.sent}, IfNoneMatch: new("*"),
		}, watch)
		return err
	})
}

// abort drops the parts, even when the failure was an interrupt.
func (u *upload) abort() error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), abortTimeout)
	defer cancel()
	_, err := u.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &u.name, Key: &u.key, UploadId: u.id})
	if _, gone := errors.AsType[*types.NoSuchUpload](err); gone || err == nil {
		return nil
	}
	return fmt.Errorf("S3 keeps the parts that were sent, and charges for them, until upload %s is aborted: %w", *u.id, explain(err, "s3:AbortMultipartUpload"))
}
