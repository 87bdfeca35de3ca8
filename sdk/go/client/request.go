package client

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	typeJSON  = "application/json"
	typeBytes = "application/octet-stream"
	typeForm  = "application/x-www-form-urlencoded"

	firstPause   = 200 * time.Millisecond
	longestPause = 10 * time.Second
	// longestRetryAfter is the most that a server may ask the client to wait. Beyond it, the caller decides.
	longestRetryAfter = time.Minute

	// replyPerItem is room for one signature and its receipt.
	replyPerItem = 64 << 10
	largeBody    = 1 << 20
)

// request is a call. Unless it has a method, its path is within the project, and it is a POST if it has
// a content type and otherwise a GET.
type request struct {
	method      string
	path        string
	open        bool // it carries no token
	query       url.Values
	contentType string
	body        []byte
	items       int // in a batch

	wanted string                  // for errors: "signature"
	read   func(reply []byte) bool // keeps what was wanted, or reports that the reply lacks it
}

// do makes a call that is safe to repeat.
func (c *Client) do(ctx context.Context, r request) error {
	return c.retry(ctx, func() error { return c.doOnce(ctx, r) })
}

func (c *Client) doOnce(ctx context.Context, r request) error {
	if r.open {
		return c.attempt(ctx, r, "")
	}
	err := c.attemptWithToken(ctx, r)
	if c.identity != nil && unauthorized(err) {
		return c.attemptWithToken(ctx, r) // with a new access token
	}
	return err
}

// retry calls try until it succeeds, fails for good, or has used its attempts.
func (c *Client) retry(ctx context.Context, try func() error) error {
	backoff := firstPause
	for attempt := 1; ; attempt++ {
		err := try()
		worth, wait := mayPass(err)
		if !worth || attempt == c.attempts {
			return err
		}
		// The random part keeps clients that failed together from returning together.
		pause := wait + backoff/2 + rand.N(backoff/2)
		backoff = min(2*backoff, longestPause)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return fmt.Errorf("%w, after: %w", ctx.Err(), err)
		}
	}
}

func (c *Client) attemptWithToken(ctx context.Context, r request) error {
	token, err := c.bearer(ctx)
	if err != nil {
		return err
	}
	err = c.attempt(ctx, r, token)
	if c.identity != nil && unauthorized(err) {
		c.identity.forget(token)
	}
	return err
}

func unauthorized(err error) bool {
	var failed *Error
	return errors.As(err, &failed) && failed.Status == http.StatusUnauthorized
}

func isToken(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}

func (c *Client) bearer(ctx context.Context) (string, error) {
	token, err := c.token(ctx)
	if err != nil {
		return "", err
	}
	token = strings.TrimSpace(token)
	if !isToken(token) {
		return "", errors.New("the token is empty, or holds a space, a line break or a character outside ASCII")
	}
	return token, nil
}

func (c *Client) attempt(ctx context.Context, r request, token string) error {
	timed, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	req, err := c.newRequest(timed, r, token)
	if err != nil {
		return err
	}
	lost := func(cause error) error {
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case timed.Err() != nil:
			return &Error{Code: CodeTimeout, Detail: fmt.Sprintf("%s gave no reply within %s", req.URL.Redacted(), c.timeout), cause: cause}
		}
		return &Error{Code: CodeUnreachable, Detail: cause.Error(), cause: cause}
	}
	// The reply's digest is of the bytes as they were sent, which the transport would hide if they were compressed.
	req.Header.Set("Accept-Encoding", "identity")
	req.Header.Set("Want-Content-Digest", "sha-256=1")
	resp, err := c.http.Do(req)
	if err != nil {
		return lost(err)
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(resp.Body, int64(max(r.items, 1))*replyPerItem))
	if err != nil {
		return lost(fmt.Errorf("the reply of %s broke off: %w", req.URL.Redacted(), err))
	}
	claimed := resp.Header.Get("Content-Digest")
	if resp.StatusCode/100 == 2 && strings.Contains(claimed, "sha-256=") && !strings.Contains(claimed, digest(reply)) {
		return &Error{Code: "digest_mismatch", Status: resp.StatusCode, Detail: "the reply was altered on its way"}
	}
	if resp.StatusCode/100 == 2 && r.read(reply) {
		return nil
	}

	failed := &Error{Status: resp.StatusCode, RetryAfter: retryAfter(resp.Header.Get("Retry-After"))}
	code, detail := readProblem(reply)
	if resp.StatusCode == http.StatusRequestEntityTooLarge && code != "too_large" {
		failed.Code = CodeBadReply
		failed.Detail = fmt.Sprintf("a proxy in front of the server answered 413, since a body of %d bytes is over its size limit; "+
			"send less, or raise that limit (client_max_body_size in nginx)", len(r.body))
		return failed
	}
	// Every route that this package names itself exists, so there "not_found" means that the URL is wrong.
	if code != "" && (code != "not_found" || r.method != "") {
		failed.Code, failed.Detail = code, detail
		return failed
	}
	failed.Code = CodeBadReply
	failed.Detail = fmt.Sprintf("%s answered %d %s with no %s; check that the URL names a voidkeys server's --listen port, without /api",
		req.URL.Redacted(), resp.StatusCode, http.StatusText(resp.StatusCode), r.wanted)
	return failed
}

// readProblem returns nothing for a reply that is not the server's.
func readProblem(reply []byte) (code, detail string) {
	var problem struct{ Code, Detail string }
	if json.Unmarshal(reply, &problem) == nil && problem.Code != "" {
		return problem.Code, problem.Detail
	}
	// The exchange of a JWT words its errors as OAuth does (RFC 6749).
	var oauth struct {
		Code   string `json:"error"`
		Detail string `json:"error_description"`
	}
	if json.Unmarshal(reply, &oauth) == nil && (oauth.Code == "invalid_request" || oauth.Code == "temporarily_unavailable") {
		return oauth.Code, oauth.Detail
	}
	return "", ""
}

func (c *Client) route(r request) (method, address string) {
	switch {
	case r.method != "":
		return r.method, c.server + r.path
	case r.contentType == "":
		return http.MethodGet, c.project.JoinPath(r.path).String()
	}
	return http.MethodPost, c.project.JoinPath(r.path).String()
}

func (c *Client) newRequest(ctx context.Context, r request, token string) (*http.Request, error) {
	method, address := c.route(r)
	req, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	req.URL.RawQuery = r.query.Encode()
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	if r.contentType == "" {
		return req, nil
	}
	req.Header.Set("Content-Type", r.contentType)
	req.Header.Set("Content-Digest", digest(r.body))
	if len(r.body) > largeBody {
		// The server can then refuse a token or a size before the upload, and its reason is not lost
		// to a broken pipe.
		req.Header.Set("Expect", "100-continue")
	}
	return req, nil
}

// digest is a body's Content-Digest (RFC 9530).
func digest(body []byte) string {
	sum := sha256.Sum256(body)
	return "sha-256=:" + base64.StdEncoding.EncodeToString(sum[:]) + ":"
}

// retryAfter reads a number of seconds or a date. Anything else asks for no wait.
func retryAfter(value string) time.Duration {
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(value); err == nil {
		return max(time.Until(date), 0)
	}
	return 0
}
