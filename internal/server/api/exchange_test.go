package api_test

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/acl"
)

type request struct {
	method, path, token string
	contentType, body   string
	header              http.Header
	chunked             bool
}

func get(path, token string) request { return request{method: "GET", path: path, token: token} }

func post(path, token, contentType, body string) request {
	return request{method: "POST", path: path, token: token, contentType: contentType, body: body}
}

func (r request) with(name, value string) request {
	r.header = http.Header{name: {value}}
	return r
}

func (r request) build(t testing.TB, url string) *http.Request {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), r.method, url+r.path, strings.NewReader(r.body))
	check(t, err)
	if r.token != "" {
		req.Header.Set("Authorization", "Bearer "+r.token)
	}
	if r.contentType != "" {
		req.Header.Set("Content-Type", r.contentType)
	}
	if r.chunked {
		req.ContentLength = -1
	}
	maps.Copy(req.Header, r.header)
	return req
}

// reply is a response that has been checked against openapi.yaml.
type reply struct {
	t      testing.TB
	status int
	header http.Header
	body   string
}

func (s *server) do(t testing.TB, r request) reply {
	t.Helper()
	return s.send(t, r, r.build(t, s.URL))
}

func (s *server) send(t testing.TB, r request, req *http.Request) reply {
	t.Helper()
	res, err := s.Client().Do(req)
	check(t, err)
	defer res.Body.Close()
	return receive(t, r, res)
}

func receive(t testing.TB, r request, res *http.Response) reply {
	t.Helper()
	body, err := io.ReadAll(res.Body)
	check(t, err)
	got := reply{t, res.StatusCode, res.Header, string(body)}
	validate(t, r, got)
	return got
}

// upload is a request whose headers are sent, and whose body is up to the test.
type upload struct {
	*net.TCPConn
	request request
	replies *bufio.Reader
}

// begin sends the headers for a body of size bytes, or a chunked one if size is negative.
func (s *server) begin(t testing.TB, r request, size int) upload {
	t.Helper()
	conn, err := net.Dial("tcp", s.Listener.Addr().String())
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	check(t, conn.SetDeadline(time.Now().Add(patience)))
	header := r.build(t, s.URL).Header
	if size < 0 {
		header.Set("Transfer-Encoding", "chunked")
	} else {
		header.Set("Content-Length", fmt.Sprint(size))
	}
	var lines strings.Builder
	check(t, header.Write(&lines))
	u := upload{conn.(*net.TCPConn), r, bufio.NewReader(conn)}
	return u.write(t, fmt.Sprintf("%s %s HTTP/1.1\r\nHost: localhost\r\n%s\r\n", r.method, r.path, &lines))
}

func (u upload) write(t testing.TB, text string) upload {
	t.Helper()
	_, err := io.WriteString(u, text)
	check(t, err)
	return u
}

func (u upload) reply(t testing.TB) reply {
	t.Helper()
	res, err := http.ReadResponse(u.replies, nil)
	check(t, err)
	defer res.Body.Close()
	if res.StatusCode == http.StatusContinue {
		return reply{t: t, status: res.StatusCode}
	}
	return receive(t, u.request, res)
}

func (r reply) is(status int) reply {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("got %d %.300s, want status %d", r.status, r.body, status)
	}
	return r
}

type problem struct {
	Status int      `json:"status"`
	Code   acl.Code `json:"code"`
	Detail string   `json:"detail"`
}

// refuses checks for a problem whose detail names the cause.
func (r reply) refuses(status int, code acl.Code, cause string) reply {
	r.t.Helper()
	p := decode[problem](r.t, r.is(status).body)
	if p.Status != status || p.Code != code || !strings.Contains(p.Detail, cause) {
		r.t.Errorf("got %s, want %s with %q in its detail", r.body, code, cause)
	}
	return r.has("Content-Type", "application/problem+json").has("Cache-Control", "no-store")
}

func (r reply) has(name, value string) reply {
	r.t.Helper()
	equal(r.t, name, r.header.Get(name), value)
	return r
}

func decode[T any](t testing.TB, text string) (v T) {
	t.Helper()
	check(t, json.Unmarshal([]byte(text), &v, json.MatchCaseInsensitiveNames(true)))
	return v
}
