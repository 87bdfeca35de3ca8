package s3file

import (
	"bytes"
	"cmp"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

const markHeader = "X-Amz-Meta-" + markName

// store is a bucket with one object, at /backups/b.
type store struct {
	mu       sync.Mutex
	data     []byte
	etag     string // without quotes; empty while there is no object
	mark     string
	upload   *store
	quote    string // what If-Match must have around the ETag
	requests int
}

func (s *store) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests++
	body, _ := io.ReadAll(r.Body)
	query := r.URL.Query()
	switch {
	case r.URL.Path != "/backups/b":
		refusal{status: 404, code: "NoSuchBucket"}.ServeHTTP(w, r)
	case r.Header.Get("X-Amz-Trailer")+r.Header.Get("X-Amz-Checksum-Crc32")+r.Header.Get("X-Amz-Checksum-Algorithm")+r.Header.Get("X-Amz-Checksum-Mode") != "":
		refusal{status: 501, code: "NotImplemented"}.ServeHTTP(w, r)
	case r.Method == http.MethodPut && r.Header.Get("Content-Md5") != *digest(body):
		refusal{status: 400, code: "BadDigest"}.ServeHTTP(w, r)
	case r.Method == http.MethodGet || r.Method == http.MethodHead:
		s.serve(w, r)
	case query.Has("uploads"):
		s.upload = &store{mark: r.Header.Get(markHeader)}
		_, _ = io.WriteString(w, "<Result><UploadId>1</UploadId></Result>")
	case query.Has("uploadId") && s.upload == nil:
		refusal{status: 404, code: "NoSuchUpload"}.ServeHTTP(w, r)
	case query.Has("partNumber"):
		s.upload.data = append(s.upload.data, body...)
	case r.Method == http.MethodDelete:
		s.upload = nil
	case r.Header.Get("If-None-Match") != "" && s.etag != "", r.Header.Get("If-Match") != "" && r.Header.Get("If-Match") != s.quote+s.etag+s.quote:
		refusal{status: 412, code: "PreconditionFailed"}.ServeHTTP(w, r)
	case query.Has("uploadId"):
		s.hold(s.upload.data, s.upload.mark)
		s.upload = nil
		_, _ = io.WriteString(w, "<Result></Result>")
	default:
		s.hold(body, r.Header.Get(markHeader))
	}
}

func (s *store) hold(data []byte, mark string) {
	s.data, s.mark, s.etag = data, mark, fmt.Sprintf("%x", *digest(data))
}

func (s *store) serve(w http.ResponseWriter, r *http.Request) {
	if s.etag == "" {
		w.WriteHeader(http.StatusNotFound)
		return
	}
	w.Header().Set("ETag", `"`+s.etag+`"`)
	w.Header().Set(markHeader, s.mark)
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(s.data))
}

// answer returns what the store says to a request, for a fault to spoil.
func (s *store) answer(r *http.Request) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	s.ServeHTTP(answer, r)
	return answer
}

// reach starts a server, and returns its object with a client that tries three times and never pauses.
func reach(t *testing.T, patience time.Duration, handler http.HandlerFunc) object {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	useS3(t, server.URL)
	b, key, err := Open(t.Context(), "s3://backups/b", patience)
	check(t, err)
	b.client = s3.New(b.client.Options(), func(o *s3.Options) {
		o.RetryMaxAttempts = 3
		o.Retryer = retry.AddWithMaxBackoffDelay(retry.NewStandard(), time.Millisecond)
	})
	return object{b, key}
}

func (o object) read(t *testing.T) (data []byte, version string, err error) {
	download, err := o.Get(t.Context(), o.key)
	if err != nil {
		return nil, "", err
	}
	defer download.Close()
	data, err = io.ReadAll(download)
	return data, download.Version, err
}

func TestReplacingWorksWhicheverQuotesAStoreWants(t *testing.T) {
	for _, quote := range []string{`"`, ""} {
		s := &store{quote: quote}
		o := reach(t, time.Minute, s.ServeHTTP)
		check(t, o.Put(t.Context(), o.key, []byte("first"), "", Headers{}))
		_, first, err := o.read(t)
		check(t, err)
		check(t, o.Put(t.Context(), o.key, []byte("second"), first, Headers{}))

		before := s.requests
		for _, stale := range []string{first, ""} {
			if err := o.Put(t.Context(), o.key, []byte("stale"), stale, Headers{}); !errors.Is(err, ErrChanged) {
				t.Errorf("with quotes %q, a write over version %q gives %v", quote, stale, err)
			}
		}
		if string(s.data) != "second" || s.requests != before+2 {
			t.Errorf("with quotes %q, the store holds %q, and two lost races took %d requests", quote, s.data, s.requests-before)
		}
	}
}

// sendPartOf sends the headers of an answer and at most n bytes of its body. It reports whether that is all.
func sendPartOf(w http.ResponseWriter, answer *httptest.ResponseRecorder, n int) bool {
	for name, values := range answer.Header() {
		w.Header()[name] = values
	}
	w.WriteHeader(answer.Code)
	_, _ = w.Write(answer.Body.Next(n))
	_ = http.NewResponseController(w).Flush()
	return answer.Body.Len() == 0
}

func drop(*http.Request)    { panic(http.ErrAbortHandler) }
func stall(r *http.Request) { <-r.Context().Done() }

func TestDownloadGoesOnWhereItStopped(t *testing.T) {
	content := random(1000)
	for name, fault := range map[string]func(*http.Request){"dropped": drop, "stalled": stall} {
		s := new(store)
		s.hold(content, "")
		o := reach(t, 300*time.Millisecond, func(w http.ResponseWriter, r *http.Request) {
			if !sendPartOf(w, s.answer(r), 200) {
				fault(r)
			}
		})
		if got, _, err := o.read(t); err != nil || !bytes.Equal(got, content) {
			t.Errorf("%s: read %d bytes that are not the object: %v", name, len(got), err)
		}
	}
}

func TestDownloadIsWholeOrFails(t *testing.T) {
	content := random(1000)
	for name, c := range map[string]struct {
		then func(*store, http.ResponseWriter, *http.Request)
		says string // empty if the download is to be whole
	}{
		"ranges are ignored": {func(s *store, w http.ResponseWriter, r *http.Request) {
			r.Header.Del("Range")
			s.ServeHTTP(w, r)
		}, ""},
		"another range is sent": {func(s *store, w http.ResponseWriter, r *http.Request) {
			r.Header.Set("Range", "bytes=5-")
			s.ServeHTTP(w, r)
		}, "bytes 5-"},
		"it is replaced": {func(_ *store, w http.ResponseWriter, r *http.Request) {
			other := new(store)
			other.hold(random(1000), "")
			other.ServeHTTP(w, r)
		}, "replaced"},
		"no more bytes come":   {func(s *store, w http.ResponseWriter, r *http.Request) { sendPartOf(w, s.answer(r), 0) }, "after 200 bytes"},
		"no more answers come": {func(_ *store, _ http.ResponseWriter, r *http.Request) { drop(r) }, "after 200 bytes"},
	} {
		s := new(store)
		s.hold(content, "")
		o := reach(t, time.Minute, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Range") != "" {
				c.then(s, w, r)
				return
			}
			sendPartOf(w, s.answer(r), 200)
		})
		got, _, err := o.read(t)
		switch {
		case c.says == "" && (err != nil || !bytes.Equal(got, content)):
			t.Errorf("%s: read %d bytes that are not the object: %v", name, len(got), err)
		case c.says != "" && (!strings.Contains(fmt.Sprint(err), c.says) || errors.Is(err, io.EOF)):
			t.Errorf("%s: %v does not say %q, or passes for the end", name, err, c.says)
		}
	}
}

func commits(r *http.Request) bool {
	return r.Header.Get("If-None-Match")+r.Header.Get("If-Match") != ""
}

func TestWriteWhoseAnswerIsLostGivesItsTrueResult(t *testing.T) {
	internal := refusal{status: 500, code: "InternalError"}.ServeHTTP
	for name, c := range map[string]struct {
		instead http.HandlerFunc
		always  bool
	}{
		"500 once":     {instead: internal},
		"500 always":   {instead: internal, always: true},
		"dropped once": {instead: func(_ http.ResponseWriter, r *http.Request) { drop(r) }},
		"stalled once": {instead: func(_ http.ResponseWriter, r *http.Request) { stall(r) }},
	} {
		for _, size := range []int{10, 2 * smallPart} {
			s, content := &store{quote: `"`}, random(size)
			var spoilt atomic.Bool
			o := reach(t, 300*time.Millisecond, func(w http.ResponseWriter, r *http.Request) {
				if !commits(r) || (spoilt.Swap(true) && !c.always) {
					s.ServeHTTP(w, r)
					return
				}
				s.answer(r)
				c.instead(w, r)
			})
			err := o.save(t.Context(), smallPart, writing(content))
			got, version, reading := o.read(t)
			if cmp.Or(err, reading) != nil || !bytes.Equal(got, content) {
				t.Errorf("%s: making an object of %d bytes gives %v, and reading it %v", name, size, err, reading)
			}

			spoilt.Store(false)
			if err := o.save(t.Context(), smallPart, writing(random(size))); err == nil {
				t.Errorf("%s: a write of %d bytes took an earlier object for its own", name, size)
			}
			spoilt.Store(false)
			if err := o.Put(t.Context(), o.key, []byte("next"), version, Headers{}); err != nil {
				t.Errorf("%s: replacing the object gives %v", name, err)
			}
		}
	}
}

func TestWriterThatMayNotReadSaysThatItCannotTell(t *testing.T) {
	s := new(store)
	o := reach(t, time.Minute, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodHead:
			w.WriteHeader(http.StatusForbidden)
		case s.answer(r).Code == http.StatusOK:
			refusal{status: 500, code: "InternalError"}.ServeHTTP(w, r)
		default:
			refusal{status: 412, code: "PreconditionFailed"}.ServeHTTP(w, r)
		}
	})
	err := o.save(t.Context(), smallPart, writing(random(10)))
	says(t, err, "may have been stored", "s3:GetObject")
	if errors.Is(err, ErrChanged) {
		t.Error("its own object passes for another's")
	}
}

func TestStoreIsReachedByItsHostName(t *testing.T) {
	server := httptest.NewServer(new(store))
	defer server.Close()
	useS3(t, strings.Replace(server.URL, "127.0.0.1", "localhost", 1))
	o := find(t, "s3://backups/b")
	check(t, o.save(t.Context(), smallPart, writing(random(10))))

	t.Setenv(addressingVariable, "virtual")
	if find(t, "s3://backups/b").client.Options().UsePathStyle {
		t.Errorf("%s has no effect", addressingVariable)
	}
	t.Setenv(addressingVariable, "both")
	_, _, err := Open(t.Context(), "s3://backups/b", time.Minute)
	says(t, err, "path or virtual")
}

// The SDK sends trailers only over TLS.
func TestStoreThatRefusesChecksumTrailersTakesAnySize(t *testing.T) {
	for _, size := range []int{10, 2 * smallPart} {
		server := httptest.NewTLSServer(new(store))
		defer server.Close()
		bundle := filepath.Join(t.TempDir(), "ca.pem")
		check(t, os.WriteFile(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
		useS3(t, server.URL)
		t.Setenv("AWS_CA_BUNDLE", bundle)
		o, content := find(t, "s3://backups/b"), random(size)
		check(t, o.save(t.Context(), smallPart, writing(content)))
		if got, _, err := o.read(t); err != nil || !bytes.Equal(got, content) {
			t.Errorf("read %d bytes that are not the %d written: %v", len(got), size, err)
		}
	}
}
