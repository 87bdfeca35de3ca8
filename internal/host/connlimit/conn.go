package connlimit

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// conn is a connection that holds a place.
type conn struct {
	net.Conn
	limiter *Limiter
	tls     *tls.ConnectionState // set before the first request, if there is TLS

	blocked atomic.Int32 // bodies that have yet to arrive, and writes that have yet to end
	streams atomic.Int32 // places that it holds for extra requests
	reading atomic.Bool
	closing sync.Once

	mu        sync.Mutex
	requests  []time.Time // when each one in its handler began, oldest first
	idleSince time.Time
}

func (c *conn) Read(p []byte) (int, error) {
	c.reading.Store(true)
	defer c.reading.Store(false)
	return c.Conn.Read(p)
}

func (c *conn) Write(p []byte) (int, error) {
	c.blocked.Add(1)
	defer c.blocked.Add(-1)
	return c.Conn.Write(p)
}

func (c *conn) Close() error {
	err := c.Conn.Close()
	c.closing.Do(func() {
		l := c.limiter
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.open, c)
		l.connections.free()
	})
	return err
}

type connKey struct{}

func withConn(ctx context.Context, c net.Conn) context.Context {
	if counted, ok := c.(*http1Conn); ok {
		c = counted.Conn
	}
	if secure, ok := c.(*tls.Conn); ok {
		c = secure.NetConn()
	}
	return context.WithValue(ctx, connKey{}, c)
}

// watch tells each connection what its requests are doing.
func (l *Limiter) watch(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := r.Context().Value(connKey{}).(*conn)
		r.TLS = c.tls // net/http cannot see it through an http1Conn
		began, extra := c.begin()
		defer c.end(began)
		if len(r.Header) > maxFields {
			r.Header = http.Header{} // or they stay in memory while the body is awaited
			http.Error(w, "431 Request Header Fields Too Large", http.StatusRequestHeaderFieldsTooLarge)
			return
		}
		if extra {
			if !l.takeStream(c) {
				// With no body, the reply does not depend on the client's reading it. The retry
				// comes on a new connection, whose first request needs no place for a stream.
				w.Header().Set("Connection", "close")
				w.Header().Set("Retry-After", "1")
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			defer l.streams.free()
			c.streams.Add(1)
			defer c.streams.Add(-1)
		}
		if l.queued.Load() > 0 {
			w.Header().Set("Connection", "close") // a client that is told loses no request
		}
		if r.ProtoMajor == 2 {
			serveStream(next, w, r, c)
			return
		}
		if r.ContentLength != 0 {
			b := awaitBody(r.Body, c)
			defer b.arrived()
			watched := *r // net/http looks at the original's body after the handler
			watched.Body = b
			r = &watched
		}
		next.ServeHTTP(w, r)
	})
}

// serveStream serves a request of HTTP/2. Its flow control lets a client hold a reply up without blocking
// the socket, so the request counts as waiting for the client throughout, and lasts until its reply has left.
func serveStream(next http.Handler, w http.ResponseWriter, r *http.Request, c *conn) {
	c.blocked.Add(1)
	defer c.blocked.Add(-1)
	next.ServeHTTP(w, r)
	_ = http.NewResponseController(w).Flush()
}

// begin records a request, and reports whether the connection has others.
func (c *conn) begin() (began time.Time, extra bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	began = time.Now()
	c.requests = append(c.requests, began)
	return began, len(c.requests) > 1
}

func (c *conn) end(began time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.Index(c.requests, began)
	c.requests = slices.Delete(c.requests, i, i+1)
	c.idleSince = time.Now()
}

// state returns the number of requests, and the age of the oldest or else how long there has been none.
// Quick requests therefore cannot hide a stalled one on the same connection.
func (c *conn) state() (requests int, age time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.requests) == 0 {
		return 0, time.Since(c.idleSince)
	}
	return len(c.requests), time.Since(c.requests[0])
}

// body is a request's body. Its connection counts as blocked until the whole of it has arrived.
type body struct {
	io.ReadCloser
	conn    *conn
	awaited bool
}

func awaitBody(r io.ReadCloser, c *conn) *body {
	c.blocked.Add(1)
	return &body{r, c, true}
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err == io.EOF {
		b.arrived()
	}
	return n, err
}

func (b *body) arrived() {
	if b.awaited {
		b.awaited = false
		b.conn.blocked.Add(-1)
	}
}
