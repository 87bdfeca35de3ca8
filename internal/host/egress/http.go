package egress

import (
	"errors"
	"fmt"
	"net/http"
)

// HTTP returns the client in the form that libraries take. It follows no redirect, and fails on a body past limit bytes.
func (c *Client) HTTP(limit int64) *http.Client {
	return &http.Client{
		Transport:     boundedTransport{c, limit},
		Timeout:       Timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

type boundedTransport struct {
	client *Client
	limit  int64
}

func (t boundedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if _, err := t.client.parse(request.URL.String()); err != nil {
		return nil, fmt.Errorf("the URL is refused: %w", err)
	}
	response, err := t.client.transport.RoundTrip(request)
	if errors.Is(err, ErrNotPublic) {
		return nil, fmt.Errorf("the host is %w", ErrNotPublic)
	}
	if err != nil { // it may quote a reply of any length, which may echo the request
		return nil, errors.New(sanitize(err.Error(), request.Header.Values("Authorization")))
	}
	response.Body = http.MaxBytesReader(nil, response.Body, t.limit)
	return response, nil
}
