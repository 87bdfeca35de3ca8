package connlimit

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"time"
)

const handshakeTimeout = 10 * time.Second

// Limit puts a server under the limiter, and returns the listener to give to its Serve in place of socket.
// If the server has a TLSConfig, that listener speaks TLS.
func (l *Limiter) Limit(server *http.Server, socket net.Listener) net.Listener {
	server.Handler = l.watch(server.Handler)
	server.ConnContext = withConn
	server.ConnState = followState
	server.HTTP2 = &http.HTTP2Config{
		MaxConcurrentStreams: 100, MaxReadFrameSize: 16 << 10, MaxReceiveBufferPerConnection: 64 << 10, MaxReceiveBufferPerStream: 64 << 10,
	}
	if server.TLSConfig != nil {
		server.TLSConfig.NextProtos = []string{"h2", "http/1.1"}
	}
	ctx, cancel := context.WithCancel(context.Background())
	return &listener{Listener: socket, limiter: l, tls: server.TLSConfig.Clone(), ready: make(chan accepted), ctx: ctx, cancel: cancel}
}

// listener hands a connection to the server once it has a place and has finished its TLS handshake,
// which says whether it needs an http1Conn.
type listener struct {
	net.Listener
	limiter *Limiter
	tls     *tls.Config

	start  sync.Once
	ready  chan accepted
	ctx    context.Context // ends at Close
	cancel func()
}

type accepted struct {
	conn net.Conn
	err  error
}

func (ln *listener) Accept() (net.Conn, error) {
	ln.start.Do(func() { go ln.admit() })
	select {
	case a := <-ln.ready:
		return a.conn, a.err
	case <-ln.ctx.Done():
		return nil, net.ErrClosed
	}
}

// admit takes each connection before its place, so that a quiet port holds none and closes nothing.
func (ln *listener) admit() {
	enter := ln.enter
	if ln.tls == nil && ln.limiter.seats > 0 {
		admitting, stop := context.WithCancel(context.Background())
		defer stop()
		enter = ln.throughLobby(admitting)
	}
	for ln.ctx.Err() == nil {
		socket, err := ln.Listener.Accept()
		if err != nil {
			ln.hand(nil, err) // the server decides whether to go on, and how soon
			continue
		}
		enter(&arrival{socket: socket})
	}
}

// throughLobby returns what stands in for enter until ctx ends. It uses the lobby only while there is a wait.
func (ln *listener) throughLobby(ctx context.Context) func(*arrival) {
	waiting := ln.limiter.newLobby()
	go waiting.usher(ctx, ln.enter)
	return func(a *arrival) {
		if waiting.empty() && !ln.limiter.connections.full() {
			ln.enter(a)
		} else {
			waiting.join(a.socket)
		}
	}
}

// enter waits for a place, or closes the connection if the port closes first.
func (ln *listener) enter(a *arrival) {
	switch c := ln.limiter.place(a.socket, ln.ctx.Done()); {
	case c == nil:
		_ = a.socket.Close()
	case ln.tls == nil:
		ln.hand(&http1Conn{Conn: c, start: a.start}, nil)
	default:
		go func() { ln.hand(ln.handshake(c), nil) }()
	}
}

func (ln *listener) handshake(c *conn) net.Conn {
	ctx, cancel := context.WithTimeout(ln.ctx, handshakeTimeout)
	defer cancel()
	secure := tls.Server(c, ln.tls)
	if secure.HandshakeContext(ctx) != nil {
		return secure // net/http gets the same error from it, logs that, and answers a client that spoke plain HTTP
	}
	c.tls = new(secure.ConnectionState())
	if c.tls.NegotiatedProtocol == "h2" {
		return secure
	}
	return &http1Conn{Conn: secure}
}

func (ln *listener) hand(c net.Conn, err error) {
	select {
	case ln.ready <- accepted{c, err}:
	case <-ln.ctx.Done():
		if c != nil {
			_ = c.Close()
		}
	}
}

func (ln *listener) Close() error {
	ln.cancel()
	return ln.Listener.Close()
}
