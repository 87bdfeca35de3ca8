package api

import (
	"log/slog"
	"net/http"
	"time"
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
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
}
