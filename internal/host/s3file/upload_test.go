package s3file

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/voidkeys/voidkeys/internal/testenv/mototest"
)

const smallPart = 1024

// refusal has S3 answer with an error to the requests that it picks.
type refusal struct {
	picks  func(*http.Request) bool
	status int
	code   string
}

func (r refusal) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.WriteHeader(r.status)
	_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code><Message>as the test asked</Message></Error>", r.code)
}

// bucket is an emulated bucket, behind a proxy that can refuse requests.
type bucket struct {
	refuses atomic.Pointer[refusal]
	parts   atomic.Int64
}

func useS3(t *testing.T, endpoint string) {
	for _, pair := range (&mototest.Moto{URL: endpoint}).Env() {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	t.Setenv("AWS_MAX_ATTEMPTS", "1")
}

func startBucket(t *testing.T) *bucket {
	moto := mototest.Start(t, fmt.Sprint("S3_UPLOAD_PART_MIN_SIZE=", smallPart))
	moto.Put("backups", nil)
	target, err := url.Parse(moto.URL)
	check(t, err)
	b, proxy := new(bucket), httputil.NewSingleHostReverseProxy(target)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if refused := b.refuses.Load(); refused != nil && refused.picks(r) {
			refused.ServeHTTP(w, r)
			return
		}
		if r.URL.Query().Has("partNumber") {
			b.parts.Add(1)
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	useS3(t, front.URL)
	return b
}

type object struct {
	*Bucket
	key string
}

func find(t *testing.T, url string) object {
	b, key, err := Open(t.Context(), url, time.Minute)
	check(t, err)
	return object{b, key}
}

func (o object) save(ctx context.Context, partSize int, write func(io.Writer) error) error {
	return o.create(ctx, o.key, Headers{}, partSize, write)
}

// object returns a new name, and ends any refusals.
func (b *bucket) object(t *testing.T) object {
	b.refuses.Store(nil)
	b.parts.Store(0)
	return find(t, "s3://backups/"+rand.Text())
}

// holds checks the object, which is absent if want is nil, and counts the uploads left under its name.
func (b *bucket) holds(t *testing.T, o object, want []byte, unfinished int) {
	t.Helper()
	b.refuses.Store(nil)
	uploads, err := o.client.ListMultipartUploads(t.Context(), &s3.ListMultipartUploadsInput{Bucket: &o.name, Prefix: &o.key})
	check(t, err)
	if len(uploads.Uploads) != unfinished {
		t.Errorf("%d uploads are unfinished, want %d", len(uploads.Uploads), unfinished)
	}
	body, err := o.Get(t.Context(), o.key)
	if want == nil {
		says(t, err, "NoSuchKey")
		return
	}
	check(t, err)
	defer body.Close()
	if got, err := io.ReadAll(body); err != nil || !bytes.Equal(got, want) {
		t.Errorf("read %d bytes that are not the %d written: %v", len(got), len(want), err)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func says(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("%v does not say %q", err, phrase)
		}
	}
}

func random(size int) []byte {
	content := make([]byte, size)
	_, _ = rand.Read(content)
	return content
}

func writing(content []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}
}

func TestUploadIsWholeOrAbsent(t *testing.T) {
	b := startBucket(t)
	large := random(3*smallPart + 1)
	// In S3's rules, s3:PutObject allows every PUT and POST of an upload.
	onlyPutObject := &refusal{func(r *http.Request) bool { return r.Method != http.MethodPut && r.Method != http.MethodPost }, 403, "AccessDenied"}

	t.Run("any size needs only PutObject", func(t *testing.T) {
		for size, parts := range map[int]int64{1: 0, smallPart: 0, smallPart + 1: 2, 3 * smallPart: 3, len(large): 4} {
			o := b.object(t)
			b.refuses.Store(onlyPutObject)
			check(t, o.save(t.Context(), smallPart, writing(large[:size])))
			if got := b.parts.Load(); got != parts {
				t.Errorf("%d bytes went in %d parts, want %d", size, got, parts)
			}
			b.holds(t, o, large[:size], 0)
		}
	})
	t.Run("parts leave while the rest is written", func(t *testing.T) {
		o := b.object(t)
		check(t, o.save(t.Context(), smallPart, func(w io.Writer) error {
			check(t, writing(large[:100])(w))
			check(t, writing(large[100:])(w))
			if got := b.parts.Load(); got != 3 {
				t.Errorf("%d parts have left, want 3", got)
			}
			b.holds(t, o, nil, 1)
			return nil
		}))
		b.holds(t, o, large, 0)
	})
	t.Run("it replaces nothing", func(t *testing.T) {
		o, first := b.object(t), random(10)
		check(t, o.save(t.Context(), smallPart, writing(first)))
		for _, content := range [][]byte{large[:10], large} {
			if err := o.save(t.Context(), smallPart, writing(content)); !errors.Is(err, ErrChanged) {
				t.Errorf("writing %d bytes over an object gives %v", len(content), err)
			}
			b.holds(t, o, first, 0)
		}
	})
	t.Run("an interrupt leaves nothing", func(t *testing.T) {
		o := b.object(t)
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		says(t, o.save(ctx, smallPart, func(w io.Writer) error {
			check(t, writing(large)(w))
			interrupt()
			return ctx.Err()
		}), "canceled")
		b.holds(t, o, nil, 0)
	})
	t.Run("a failure in S3 leaves nothing", func(t *testing.T) {
		for _, step := range []string{"POST uploads=", "PUT partNumber=2", "PUT partNumber=4", "POST uploadId="} {
			o := b.object(t)
			b.refuses.Store(&refusal{func(r *http.Request) bool { return strings.HasPrefix(r.Method+" "+r.URL.RawQuery, step) }, 500, "InternalError"})
			says(t, o.save(t.Context(), smallPart, writing(large)), "InternalError")
			b.holds(t, o, nil, 0)
		}
	})
	t.Run("a denied abort is reported beside the cause", func(t *testing.T) {
		o := b.object(t)
		b.refuses.Store(onlyPutObject)
		says(t, o.save(t.Context(), smallPart, func(w io.Writer) error {
			check(t, writing(large)(w))
			return errors.New("the database went away")
		}), "the database went away", "keeps the parts", "s3:AbortMultipartUpload")
		b.holds(t, o, nil, 1)
	})
}

func TestPermissionIsBlamedOnlyWhenS3Denies(t *testing.T) {
	for cure, answer := range map[string]refusal{
		"the permission s3:": {status: 403, code: "AccessDenied"},
		"credentials":        {status: 403, code: "InvalidAccessKeyId"},
		"clock":              {status: 403, code: "RequestTimeTooSkewed"},
		"the name":           {status: 404, code: "NoSuchBucket"},
		"AWS_REGION":         {status: 301, code: "PermanentRedirect"},
		"try again":          {status: 503, code: "SlowDown"},
		"as the test asked":  {status: 400, code: "EntityTooLarge"},
	} {
		server := httptest.NewServer(answer)
		t.Cleanup(server.Close)
		useS3(t, server.URL)
		o := find(t, "s3://backups/b")
		_, reading := o.Get(t.Context(), o.key)
		for _, err := range []error{reading, o.save(t.Context(), smallPart, writing(random(1))), o.save(t.Context(), smallPart, writing(random(2*smallPart)))} {
			says(t, err, answer.code, cure)
			if blamed := strings.Contains(fmt.Sprint(err), "permission"); blamed != (answer.code == "AccessDenied") {
				t.Errorf("%s gives %v", answer.code, err)
			}
		}
	}
}
