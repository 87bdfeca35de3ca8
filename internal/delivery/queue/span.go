package queue

import (
	"context"
	"log/slog"
	"strconv"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/host/source"
	"github.com/voidkeys/voidkeys/internal/host/tracing"
)

// sendInSpan is send, in a span under that of the event's publication. The event holds that traceparent, so any
// replica finds it. The receiver is sent none: it would let two tenants see that their events had one cause.
func (q *Queue) sendInSpan(ctx context.Context, o *outcome, e *endpoint.Endpoint, d *Delivery, ev *loadedEvent) error {
	span := q.options.Tracer.Start(ev.Traceparent, tracing.Client, "deliver", time.Now())
	err := q.send(source.WithTraceparent(ctx, span.Traceparent()), o, e, d, ev)
	attrs := []slog.Attr{slog.String("voidkeys.project", d.project), slog.String("voidkeys.endpoint.id", e.ID), slog.String("voidkeys.delivery.id", d.ID)}
	if o.attempt != nil && o.attempt.StatusCode != 0 {
		attrs = append(attrs, slog.Int("http.response.status_code", o.attempt.StatusCode))
	}
	span.End(failureOf(o.attempt, err), attrs...)
	return err
}

// failureOf names a kind of failure, and leaves out its message, which may quote a URL or a reply.
func failureOf(a *Attempt, err error) string {
	switch {
	case err != nil:
		return string(acl.RefusalOf(err).Code)
	case a == nil:
		return "postponed"
	case a.OK():
		return ""
	case a.StatusCode == 0:
		return "no_reply"
	}
	return strconv.Itoa(a.StatusCode)
}
