package s3file

import (
	"bytes"
	"context"
	"crypto/md5" //nolint:gosec // against accidents in transit, as S3 defines it
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// Headers are served with an object. Those that are empty are left out.
type Headers struct{ ContentType, CacheControl string }

// S3 takes If-Match with or without quotes. Some stores answer one of the two as if the object had changed.
const (
	quotesUnknown = iota
	quotesKept
	quotesDropped
)

// Put writes an object only if it still has a version, or is absent for "". Otherwise the error is ErrChanged.
func (b *Bucket) Put(ctx context.Context, key string, data []byte, version string, h Headers) error {
	in := s3.PutObjectInput{Bucket: &b.name, Key: &key, ContentMD5: digest(data), ContentType: optional(h.ContentType), CacheControl: optional(h.CacheControl)}
	send := func() error {
		mark := newMark()
		in.Body, in.Metadata = bytes.NewReader(data), mark
		return b.commit(ctx, key, mark, func(watch func(*s3.Options)) error {
			_, err := b.client.PutObject(ctx, &in, watch)
			return err
		})
	}
	if version == "" {
		in.IfNoneMatch = new("*")
		return send()
	}
	forms := []int32{quotesKept, quotesDropped}
	if known := b.quotes.Load(); known != quotesUnknown {
		forms = []int32{known}
	}
	for _, form := range forms {
		in.IfMatch = &version
		if form == quotesDropped {
			in.IfMatch = new(strings.Trim(version, `"`))
		}
		err := send()
		if errors.Is(err, errPrecondition) {
			continue
		}
		if err == nil {
			b.quotes.Store(form)
		}
		return err
	}
	return ErrChanged
}

// errPrecondition is the one kind of ErrChanged that the wrong quotes can cause.
var errPrecondition = fmt.Errorf("%w", ErrChanged)

// markName is the metadata by which a write knows the object that it made.
const markName = "voidkeys-write"

func newMark() map[string]string { return map[string]string{markName: rand.Text()} }

// commit sends the request that makes an object appear. That may fail although the object is stored: its answer
// may be lost or a 500, and the SDK's next try is then refused because of the first. The object's mark tells.
func (b *Bucket) commit(ctx context.Context, key string, mark map[string]string, send func(watch func(*s3.Options)) error) error {
	unclear := false
	err := send(func(o *s3.Options) {
		next := o.HTTPClient
		o.HTTPClient = smithyhttp.ClientDoFunc(func(r *http.Request) (*http.Response, error) {
			answer, err := next.Do(r)
			if err != nil || answer.StatusCode/100 != 4 { // even a 200 may carry an error
				unclear = true
			}
			return answer, err
		})
	})
	if err == nil || !unclear {
		return refusalOfWrite(err)
	}
	found, looking := b.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &b.name, Key: &key})
	switch {
	case looking == nil && found.Metadata[markName] == mark[markName]:
		return nil
	case looking == nil || codeOf(looking) == "NotFound":
		return refusalOfWrite(err)
	}
	return fmt.Errorf("%w; the object may have been stored all the same, and looking for it failed too: %w",
		explain(err, "s3:PutObject"), explain(looking, "s3:GetObject"))
}

func refusalOfWrite(err error) error {
	switch codeOf(err) {
	case "PreconditionFailed":
		return errPrecondition
	case "ConditionalRequestConflict", "NoSuchKey":
		return ErrChanged
	}
	return explain(err, "s3:PutObject")
}

func digest(data []byte) *string {
	sum := md5.Sum(data) //nolint:gosec // as above
	return new(base64.StdEncoding.EncodeToString(sum[:]))
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
