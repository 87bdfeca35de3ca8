package source_test

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	"github.com/voidkeys/voidkeys/internal/host/source"
)

var proxies = source.Proxies{netip.MustParsePrefix("10.0.0.0/8")}

func TestOnlyANamedProxyIsBelieved(t *testing.T) {
	t.Parallel()
	const proxy, caller = "10.0.0.1:4000", "192.0.2.7"
	for _, c := range []struct {
		name, peer string
		forwarded  []string
		want       string
	}{
		{"a caller that names another", caller + ":4000", []string{"198.51.100.1"}, caller},
		{"a caller that names a proxy", caller + ":4000", []string{"198.51.100.1, 10.0.0.2"}, caller},
		{"a proxy", proxy, []string{caller}, caller},
		{"a proxy on a socket for both families", "[::ffff:10.0.0.1]:4000", []string{caller}, caller},
		{"two proxies after a lie", proxy, []string{"198.51.100.1, " + caller + " ,10.0.0.2"}, caller},
		{"a lie on a line of its own", proxy, []string{"198.51.100.1", caller}, caller},
		{"a port", proxy, []string{caller + ":5000"}, caller},
		{"IPv6 with a port", proxy, []string{"[2001:db8::1]:5000"}, "2001:db8::1"},
		{"text in a zone", proxy, []string{"fe80::1%<script>"}, "fe80::1"},
		{"junk, which is not skipped", proxy, []string{"198.51.100.1, unknown"}, "10.0.0.1"},
		{"no header", proxy, nil, "10.0.0.1"},
		{"only proxies", proxy, []string{"10.0.0.3, 10.0.0.2"}, "10.0.0.3"},
	} {
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		r.RemoteAddr, r.Header["X-Forwarded-For"] = c.peer, c.forwarded
		var got string
		proxies.Handler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { got = source.Address(r.Context()) })).ServeHTTP(httptest.NewRecorder(), r)
		if got != c.want {
			t.Errorf("%s: %q, want %q", c.name, got, c.want)
		}
	}
}

// BenchmarkHandler is all that a request pays if it changes nothing, as one to sign does.
func BenchmarkHandler(b *testing.B) {
	handler, r := proxies.Handler(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})), httptest.NewRequest(http.MethodGet, "/", nil)
	w := httptest.NewRecorder()
	for b.Loop() {
		handler.ServeHTTP(w, r)
	}
}
