package otlp

import (
	"context"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/voidkeys/voidkeys/internal/host/tracing"
)

var kinds = map[tracing.Kind]trace.SpanKind{tracing.Server: trace.SpanKindServer, tracing.Client: trace.SpanKindClient}

type tracer struct{ sdk trace.Tracer }

func (t tracer) Start(parent string, kind tracing.Kind, name string, at time.Time) tracing.Span {
	ctx := propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{"traceparent": parent})
	_, started := t.sdk.Start(ctx, name, trace.WithSpanKind(kinds[kind]), trace.WithTimestamp(at))
	return span{started}
}

type span struct{ sdk trace.Span }

func (s span) Traceparent() string {
	headers := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(trace.ContextWithSpan(context.Background(), s.sdk), headers)
	return headers["traceparent"]
}

func (s span) End(failure string, attrs ...slog.Attr) {
	for _, attr := range attrs {
		if attr.Value.Kind() == slog.KindInt64 {
			s.sdk.SetAttributes(attribute.Int64(attr.Key, attr.Value.Int64()))
		} else {
			s.sdk.SetAttributes(attribute.String(attr.Key, attr.Value.String()))
		}
	}
	if failure != "" {
		s.sdk.SetAttributes(attribute.String("error.type", failure))
		s.sdk.SetStatus(codes.Error, "")
	}
	s.sdk.End()
}
