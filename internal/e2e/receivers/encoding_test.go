package receivers

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/testenv/receivertest"
)

func compressed[W io.WriteCloser](newWriter func(io.Writer) W, data []byte) []byte {
	var out bytes.Buffer
	w := newWriter(&out)
	must(w.Write(data))
	must(0, w.Close())
	return out.Bytes()
}

func gzipped(data []byte) []byte { return compressed(gzip.NewWriter, data) }

func bareDeflate(w io.Writer) *flate.Writer { return must(flate.NewWriter(w, flate.BestSpeed)) }

// sized and chunked write a whole reply as it goes over the wire, whatever was asked for.
func sized(header string, body []byte) string {
	return fmt.Sprintf("HTTP/1.1 200 OK\r\n%s\r\nContent-Length: %d\r\n\r\n%s", header, len(body), body)
}

func chunked(header string, body []byte) string {
	reply := fmt.Appendf(nil, "HTTP/1.1 200 OK\r\n%s\r\nTransfer-Encoding: chunked\r\n\r\n", header)
	for chunk := range slices.Chunk(body, 7) {
		reply = fmt.Appendf(reply, "%x;note=1\r\n%s\r\n", len(chunk), chunk)
	}
	return string(reply) + "0\r\nServer-Timing: total\r\n\r\n"
}

type encodingCase struct{ name, reply, want, says string }

// serveRaw answers /N/api/keys with the reply of case N, as a server or as a proxy.
func serveRaw(t *testing.T, cases []encodingCase) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if err == nil {
			_, _ = io.WriteString(conn, cases[must(strconv.Atoi(strings.Split(r.URL.Path, "/")[1]))].reply)
			_ = conn.Close()
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestKeyListIsReadAsOrdinaryClientsReadIt(t *testing.T) {
	const plain, asGzip, unavailable = "Content-Type: application/json", "Content-Encoding: gzip", "keys_unavailable"
	now := newRequest(void).now
	list := []byte(keyList([]object{active.listed(now-1000, now+1000)}))
	small, withBOM := gzipped(list), append([]byte("\ufeff"), list...)
	padded := func(size int) []byte { return append(bytes.Repeat([]byte(" "), size-len(list)), list...) }
	cases := []encodingCase{
		{"gzip", sized(asGzip, small), accepted, ""},
		{"x-gzip", sized("Content-Encoding: x-gzip", small), accepted, ""},
		{"gzip in upper case", sized("content-encoding: GZIP", small), accepted, ""},
		{"gzip in two members", sized(asGzip, append(gzipped(list[:9]), gzipped(list[9:])...)), accepted, ""},
		{"gzip twice over", sized("Content-Encoding: gzip, gzip", gzipped(small)), accepted, ""},
		{"deflate", sized("Content-Encoding: deflate", compressed(zlib.NewWriter, list)), accepted, ""},
		{"deflate with no header", sized("Content-Encoding: deflate", compressed(bareDeflate, list)), accepted, ""},
		{"identity", sized("Content-Encoding: identity", list), accepted, ""},
		{"a charset as the encoding", sized("Content-Encoding: utf-8", list), accepted, ""},
		{"chunks with extensions and a trailer", chunked(plain, list), accepted, ""},
		{"gzip in chunks", chunked(asGzip, small), accepted, ""},
		{"a byte order mark", sized(plain, withBOM), accepted, ""},
		{"a byte order mark in gzip", sized(asGzip, gzipped(withBOM)), accepted, ""},
		{"another content type", sized("Content-Type: binary/octet-stream", list), accepted, ""},
		{"HTTP/1.0, ended by closing", "HTTP/1.0 200 OK\r\n\r\n" + string(list), accepted, ""},
		{"gzip that grows to the limit", sized(asGzip, gzipped(padded(4<<20))), accepted, ""},
		{"gzip that grows past the limit", sized(asGzip, gzipped(padded(4<<20+1))), unavailable, "over 4096 KiB"},
		{"deflate that grows past the limit", sized("Content-Encoding: deflate", compressed(zlib.NewWriter, padded(4<<20+1))), unavailable, "over 4096 KiB"},
		{"gzip cut short", sized(asGzip, small[:len(small)/2]), unavailable, ""},
		{"gzip in name only", sized(asGzip, list), unavailable, ""},
		{"chunks cut short", chunked(plain, list)[:200], unavailable, ""},
	}
	server := serveRaw(t, cases)
	inEachLanguage(t, func(t *testing.T, language receivertest.Language) {
		library := receivertest.StartLibrary(t, language, "http_proxy="+server, "HTTP_PROXY="+server)
		for route, origin := range map[string]string{"directly": server, "through a proxy": "http://" + hiddenHost} {
			for i, c := range cases {
				r := newRequest(void)
				r.Options.Pinned, r.Options.KeysURL, r.Options.AllowHTTP = nil, fmt.Sprintf("%s/%d/api/keys", origin, i), true
				got := library.Verify(r.Call)
				expect(t, c.name+", "+route, got, c.want)
				if !strings.Contains(got.Message, c.says) {
					t.Errorf("%s, %s: %q does not say %q", c.name, route, got.Message, c.says)
				}
			}
		}
	})
}
