package client

import (
	"context"
	"net/http"
	"net/url"
)

// maxReply bounds the reply to a [Request], which may be a long list or a webhook's body.
const maxReply = 256 << 20

// Request is a call of any route in the server's openapi.yaml.
type Request struct {
	Method string
	Path   string // escaped, and beginning with /api
	Query  url.Values
	JSON   []byte // the body, or nil for none
	Open   bool   // the route needs no token
}

// Send calls a route that this package has no method for, and returns the body of its reply.
// It retries only a GET, since another request may not be safe to repeat.
func (c *Client) Send(ctx context.Context, r Request) (reply []byte, err error) {
	call := request{method: r.Method, path: r.Path, query: r.Query, body: r.JSON, open: r.Open, items: maxReply / replyPerItem, wanted: "result"}
	call.read = func(body []byte) bool {
		reply = body
		return true
	}
	if r.JSON != nil {
		call.contentType = typeJSON
	}
	if r.Method == http.MethodGet {
		err = c.do(ctx, call)
		return reply, err
	}
	if c.identity != nil && !r.Open { // getting an access token is safe to repeat
		err = c.retry(ctx, func() error {
			_, err := c.bearer(ctx)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	err = c.doOnce(ctx, call)
	return reply, err
}
