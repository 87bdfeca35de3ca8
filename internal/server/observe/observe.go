// Package observe gives each request to the API or the portal its metrics, its span and its line in the debug log.
//
// None of them holds the request's path or any other text of the caller's, apart from its IDs. A handler says
// which route it is with Route, and that the caller is known with Authenticated.
package observe

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/time/rate"

	"github.com/voidkeys/voidkeys/internal/host/logsink"
	"github.com/voidkeys/voidkeys/internal/host/source"
	"github.com/voidkeys/voidkeys/internal/host/tracing"
)

const (
	// anonymousSpans is how many spans all callers without a token can cause in a second.
	anonymousSpans = 10
	// statusAbandoned stands for a failure that came of the caller's leaving, as it does in nginx.
	statusAbandoned = 499

	unmatched   = "unmatched"
	otherMethod = "_OTHER"
)

// A Counter hears how each request ended. Its method and route are from fixed sets.
type Counter func(method, route string, status int, took time.Duration)

// Observer watches the requests of one server.
type Observer struct {
	count        Counter
	tracer       tracing.Tracer
	log, bounded *slog.Logger
	debug        bool
	anonymous    *rate.Limiter
}

// New returns an Observer. The counter and the tracer may be nil.
func New(count Counter, tracer tracing.Tracer, log *slog.Logger) *Observer {
	return &Observer{
		count: count, tracer: tracer, anonymous: rate.NewLimiter(anonymousSpans, anonymousSpans),
		log: log, bounded: logsink.Bounded(log, time.Now), debug: log.Enabled(context.Background(), slog.LevelDebug),
	}
}

// Handler watches what next serves. It goes inside the handler of package source.
func (o *Observer) Handler(next http.Handler) http.Handler {
	if o.count == nil && o.tracer == nil && !o.debug {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		x := &exchange{ResponseWriter: w, observer: o, ctx: r.Context(), method: knownMethod(r.Method), route: unmatched, began: time.Now()}
		status := http.StatusInternalServerError // if next panics
		defer func() { x.end(status) }()
		next.ServeHTTP(x, r)
		status = cmp.Or(x.status, http.StatusOK)
	})
}

func knownMethod(method string) string {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions:
		return method
	}
	return otherMethod
}

// Route names the pattern that a request matched, such as /api/tokens/{id}.
func Route(w http.ResponseWriter, pattern string) {
	if x, watched := w.(*exchange); watched && pattern != "" {
		x.route = pattern
	}
}

// Authenticated starts the request's span. Until then, a caller's traceparent causes no work.
func Authenticated(w http.ResponseWriter) {
	x, watched := w.(*exchange)
	if !watched || x.authenticated {
		return
	}
	x.authenticated = true
	if x.observer.tracer != nil {
		x.startSpan()
		traceparent := x.span.Traceparent()
		source.SetTraceparent(x.ctx, traceparent)
		x.Header().Set(source.TraceparentHeader, traceparent)
	}
}

// exchange is one request, and the writer of its reply.
type exchange struct {
	http.ResponseWriter
	observer      *Observer
	ctx           context.Context
	method, route string
	began         time.Time
	authenticated bool
	span          tracing.Span
	status        int
}

func (x *exchange) WriteHeader(status int) {
	x.status = cmp.Or(x.status, status)
	x.ResponseWriter.WriteHeader(status)
}

// Unwrap is for http.ResponseController.
func (x *exchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }

func (x *exchange) end(status int) {
	o, took := x.observer, time.Since(x.began)
	if status >= http.StatusInternalServerError && x.ctx.Err() != nil {
		status = statusAbandoned
	}
	if o.count != nil {
		o.count(x.method, x.route, status, took)
	}
	if o.tracer != nil {
		x.endSpan(status)
	}
	if o.debug {
		log := o.bounded
		if x.authenticated {
			log = o.log
		}
		log.DebugContext(x.ctx, "request", "method", x.method, "route", x.route, "status", status, "seconds", took.Seconds())
	}
}

func (x *exchange) startSpan() {
	x.span = x.observer.tracer.Start(source.IDsOf(x.ctx).Traceparent, tracing.Server, x.method+" "+x.route, x.began)
}

func (x *exchange) endSpan(status int) {
	if !x.authenticated {
		// Probes and polls of the key list bring no traceparent, and would drown the rest.
		if source.IDsOf(x.ctx).Traceparent == "" || !x.observer.anonymous.Allow() {
			return
		}
		x.startSpan()
	}
	var failure string
	if status >= http.StatusInternalServerError {
		failure = strconv.Itoa(status)
	}
	x.span.End(failure, slog.String("http.request.method", x.method), slog.String("http.route", x.route), slog.Int("http.response.status_code", status))
}
