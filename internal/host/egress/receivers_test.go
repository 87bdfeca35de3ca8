package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
)

// secure starts a server with TLS, and returns a client that trusts it.
func secure(t *testing.T, configure func(*httptest.Server), handler http.HandlerFunc) (*Client, string) {
	server := httptest.NewUnstartedServer(handler)
	configure(server)
	server.StartTLS()
	t.Cleanup(server.Close)
	c := loopbackClient(t)
	c.roots = x509.NewCertPool()
	c.roots.AddCert(server.Certificate())
	return c, server.URL
}

func TestServerMaySpeakOnlyOneVersionOfHTTP(t *testing.T) {
	for protocol, major := range map[string]int{"h2": 2, "http/1.1": 1} {
		c, url := secure(t, func(s *httptest.Server) {
			s.EnableHTTP2, s.TLS = major == 2, &tls.Config{NextProtos: []string{protocol}}
		},
			func(w http.ResponseWriter, r *http.Request) {
				if _, sent := r.Header["Idempotency-Key"]; r.ProtoMajor != major || sent {
					w.WriteHeader(http.StatusHTTPVersionNotSupported)
				}
			})
		if got := c.Post(t.Context(), url, nil, []byte("{}")); got.Status != http.StatusOK {
			t.Errorf("%s: %+v", protocol, got)
		}
		if got := loopbackClient(t).Post(t.Context(), url, nil, nil); !strings.Contains(got.Error, "certificate") {
			t.Errorf("%s, with an unknown certificate: %+v", protocol, got)
		}
	}
}

func TestServerThatOffersHTTP2AndThenDemandsHTTP1GetsThat(t *testing.T) {
	const (
		settings = "\x00\x00\x00\x04\x00\x00\x00\x00\x00"
		reset    = "\x00\x00\x04\x03\x00\x00\x00\x00\x01\x00\x00\x00\x0d" // of stream 1, with HTTP_1_1_REQUIRED
	)
	c, url := secure(t, func(s *httptest.Server) {
		s.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
		s.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
			_, _ = io.WriteString(conn, settings)
			_, _ = bufio.NewReader(conn).ReadString('}') // the end of the body, or something before it
			_, _ = io.WriteString(conn, reset)
			_, _ = io.Copy(io.Discard, conn)
		}}
	}, func(http.ResponseWriter, *http.Request) {})
	if got := c.Post(t.Context(), url, nil, []byte("{}")); got.Status != http.StatusOK {
		t.Errorf("%+v", got)
	}
}

func TestIdleConnectionThatClosesAsItIsReusedCostsNoAttempt(t *testing.T) {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		if requests.Add(1)%2 == 0 { // the second on each connection
			panic(http.ErrAbortHandler)
		}
	}))
	defer server.Close()
	c := loopbackClient(t)
	for range 5 {
		if got := c.Post(t.Context(), server.URL, nil, []byte("{}")); got.Status != http.StatusOK {
			t.Fatalf("%+v", got)
		}
	}
}

func TestSloppyReplyStillHasItsStatus(t *testing.T) {
	for _, reply := range []string{
		"HTTP/1.1 200\n\n",
		"HTTP/1.0 200 OK\r\nno colon here\r\n\r\n",
		"HTTP/1.1 200 OK\r\nX-Bad: \x01\r\n\r\n",
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: identity\r\n\r\n",
		"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nContent-Length: 1\r\n\r\n",
		"HTTP/1.1 200 OK\r\nSet-Cookie: " + strings.Repeat("y", 90<<10) + "\r\n\r\n",
		"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\n\r\n",
	} {
		if got := loopbackClient(t).Post(t.Context(), hostile(t, reply, hangUp, new(atomic.Int64)), nil, []byte("{}")); got.Status != http.StatusOK {
			t.Errorf("%.60q: %+v", reply, got)
		}
	}
}

func TestServerThatHangsUpInTheHandshakeIsNamed(t *testing.T) {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	go func() {
		if conn, err := socket.Accept(); err == nil {
			_ = conn.Close()
		}
	}()
	if got := loopbackClient(t).Post(t.Context(), "https://"+socket.Addr().String(), nil, nil); !strings.Contains(got.Error, "TLS handshake") || got.OwnFault {
		t.Errorf("%+v", got)
	}
}

func TestHavingNoFileToOpenIsOurOwnFault(t *testing.T) {
	c := NewClient(Guard{Lookup: func(context.Context, string) ([]netip.Addr, error) {
		return nil, &net.DNSError{Err: "dial udp: socket: " + syscall.EMFILE.Error()}
	}}, 1)
	if got := c.Post(t.Context(), "https://receiver.example/", nil, nil); !got.OwnFault {
		t.Errorf("%+v", got)
	}
}

func TestAddressOfADNS64SubnetIsJudgedByTheOneInsideIt(t *testing.T) {
	for address, allowed := range map[string]bool{
		"64:ff9b::93.184.215.14": true, "64:ff9b::10.0.0.1": false, "64:ff9b::127.0.0.1": false, "64:ff9b::169.254.169.254": false,
		"64:ff9b::": false, "64:ff9b:1::93.184.215.14": false,
	} {
		if err := (Guard{}).CheckAddr(netip.MustParseAddr(address)); (err == nil) != allowed {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestRequestThatMakesTheServerHangUpIsNotRepeatedOnEveryIdleConnection(t *testing.T) {
	const idle = 8
	var warm sync.WaitGroup
	var poisoned atomic.Int64
	warm.Add(idle)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/poison" {
			poisoned.Add(1)
			panic(http.ErrAbortHandler)
		}
		warm.Done()
		warm.Wait()
	}))
	defer server.Close()
	c := NewClient(loopbackClient(t).Guard, idle)
	var requests sync.WaitGroup
	for range idle {
		requests.Go(func() { c.Post(t.Context(), server.URL, nil, []byte("{}")) })
	}
	requests.Wait()
	if got := c.Post(t.Context(), server.URL+"/poison", nil, []byte("{}")); got.Status != 0 || poisoned.Load() > 3 {
		t.Errorf("%+v after %d requests", got, poisoned.Load())
	}
}

func TestFamiliesOfAddressesTakeTurns(t *testing.T) {
	var addrs []netip.Addr
	for _, text := range []string{"::1", "::2", "::3", "192.0.2.1", "::ffff:192.0.2.2"} {
		addrs = append(addrs, netip.MustParseAddr(text))
	}
	if got := fmt.Sprint(alternateFamilies(addrs)); got != "[::1 192.0.2.1 ::2 ::ffff:192.0.2.2 ::3]" {
		t.Error(got)
	}
}

func TestShortSecretDoesNotBreakUpALongOne(t *testing.T) {
	if got := sanitize("bad token abc-def456, abc", []string{"abc", "Bearer abc-def456"}); got != "bad token [hidden], [hidden]" {
		t.Error(got)
	}
}

func TestReplyToALargeBodyThatWasNotReadHasItsStatus(t *testing.T) {
	const reply = "HTTP/1.1 413 Too Large\r\nContent-Length: 8\r\n\r\ntoo much"
	refuse := func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(conn, reply)
		_ = conn.Close()
	}
	plain := httptest.NewServer(http.HandlerFunc(refuse))
	defer plain.Close()
	c, overTLS := secure(t, func(*httptest.Server) {}, refuse)
	body := make([]byte, 8<<20)
	for _, url := range []string{plain.URL, overTLS} {
		for range 20 {
			if got := c.Post(t.Context(), url, nil, body); got.Status != http.StatusRequestEntityTooLarge || got.Excerpt != "too much" {
				t.Fatalf("%s: %+v", url, got)
			}
		}
	}
}
