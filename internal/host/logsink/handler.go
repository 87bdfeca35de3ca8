package logsink

import (
	"context"
	"io"
	"log/slog"
)

// handler is a slog.Handler that knows the sink to which it writes.
type handler struct {
	slog.Handler
	sink *Sink
}

// Logger returns a logger that writes to the sink, through the handler that format makes.
func (s *Sink) Logger(format func(io.Writer) slog.Handler) *slog.Logger {
	return slog.New(handler{format(s), s})
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.Handler.WithAttrs(attrs), h.sink}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.Handler.WithGroup(name), h.sink}
}

// Require logs records whatever the log's level, and returns nil only once they are written. After an
// error some may be written all the same. A logger without a sink writes each line as it gets it.
func Require(ctx context.Context, log *slog.Logger, records ...slog.Record) error {
	write := func() error {
		for _, record := range records {
			if err := log.Handler().Handle(ctx, record); err != nil {
				return err
			}
		}
		return nil
	}
	if h, queued := log.Handler().(handler); queued {
		return h.sink.confirm(write)
	}
	return write()
}

// Lost returns how many lines a logger's sink has failed to write.
func Lost(log *slog.Logger) int64 {
	h, queued := log.Handler().(handler)
	if !queued {
		return 0
	}
	h.sink.mu.Lock()
	defer h.sink.mu.Unlock()
	return h.sink.lost
}
