package egress

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func loopbackClient(t *testing.T) *Client {
	c := NewClient(Guard{PlainHTTP: true, Networks: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}, Lookup: resolving("127.0.0.1")}, 4)
	t.Cleanup(c.Close)
	return c
}

// hostile reads a request, writes first, and then writes again until the client leaves. With
// nothing to write again it stays silent.
func hostile(t *testing.T, first, again string, requests *atomic.Int64) string {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.Close() })
	go func() {
		for conn, err := socket.Accept(); err == nil; conn, err = socket.Accept() {
			if r, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
				_, _ = io.Copy(io.Discard, r.Body)
				requests.Add(1)
			}
			_, err = io.WriteString(conn, first)
			for err == nil && again != "" && again != hangUp {
				_, err = io.WriteString(conn, again)
			}
			if again == "" {
				_, _ = io.Copy(io.Discard, conn)
			}
			_ = conn.Close()
		}
	}()
	return "http://" + socket.Addr().String() + "/hunter2"
}

const hangUp = "hang up"

func TestWhateverAServerDoesThereIsOneRequestAndOneTruthfulReply(t *testing.T) {
	const ok = "HTTP/1.1 200 OK\r\n"
	var cases sync.WaitGroup // side by side, since some wait. Those that take the whole timeout are in e2e/delivery.
	for name, c := range map[string]struct {
		first, again string
		want         Reply // its Error is a part of the real one
	}{
		"hangs up":        {"", hangUp, Reply{Error: "closed the connection without a whole reply"}},
		"not HTTP":        {"\x1b[2J\xff\x00\r\n\r\n", hangUp, Reply{Error: "malformed HTTP"}},
		"endless headers": {ok, "X: y\r\n", Reply{Status: 200, Excerpt: "(the reply's headers are malformed)"}},
		"endless 1xx":     {"", "HTTP/1.1 102 Processing\r\n\r\n", Reply{Error: "exceeded"}},
		"endless body":    {ok + "\r\n", "yyyyyyyy", Reply{Status: 200, Excerpt: strings.Repeat("y", MaxExcerpt)}},
		"stalled body":    {ok + "Content-Length: 99\r\n\r\nso far", "", Reply{Status: 200, Excerpt: "so far"}},
		"compressed":      {ok + "Content-Encoding: gzip\r\nContent-Length: 2\r\n\r\n\x1f\x8b", hangUp, Reply{Status: 200, Excerpt: "\ufffd\ufffd"}},
		"hostile text":    {"HTTP/1.1 599 x\r\n\r\n\x00\x1b\xff\u009b<b>\r\né", hangUp, Reply{Status: 599, Excerpt: "\ufffd\ufffd\ufffd\ufffd<b>\né"}},
		"redirect":        {"HTTP/1.1 307 x\r\nLocation: /again\r\n\r\n", hangUp, Reply{Status: 307}},
		"upgrade":         {"HTTP/1.1 101 x\r\nConnection: Upgrade\r\nUpgrade: x\r\n\r\n", "", Reply{Status: 101}},
	} {
		var requests atomic.Int64
		client, url := loopbackClient(t), hostile(t, c.first, c.again, &requests)
		cases.Go(func() {
			got := client.Post(t.Context(), url, http.Header{}, []byte("{}"))
			if got.Status != c.want.Status || got.Excerpt != c.want.Excerpt || !strings.Contains(got.Error, c.want.Error) ||
				(got.Error == "") != (c.want.Error == "") || strings.Contains(got.Error, "hunter2") || requests.Load() != 1 {
				t.Errorf("%s: %+v after %d requests, want %+v", name, got, requests.Load(), c.want)
			}
		})
	}
	cases.Wait()
}

func TestProxyVariablesAreIgnored(t *testing.T) {
	var direct, proxied atomic.Int64
	const reply = "HTTP/1.1 204 x\r\n\r\n"
	t.Setenv("HTTP_PROXY", hostile(t, reply, hangUp, &proxied))
	url := strings.Replace(hostile(t, reply, hangUp, &direct), "127.0.0.1", "receiver.example", 1)
	if got := loopbackClient(t).Post(t.Context(), url, http.Header{}, nil); got.Status != 204 || direct.Load() != 1 || proxied.Load() != 0 {
		t.Errorf("%+v, with %d through the proxy", got, proxied.Load())
	}
}

func TestUntrustedCertificateGetsNoRequest(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the request was sent") }))
	defer server.Close()
	if got := loopbackClient(t).Post(t.Context(), server.URL, http.Header{}, nil); !strings.Contains(got.Error, "certificate") {
		t.Errorf("%+v", got)
	}
}
