// Package source finds out where a request or a command comes from, and the IDs by which a request is followed.
package source

import (
	"context"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// Proxies is the networks whose X-Forwarded-For is believed.
type Proxies []netip.Prefix

// request is a request's context, with what Address needs. Most requests never ask, so nothing is parsed until one does.
type request struct {
	context.Context
	proxies   Proxies
	peer      string
	forwarded []string
	ids       IDs
}

type contextKey struct{}

func (r *request) Value(key any) any {
	if key == (contextKey{}) {
		return r
	}
	return r.Context.Value(key)
}

// Handler lets Address and IDsOf work for each request that next serves, and puts the IDs in its reply.
func (p Proxies) Handler(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ids := readIDs(r.Header)
		w.Header()[RequestIDHeader] = []string{ids.Request}
		if ids.Traceparent != "" {
			w.Header()[TraceparentHeader] = []string{ids.Traceparent}
		}
		ctx := &request{Context: r.Context(), proxies: p, peer: r.RemoteAddr, forwarded: r.Header["X-Forwarded-For"], ids: ids}
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

// Address returns the IP address that a context's request came from, or "" if it has no request.
//
// Each proxy appends the address that called it, and whatever stands to the left of that is the caller's own word.
// So the source is the right-most hop that is not a proxy. If a proxy gives no address, the source is that proxy.
func Address(ctx context.Context) string {
	r, found := ctx.Value(contextKey{}).(*request)
	if !found {
		return ""
	}
	nearest, ok := parseHop(r.peer)
	if !ok {
		return ""
	}
	for _, hop := range slices.Backward(strings.Split(strings.Join(r.forwarded, ","), ",")) {
		earlier, ok := parseHop(hop)
		if !ok || !r.proxies.contain(nearest) {
			break
		}
		nearest = earlier
	}
	return nearest.String()
}

func (p Proxies) contain(address netip.Addr) bool {
	return slices.ContainsFunc(p, func(network netip.Prefix) bool { return network.Contains(address) })
}

// parseHop takes an address with or without a port. It drops an IPv6 zone, which may be any text.
func parseHop(hop string) (address netip.Addr, ok bool) {
	hop = strings.TrimSpace(hop)
	address, err := netip.ParseAddr(strings.Trim(hop, "[]"))
	if withPort, portErr := netip.ParseAddrPort(hop); portErr == nil {
		address, err = withPort.Addr(), nil
	}
	return address.WithZone("").Unmap(), err == nil
}
