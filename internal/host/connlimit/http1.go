package connlimit

import (
	"bytes"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
)

const (
	// maxFields is how many header fields a request may have, beside Host.
	maxFields = 200
	// maxLines adds Host and the request line.
	maxLines = maxFields + 2
)

var errTooManyLines = errors.New("the request has too many header lines")

// http1Conn is the plain text of an HTTP/1.1 connection. It stops reading headers that have too many lines:
// net/http bounds only their bytes, and tiny fields take twenty times their size once parsed.
// HTTP/2 needs no such help, since its own limit charges for each field.
type http1Conn struct {
	net.Conn
	start       []byte // read in the lobby, and not yet by the server
	pastHeaders bool
	lines       int
}

// Read judges only what earlier reads returned. The latest may run on into the body, but if the
// server asks for more before the headers have ended, all that it has read was headers.
func (c *http1Conn) Read(p []byte) (int, error) {
	if c.pastHeaders {
		return c.read(p)
	}
	if c.lines > maxLines {
		return 0, errTooManyLines
	}
	n, err := c.read(p)
	c.lines += bytes.Count(p[:n], []byte("\n"))
	return n, err
}

func (c *http1Conn) read(p []byte) (int, error) {
	if len(c.start) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.start)
	c.start = c.start[n:]
	return n, nil
}

// followState is the server's ConnState hook. A connection is active from the end of a request's
// headers until its body has been read or discarded.
func followState(socket net.Conn, state http.ConnState) {
	c, ok := socket.(*http1Conn)
	if ok && (state == http.StateActive || state == http.StateIdle) {
		c.pastHeaders = state == http.StateActive
		c.lines = 0
	}
}

// CloseWrite lets net/http end a reply to a client that is still sending, without a reset that would destroy it.
func (c *http1Conn) CloseWrite() error {
	if secure, ok := c.Conn.(*tls.Conn); ok {
		return secure.CloseWrite()
	}
	if tcp, ok := c.Conn.(*conn).Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return nil
}
