package source

import (
	"context"
	"log/slog"
)

// LogIDs returns a handler that adds a request's IDs to each line that is logged with its context.
func LogIDs(next slog.Handler) slog.Handler { return idLogger{next} }

type idLogger struct{ slog.Handler }

func (l idLogger) WithAttrs(attrs []slog.Attr) slog.Handler {
	return idLogger{l.Handler.WithAttrs(attrs)}
}

func (l idLogger) WithGroup(name string) slog.Handler { return idLogger{l.Handler.WithGroup(name)} }

func (l idLogger) Handle(ctx context.Context, line slog.Record) error {
	ids := IDsOf(ctx)
	line = line.Clone()
	if ids.Request != "" {
		line.AddAttrs(slog.String("requestId", ids.Request))
	}
	if ids.Traceparent != "" {
		line.AddAttrs(slog.String("traceparent", ids.Traceparent))
	}
	return l.Handler.Handle(ctx, line)
}
