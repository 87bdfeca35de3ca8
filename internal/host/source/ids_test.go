package source_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/host/source"
)

// idsFor returns the IDs of a request with a header, and fails unless its reply has the same.
func idsFor(t *testing.T, name string, values ...string) (ids source.IDs) {
	t.Helper()
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)
	r.Header[name] = values
	proxies.Handler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { ids = source.IDsOf(r.Context()) })).ServeHTTP(w, r)
	if replied := (source.IDs{Request: w.Header().Get("X-Request-Id"), Traceparent: w.Header().Get("traceparent")}); replied != ids {
		t.Errorf("the reply has %+v, and the request %+v", replied, ids)
	}
	return ids
}

func TestARequestKeepsAFitIDAndGetsANewOneOtherwise(t *testing.T) {
	t.Parallel()
	for _, fit := range []string{"7", "f81d4fae-7dec-11d0-a765-00a0c91e6bf6", "Root=1-67891233-abcdef", "a+b/c==", strings.Repeat("x", 128)} {
		if got := idsFor(t, source.RequestIDHeader, fit).Request; got != fit {
			t.Errorf("%q became %q", fit, got)
		}
	}
	seen := map[string]bool{}
	for _, unfit := range [][]string{nil, {""}, {"a", "b"}, {"a b"}, {"<b>"}, {`a"`}, {"\x1b[2J"}, {"é"}, {"\xff"}, {strings.Repeat("x", 129)}} {
		got := idsFor(t, source.RequestIDHeader, unfit...).Request
		if len(got) != 32 || seen[got] {
			t.Errorf("%q became %q", unfit, got)
		}
		seen[got] = true
	}
}

func TestOnlyAValidTraceparentIsKept(t *testing.T) {
	t.Parallel()
	const trace, span = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	const valid = "00-" + trace + "-" + span + "-01"
	for _, given := range []string{valid, "01" + valid[2:], "01" + valid[2:] + "-<more>"} {
		if got := idsFor(t, source.TraceparentHeader, given).Traceparent; got != valid {
			t.Errorf("%q became %q", given, got)
		}
	}
	for _, invalid := range [][]string{
		nil, {""}, {valid, valid}, {valid[:54]}, {valid + "-more"}, {"01" + valid[2:] + "0"}, {"ff" + valid[2:]}, {strings.ToUpper(valid)},
		{strings.ReplaceAll(valid, "-", "0")}, {valid[:54] + "<"},
		{strings.Replace(valid, trace, strings.Repeat("0", 32), 1)}, {strings.Replace(valid, span, strings.Repeat("0", 16), 1)},
	} {
		if got := idsFor(t, source.TraceparentHeader, invalid...).Traceparent; got != "" {
			t.Errorf("%q became %q", invalid, got)
		}
	}
}
