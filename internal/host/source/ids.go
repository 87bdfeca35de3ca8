package source

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"net/http"
	"strings"
)

// The headers that carry IDs, in the form in which net/http keeps them.
const (
	RequestIDHeader   = "X-Request-Id"
	TraceparentHeader = "Traceparent"
)

const maxRequestID = 128

// IDs name a request across systems. A caller may choose both, so they prove nothing.
type IDs struct {
	Request     string
	Traceparent string // as W3C Trace Context writes it; empty outside a trace
}

// IDsOf returns the IDs of a context's request, which are empty if it has none.
func IDsOf(ctx context.Context) IDs {
	if r, found := ctx.Value(contextKey{}).(*request); found {
		return r.ids
	}
	return IDs{}
}

// SetTraceparent moves a request into a span of our own. Only its handler may call it, before sharing the context.
func SetTraceparent(ctx context.Context, traceparent string) {
	if r, found := ctx.Value(contextKey{}).(*request); found {
		r.ids.Traceparent = traceparent
	}
}

// WithTraceparent returns a context for work that belongs to a trace but to no request.
func WithTraceparent(ctx context.Context, traceparent string) context.Context {
	return &request{Context: ctx, ids: IDs{Traceparent: traceparent}}
}

// readIDs passes over a header that is repeated or unfit. It refuses nothing, since the request may be a revocation.
func readIDs(h http.Header) (ids IDs) {
	if given := h[RequestIDHeader]; len(given) == 1 && fitsRequestID(given[0]) {
		ids.Request = given[0]
	} else {
		ids.Request = newRequestID()
	}
	if given := h[TraceparentHeader]; len(given) == 1 {
		ids.Traceparent = parseTraceparent(given[0])
	}
	return ids
}

// fitsRequestID admits UUIDs, base64 and the ids of load balancers, and nothing that a page or a terminal would act on.
func fitsRequestID(id string) bool {
	return id != "" && len(id) <= maxRequestID && !strings.ContainsFunc(id, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("-_.:=+/", r)
	})
}

// newRequestID need only be unique, so it spares the system call that a secret would take.
func newRequestID() string {
	var id [16]byte
	binary.BigEndian.PutUint64(id[:8], rand.Uint64())
	binary.BigEndian.PutUint64(id[8:], rand.Uint64())
	var text [2 * len(id)]byte
	hex.Encode(text[:], id[:])
	return string(text[:])
}

// traceparentForm is that of version 00: a version, a trace, a span and flags. Each x is a digit of lower-case hex.
const traceparentForm = "xx-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx-xxxxxxxxxxxxxxxx-xx"

// parseTraceparent returns a header in the form of version 00, or "" if it is invalid. Later versions may add fields.
func parseTraceparent(header string) string {
	if !startsInForm(header) {
		return ""
	}
	version, trace, span, more := header[:2], header[3:35], header[36:52], header[len(traceparentForm):]
	switch {
	case version == "ff", strings.Trim(trace, "0") == "", strings.Trim(span, "0") == "":
		return ""
	case more != "" && (version == "00" || more[0] != '-'):
		return ""
	}
	return "00" + header[2:len(traceparentForm)]
}

// startsInForm uses no regular expression, which would take longer than all else that a request's IDs cost.
func startsInForm(header string) bool {
	if len(header) < len(traceparentForm) {
		return false
	}
	for i := range len(traceparentForm) {
		c := header[i]
		isHex := (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f')
		if wantsHex := traceparentForm[i] == 'x'; (wantsHex && !isHex) || (!wantsHex && c != '-') {
			return false
		}
	}
	return true
}
