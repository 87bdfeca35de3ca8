package receiver

import (
	"bufio"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
)

const maxCodings = 5

// decompressed returns a reply's body without its Content-Encoding. Package http undoes only a gzip that it asked for,
// and a CDN may compress unasked.
func decompressed(resp *http.Response) (body io.Reader, err error) {
	header := strings.ToLower(strings.Join(resp.Header.Values("Content-Encoding"), ","))
	codings := strings.Fields(strings.ReplaceAll(header, ",", " "))
	if len(codings) > maxCodings {
		return nil, errors.New("the reply is compressed too many times over")
	}
	body = resp.Body
	slices.Reverse(codings)
	for _, coding := range codings {
		switch coding { // Any other is "identity" or a slip such as "utf-8", which HTTP clients pass over.
		case "gzip", "x-gzip":
			body, err = gzip.NewReader(body)
		case "deflate":
			body, err = inflate(bufio.NewReader(body))
		case "br", "zstd":
			return nil, fmt.Errorf("the reply is compressed with %s, which was not asked for; have it sent as gzip", coding)
		}
		if errors.Is(err, io.EOF) {
			return http.NoBody, nil
		}
		if err != nil {
			return nil, fmt.Errorf("the reply's compression is damaged: %w", err)
		}
	}
	return body, nil
}

// inflate reads deflate with zlib's header or, as some servers send it, without.
func inflate(body *bufio.Reader) (io.Reader, error) {
	head, err := body.Peek(2)
	if err != nil {
		return nil, err
	}
	if head[0]&0x0f == 8 && (int(head[0])<<8|int(head[1]))%31 == 0 {
		return zlib.NewReader(body)
	}
	return flate.NewReader(body), nil
}
