// Package s3file reads and writes objects in S3, or in a store that speaks its protocol, as if they were files.
//
// A transfer that goes silent is given up and tried again, and a download goes on where it stopped. A write is
// conditional, and one whose answer was lost is looked up, so that its result is the truth. Content is
// protected by Content-MD5, which every store takes, and not by the SDK's checksum trailers, which many refuse.
package s3file

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"
)

// Scheme begins the URL of an object.
const Scheme = "s3://"

// addressingVariable is "virtual" for a store that wants the bucket in its host name.
const addressingVariable = "VOIDKEYS_S3_ADDRESSING"

// Bucket is one bucket.
type Bucket struct {
	client *s3.Client
	name   string
	quotes atomic.Int32 // the quoting of If-Match with which a write has worked
}

// Open returns the bucket and the key of an s3:// URL, and sends nothing. It is configured as the AWS command line is.
// A connection on which nothing moves for the time of patience counts as lost.
func Open(ctx context.Context, url string, patience time.Duration) (b *Bucket, key string, err error) {
	name, key, _ := strings.Cut(strings.TrimPrefix(url, Scheme), "/")
	if name == "" {
		return nil, "", errors.New("name a bucket, as in s3://BUCKET/NAME")
	}
	cfg, err := config.LoadDefaultConfig(ctx, config.WithLogger(logging.Nop{}), config.WithHTTPClient(impatientClient(patience)))
	if err != nil {
		return nil, "", fmt.Errorf("cannot load the AWS configuration; check AWS_PROFILE and the files in ~/.aws: %w", err)
	}
	if cfg.Region == "" {
		return nil, "", errors.New("set AWS_REGION to the bucket's Region")
	}
	addressing := strings.TrimSpace(os.Getenv(addressingVariable))
	if addressing != "" && addressing != "path" && addressing != "virtual" {
		return nil, "", fmt.Errorf("%s must be path or virtual", addressingVariable)
	}
	client := s3.NewFromConfig(cfg, func(o *s3.Options) {
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		o.UsePathStyle = addressing == "path" || (addressing == "" && !isAmazon(o.BaseEndpoint))
	})
	return &Bucket{client: client, name: name}, key, nil
}

// isAmazon tells S3 itself from other stores, which seldom have a host name and a certificate for each bucket.
func isAmazon(endpoint *string) bool {
	return endpoint == nil || strings.Contains(*endpoint, ".amazonaws.com")
}

// impatientClient does not use the SDK's read timeout, which would also end a slow upload that is making progress.
func impatientClient(patience time.Duration) *awshttp.BuildableClient {
	return awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		dial := t.DialContext
		t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return impatientConn{conn, patience}, nil
		}
	})
}

// impatientConn fails once nothing has moved either way for a while.
type impatientConn struct {
	net.Conn
	patience time.Duration
}

func (c impatientConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.patience)) // if this fails, so does the read
	return c.Conn.Read(p)
}

func (c impatientConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.patience))
	return c.Conn.Write(p)
}

// List calls fn with each key that begins with a prefix and has no slash after it, in order.
func (b *Bucket) List(ctx context.Context, prefix string, fn func(key string)) error {
	pages := s3.NewListObjectsV2Paginator(b.client, &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: &prefix, Delimiter: new("/")})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return explain(err, "s3:ListBucket")
		}
		for _, object := range page.Contents {
			fn(aws.ToString(object.Key))
		}
	}
	return nil
}

// Remove deletes an object, if it is there.
func (b *Bucket) Remove(ctx context.Context, key string) error {
	_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: &key})
	return explain(err, "s3:DeleteObject")
}
