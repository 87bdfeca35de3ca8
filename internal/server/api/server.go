package api

import (
	"bytes"
	stdlog "log"
	"log/slog"
	"net/http"
	"time"

	"github.com/voidkeys/voidkeys/internal/host/logsink"
)

const (
	// readTimeout bounds the headers, and any body that no handler asked for. A handler that reads
	// a body replaces it with the body timeout.
	readTimeout = 10 * time.Second
	// writeTimeout runs from the end of the headers, so it covers the body and the handler too.
	writeTimeout = 2 * time.Minute
	// idleTimeout is longer than the 60 s of common load balancers, so that they close first and
	// never send a request down a connection that is closing.
	idleTimeout = 2 * time.Minute

	maxHeaderBytes = 32 * kib
	// maxComplaint leaves room for the stack of a panic.
	maxComplaint = 4 * kib
)

// NewServer returns a server for h with the timeouts and header limit that the handlers rely on.
func NewServer(h http.Handler, log *slog.Logger) *http.Server {
	return &http.Server{
		Handler:           h,
		ReadHeaderTimeout: readTimeout,
		ReadTimeout:       readTimeout,
		WriteTimeout:      writeTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          stdlog.New(connectionLog{logsink.Bounded(log, time.Now)}, "", 0),
	}
}

// connectionLog takes the complaints of net/http. Anyone can cause one, as with a bad TLS handshake, and choose some of its text.
type connectionLog struct{ log *slog.Logger }

func (c connectionLog) Write(complaint []byte) (int, error) {
	c.log.Warn("connection failed", "error", string(bytes.TrimSpace(complaint[:min(len(complaint), maxComplaint)])))
	return len(complaint), nil
}
