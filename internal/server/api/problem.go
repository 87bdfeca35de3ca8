package api

import (
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/voidkeys/voidkeys/internal/acl"
)

// problem is an RFC 9457 problem. Its type is about:blank, so clients tell problems apart by code.
type problem struct {
	Type   string   `json:"type"`
	Title  string   `json:"title"`
	Status int      `json:"status"`
	Code   acl.Code `json:"code"`
	Detail string   `json:"detail"`
	ID     string   `json:"id,omitzero"`
}

// fail replies with the problem for err. Only a refusal's detail reaches the client; any other
// error, and a refusal's cause, go to the log.
func (c *call) fail(err error) {
	if c.Response().Committed {
		return // the client went away in the middle of the reply
	}
	refusal := acl.RefusalOf(err)
	if refusal.Code == acl.Busy {
		c.api.busy.Add(1)
	}
	status := acl.Statuses[refusal.Code]
	if refusal.Cause != nil && status >= http.StatusInternalServerError && c.ctx().Err() == nil {
		// The route's pattern is logged, not the path, where a token may have been pasted.
		c.api.log.ErrorContext(c.ctx(), "request failed", "method", c.Request.Method, "route", c.Path(),
			"token", c.Caller.ID, "code", refusal.Code, "error", refusal.Cause)
	}

	// With invalid UTF-8 replaced, strings and a number always encode.
	body, _ := json.Marshal(problem{
		Type: "about:blank", Title: http.StatusText(status), Status: status, Code: refusal.Code, Detail: refusal.Detail, ID: refusal.ID,
	}, jsontext.AllowInvalidUTF8(true))
	h := c.header()
	h["Cache-Control"] = noStore
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Content-Length", strconv.Itoa(len(body)))
	switch status {
	case http.StatusUnauthorized:
		h.Set("WWW-Authenticate", `Bearer realm="voidkeys"`)
	case http.StatusServiceUnavailable, http.StatusTooManyRequests:
		h.Set("Retry-After", "1")
	}
	linger := c.abandonBody(refusal.Code == acl.BodyTimeout)
	if c.send(status, []string{"application/problem+json"}, body) == nil && linger {
		c.linger()
	}
}
