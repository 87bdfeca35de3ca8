package egress

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// Timeout bounds a whole request, from the name lookup to the end of the excerpt.
	Timeout = 10 * time.Second
	// MaxExcerpt is how many bytes of a reply's body are kept.
	MaxExcerpt = 512

	maxHeaders = 64 << 10
	// After the status, the body gets this long. It is only for the operator's eyes.
	bodyWait = time.Second
	// A body up to this size is read to its end, so that the connection can be used again.
	maxDrain = 16 << 10
	// Shorter than the 5 s of common servers: one that closes a connection as we write costs a second request.
	idleTimeout = 4 * time.Second
)

// Client posts requests under one Guard. Clients share no connections, so one that was opened
// under a lenient Guard never serves a strict one.
type Client struct {
	Guard
	transport *http.Transport
	http1     *http.Transport // for servers that offer HTTP/2, and then demand HTTP/1.1
	roots     *x509.CertPool  // nil for the system's
}

// NewClient returns a client that uses no proxy, follows no redirect, and keeps up to idle connections open.
func NewClient(guard Guard, idle int) *Client {
	c := &Client{Guard: guard}
	c.transport, c.http1 = c.newTransport(idle, "h2", "http/1.1"), c.newTransport(idle, "http/1.1")
	c.http1.DisableKeepAlives = true
	return c
}

func (c *Client) newTransport(idle int, protocols ...string) *http.Transport {
	return &http.Transport{
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := c.dial(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return &statusConn{Conn: conn}, nil
		},
		DialTLSContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			return c.dialTLS(ctx, network, address, protocols)
		},
		ForceAttemptHTTP2: true,
		// Unlike HTTP/1.1, HTTP/2 goes on using a connection on which a request has timed out.
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: Timeout / 2, PingTimeout: Timeout},
		DisableCompression:     true,
		MaxResponseHeaderBytes: maxHeaders,
		IdleConnTimeout:        idleTimeout,
		MaxIdleConns:           idle,
		MaxIdleConnsPerHost:    idle,
	}
}

// Close closes the connections that are not in use.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

func (c *Client) dialTLS(ctx context.Context, network, address string, protocols []string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	plain, err := c.dial(ctx, network, address)
	if err != nil {
		return nil, err
	}
	host, _, _ := net.SplitHostPort(address)
	// IIS renegotiates after reading a request, to ask for a client certificate that may be optional.
	conn := tls.Client(plain, &tls.Config{ServerName: host, NextProtos: protocols, RootCAs: c.roots, Renegotiation: tls.RenegotiateFreelyAsClient})
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = plain.Close()
		return nil, err
	}
	if conn.ConnectionState().NegotiatedProtocol == "h2" {
		return conn, nil
	}
	return &statusConn{Conn: conn}, nil
}

// dial connects only to addresses that it has just checked, so a name cannot change in between.
func (c *Client) dial(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout) // the transport lets a dial outlive its request
	defer cancel()
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	addrs, err := c.resolve(ctx, host)
	if err != nil {
		return nil, err
	}
	err = errors.New("the name has no address")
	// A dead first address leaves time for the next.
	dialer := net.Dialer{Timeout: Timeout / time.Duration(min(max(len(addrs), 1), 3))}
	for _, addr := range alternateFamilies(addrs) {
		var conn net.Conn
		conn, err = dialer.DialContext(ctx, network, net.JoinHostPort(addr.Unmap().String(), port))
		if err == nil {
			return listeningConn{conn}, nil
		}
	}
	return nil, err
}

// alternateFamilies reorders addresses so that IPv6 and IPv4 take turns, since either may be broken as a whole.
func alternateFamilies(addrs []netip.Addr) (ordered []netip.Addr) {
	for rest, next := slices.Clone(addrs), 0; len(rest) > 0; {
		last := rest[next]
		ordered = append(ordered, last)
		rest = slices.Delete(rest, next, next+1)
		next = max(slices.IndexFunc(rest, func(a netip.Addr) bool { return a.Unmap().Is4() != last.Unmap().Is4() }), 0)
	}
	return ordered
}

// Post sends a request, and hides the secrets in what it keeps of the reply. It sends it again only where
// the server has not begun to answer: on a connection that was idle, or after HTTP/2 was declined.
func (c *Client) Post(ctx context.Context, target string, header http.Header, body []byte, secrets ...string) Reply {
	if _, err := c.parse(target); err != nil {
		return Reply{Error: "the URL is refused: " + err.Error()}
	}
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	reply := post(ctx, c.transport, target, header, body)
	if strings.Contains(reply.Error, "HTTP_1_1_REQUIRED") {
		reply = post(ctx, c.http1, target, header, body)
	}
	reply.Excerpt, reply.Error = sanitize(reply.Excerpt, secrets), sanitize(reply.Error, secrets)
	return reply
}

func post(ctx context.Context, transport *http.Transport, target string, header http.Header, body []byte) Reply {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var connected, reused atomic.Bool
	var used atomic.Pointer[statusConn]
	trace := &httptrace.ClientTrace{
		GetConn: func(string) { connected.Store(false) },
		GotConn: func(got httptrace.GotConnInfo) {
			conn, _ := got.Conn.(*statusConn)
			if conn != nil {
				conn.status.Store(0)
			}
			connected.Store(true)
			reused.Store(got.Reused)
			used.Store(conn)
		},
	}
	request, err := http.NewRequestWithContext(httptrace.WithClientTrace(ctx, trace), http.MethodPost, target, bytes.NewReader(body))
	if err != nil {
		return failure(ctx, err, false)
	}
	// With this key, net/http tries another connection when the server closes an idle one just as it is
	// reused. With no value it is not sent.
	request.Header["Idempotency-Key"] = nil
	maps.Copy(request.Header, header)
	// net/http would try every idle connection in turn. A request that makes the server hang up must not be sent that often.
	repeats, bodyAgain := 0, request.GetBody
	request.GetBody = func() (io.ReadCloser, error) {
		repeats++
		if repeats > 1 {
			transport.CloseIdleConnections()
		}
		return bodyAgain()
	}
	response, err := transport.RoundTrip(request)
	// It does not try another if it was still writing as it found the idle one closed.
	for errors.Is(err, net.ErrClosed) && reused.Load() && repeats < 2 && ctx.Err() == nil {
		request = request.Clone(request.Context())
		request.Body, _ = request.GetBody() // which cannot fail for bytes
		response, err = transport.RoundTrip(request)
	}
	if err != nil {
		if conn := used.Load(); conn != nil && conn.status.Load() != 0 && ctx.Err() == nil && !hungUp(err) {
			return Reply{Status: int(conn.status.Load()), Excerpt: "(the reply's headers are malformed)"}
		}
		return failure(ctx, err, connected.Load())
	}
	defer response.Body.Close()
	if response.StatusCode < 100 {
		return Reply{Error: "malformed HTTP status code"}
	}
	reply := Reply{Status: response.StatusCode, RetryAfter: RetryAfter(response.Header)}
	if response.StatusCode == http.StatusSwitchingProtocols {
		return reply // this body is the bare connection, which no deadline would end
	}
	defer time.AfterFunc(bodyWait, cancel).Stop()
	start, _ := io.ReadAll(io.LimitReader(response.Body, maxDrain))
	reply.Excerpt = string(start)
	return reply
}
