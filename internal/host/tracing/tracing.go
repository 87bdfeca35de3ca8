// Package tracing is what the rest of the program knows of traces. Package otlp sends them, and is kept
// apart because its libraries are slow to compile and link.
//
// A span holds only text that this program chose: routes, statuses and our own ids. It never holds a
// path, a URL, a header, a body or an error's message.
package tracing

import (
	"log/slog"
	"time"
)

// Kind says which end of an HTTP request a span is.
type Kind int

// The kinds.
const (
	Server Kind = iota
	Client
)

// A Tracer starts spans. Neither it nor its spans ever wait for the network. It is nil where tracing is off.
type Tracer interface {
	// Start begins a span under a traceparent, or a new trace if that is empty.
	Start(parent string, kind Kind, name string, at time.Time) Span
}

// A Span is one step of a trace.
type Span interface {
	// Traceparent names the span, also if it is not sampled.
	Traceparent() string
	// End takes the kind of failure, or "" for none, and attributes that are strings or integers.
	End(failure string, attrs ...slog.Attr)
}
