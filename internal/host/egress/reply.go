package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// Reply is what came of a request. Its texts are valid UTF-8 with no control characters but tab and newline.
type Reply struct {
	Status     int           // 0 if there was no reply
	Excerpt    string        // the start of its body
	RetryAfter time.Duration // what that header asked for, and at least a second; 0 without one
	Error      string        // why there was no reply
	OwnFault   bool          // this host lacked the files or the memory to connect, which says nothing about the server
}

// RetryAfter returns the wait that a reply asks for, and at least a second, or 0 if it asks for none.
func RetryAfter(header http.Header) time.Duration {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 31); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(max(seconds, 1)) * time.Second
	}
	at, err := http.ParseTime(text)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(header.Get("Date")) // the server's clock may differ from ours
	if err != nil {
		now = time.Now()
	}
	return max(at.Sub(now), time.Second)
}

// failure says what happened, without our own address or our resolver's.
func failure(ctx context.Context, err error, connected bool) Reply {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	text := err.Error()
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		text = "the name does not resolve: " + lookup.Err
	} else if socket, ok := errors.AsType[*net.OpError](err); ok {
		text = socket.Op + ": " + socket.Err.Error()
	}
	switch {
	case errors.Is(err, ErrNotPublic):
		text = "not sent: the host is " + ErrNotPublic.Error()
	case errors.Is(ctx.Err(), context.DeadlineExceeded) && !connected:
		text = fmt.Sprintf("no connection within %s", Timeout)
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		text = fmt.Sprintf("no reply within %s", Timeout)
	case hungUp(err) && !connected:
		text = "the server closed the connection during the TLS handshake"
	case hungUp(err):
		text = "the server closed the connection without a whole reply"
	}
	return Reply{Error: text, OwnFault: !connected && outOfResources(err)}
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// outOfResources goes by the text, since that is all that a failed lookup keeps of its cause.
func outOfResources(err error) bool {
	for _, errno := range []syscall.Errno{syscall.EMFILE, syscall.ENFILE, syscall.ENOBUFS, syscall.ENOMEM} {
		if strings.Contains(err.Error(), errno.Error()) {
			return true
		}
	}
	return false
}

var statusLine = regexp.MustCompile(`^HTTP/1\.\d +([2-5]\d\d)\s`)

// statusConn notes how the reply to the last request began. Go refuses some replies that curl reads,
// such as one with a malformed header, and a server that answered 200 that way has the delivery.
type statusConn struct {
	net.Conn
	status atomic.Int64
}

func (c *statusConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if match := statusLine.FindSubmatch(p[:min(n, 32)]); match != nil {
		status, _ := strconv.ParseInt(string(match[1]), 10, 64)
		c.status.CompareAndSwap(0, status)
	}
	return n, err
}

// listeningConn hears out a server that answers and hangs up before it has read the whole request. net/http
// would report the failed write, and drop the reply. Nothing is hidden: a read fails too, once past any reply.
type listeningConn struct{ net.Conn }

func (c listeningConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if hungUp(err) {
		return len(p), nil
	}
	return n, err
}
