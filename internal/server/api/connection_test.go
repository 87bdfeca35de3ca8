package api_test

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/server/api"
)

func TestFailedHandshakesCannotFillTheLog(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	server := api.NewServer(nil, slog.New(slog.NewJSONHandler(&log, nil)))
	for port := range 1000 {
		server.ErrorLog.Printf("http: TLS handshake error from 192.0.2.7:%d: %s", port, strings.Repeat("x", 10_000))
	}
	if !strings.Contains(log.String(), "TLS handshake error") || log.Len() > 100_000 {
		t.Errorf("the log has %d bytes", log.Len())
	}
}
