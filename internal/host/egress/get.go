package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
)

// Get returns a document of at most limit bytes. Any status but 200 is an error, a redirect too.
// Its errors are for the operator: unlike those of Post, they may name addresses.
func (c *Client) Get(ctx context.Context, target string, limit int64) ([]byte, error) {
	if _, err := c.parse(target); err != nil {
		return nil, fmt.Errorf("the URL is refused: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "voidkeys")
	response, err := c.transport.RoundTrip(request)
	if errors.Is(err, ErrNotPublic) {
		return nil, fmt.Errorf("the host is %w", ErrNotPublic)
	}
	if err != nil {
		return nil, errors.New(sanitize(err.Error(), nil)) // it may quote a reply of any length
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answered %d", response.StatusCode)
	}
	document, err := io.ReadAll(io.LimitReader(response.Body, limit+1))
	if int64(len(document)) > limit {
		return nil, fmt.Errorf("it is longer than %d bytes", limit)
	}
	return document, err
}
