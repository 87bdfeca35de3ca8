package admin

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

const (
	readAttempts = 3
	// retryWait is what a server's Retry-After asks for.
	retryWait = time.Second
	maxReply  = 256 << 20
)

// ErrNoAnswer is a request that may have reached the server, and got no reply from it.
var ErrNoAnswer = errors.New("no answer from the server")

// A redirect would carry the token somewhere that nobody named.
var client = http.Client{
	Timeout:       2 * time.Minute,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Server is the Admin that asks a running server.
type Server struct {
	URL string // without /api, a final slash or a password
	// Token is called before each request that needs one.
	Token func(context.Context) (secret.Value, error)
}

// request is a call of one route.
type request struct {
	method string
	path   string // escaped, after /api
	query  query
	body   any  // sent as JSON, unless nil
	open   bool // the route needs no token
}

// query holds parameters. Those that are empty are not sent.
type query map[string]string

func (q query) paged(page db.Page) query {
	q["cursor"] = page.Cursor
	if page.Limit != 0 {
		q["limit"] = strconv.Itoa(page.Limit)
	}
	return q
}

func (q query) encode() string {
	values := url.Values{}
	for name, value := range q {
		if value != "" {
			values.Set(name, value)
		}
	}
	return values.Encode()
}

// timeParam writes a time for a query, and the zero time as nothing.
func timeParam(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}

// inProject returns the path of one of a project's routes.
func inProject(name string, segments ...string) string {
	path := "/projects/" + url.PathEscape(name)
	for _, segment := range segments {
		path += "/" + url.PathEscape(segment)
	}
	return path
}

// call makes a request and decodes its reply.
func call[T any](ctx context.Context, s Server, r request) (reply T, err error) {
	body, err := s.do(ctx, r)
	if err == nil && json.Unmarshal(body, &reply) != nil {
		err = s.notOurs("something other than this route's JSON")
	}
	return reply, err
}

// do returns the body of a reply that succeeded. It tries a read again after a passing failure, and a change never.
func (s Server) do(ctx context.Context, r request) ([]byte, error) {
	for attempt := 1; ; attempt++ {
		req, err := s.build(ctx, r)
		if err != nil {
			return nil, err
		}
		body, passing, err := s.send(req)
		if !passing || r.method != http.MethodGet || attempt == readAttempts {
			return body, err
		}
		select {
		case <-time.After(retryWait):
		case <-ctx.Done():
			return nil, err
		}
	}
}

func (s Server) build(ctx context.Context, r request) (req *http.Request, err error) {
	var body []byte
	if r.body != nil {
		body, err = json.Marshal(r.body)
		if err != nil {
			// The encoder's error is left out, since it may quote a secret.
			return nil, acl.Refuse(acl.InvalidRequest, "a value is not UTF-8 text, or a time is after the year 9999")
		}
	}
	req, err = http.NewRequestWithContext(ctx, r.method, s.URL+"/api"+r.path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.URL.RawQuery = r.query.encode()
	if r.body != nil {
		digest := sha256.Sum256(body)
		req.Header.Set("Content-Type", "application/json")
		req.Header.Set("Content-Digest", "sha-256=:"+base64.StdEncoding.EncodeToString(digest[:])+":")
	}
	if r.open {
		return req, nil
	}
	token, err := s.Token(ctx)
	req.Header.Set("Authorization", "Bearer "+string(token.Reveal()))
	return req, err
}

// send makes one attempt. A failure is passing if the same request may succeed in a moment.
func (s Server) send(req *http.Request) (body []byte, passing bool, err error) {
	resp, err := client.Do(req)
	if err == nil {
		defer resp.Body.Close()
		body, err = io.ReadAll(io.LimitReader(resp.Body, maxReply))
	}
	if err != nil {
		return nil, true, s.unanswered(req, err)
	}
	if resp.StatusCode/100 == 2 {
		return body, false, nil
	}
	passing = resp.StatusCode == http.StatusTooManyRequests || resp.StatusCode >= http.StatusBadGateway
	var problem struct {
		Code   acl.Code `json:"code"`
		Detail string   `json:"detail"`
	}
	switch {
	case json.Unmarshal(body, &problem) == nil && problem.Code != "":
		return nil, passing, acl.Refuse(problem.Code, "%s", problem.Detail)
	case resp.StatusCode >= http.StatusInternalServerError: // from a proxy
		return nil, passing, s.unanswered(req, errors.New(resp.Status))
	}
	return nil, passing, s.notOurs(resp.Status)
}

func (s Server) unanswered(req *http.Request, cause error) error {
	if failed, ok := errors.AsType[*url.Error](cause); ok {
		cause = failed.Err // without the path, where a token may have been given in place of an id
	}
	if network, ok := errors.AsType[*net.OpError](cause); ok && network.Op == "dial" {
		return fmt.Errorf(`cannot reach the server at %s: %w; check --url, and that "voidkeys serve" is running`, s.URL, cause)
	}
	if req.Method == http.MethodGet {
		return fmt.Errorf("%w at %s: %w", ErrNoAnswer, s.URL, cause)
	}
	return fmt.Errorf("%w at %s: %w; the change may have been made, so look before you repeat it", ErrNoAnswer, s.URL, cause)
}

func (s Server) notOurs(answer string) error {
	return fmt.Errorf("%s answered %s; check that --url names a voidkeys server's --listen port, without /api", s.URL, answer)
}
