package metrics

import (
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/voidkeys/voidkeys/internal/host/connlimit"
	"github.com/voidkeys/voidkeys/internal/host/logsink"
	"github.com/voidkeys/voidkeys/internal/signer/live"
)

var (
	storageLow     = describe("voidkeys_storage_low", "1 while events and recorded signatures are refused for want of room.")
	storageRoom    = describe("voidkeys_storage_room_bytes", "What the store may grow by before it is nearly full. On PostgreSQL it needs --max-store-size.")
	tokenSlowed    = describe("voidkeys_storage_token_slowed", "1 for a token that was lately refused for filling a store near its limit.", "token", "project")
	rateLimited    = describe("voidkeys_rate_limited_total", "Requests refused because their token was past its rateLimit.")
	exchanges      = describe("voidkeys_token_exchanges_total", "JWTs presented for an access token: granted, refused or unavailable.", "result")
	endedUses      = describe("voidkeys_ended_token_uses_total", "Times that a token was presented after it had ended.", "reason")
	issuerFailures = describe("voidkeys_issuer_fetch_failures_total", "Times that an issuer's keys could not be fetched.")
)

func collectLimits(out samples, r *Replica) {
	out.flag(storageLow, r.Store.CheckRoom() != nil)
	if room, known := r.Store.Room(); known {
		out.value(storageRoom, float64(max(room, 0)))
	}
	for _, slowed := range r.Store.SlowedTokens() {
		out.flag(tokenSlowed, true, slowed.ID, slowed.Project)
	}
	out.count(rateLimited, float64(r.View.RateLimited()))
}

func collectExchanges(out samples, counts live.ExchangeCounts) {
	out.count(exchanges, float64(counts.Granted), "granted")
	out.count(exchanges, float64(counts.Refused), "refused")
	out.count(exchanges, float64(counts.Unavailable), "unavailable")
	out.count(issuerFailures, float64(counts.FailedFetches))
}

func collectEndedUses(out samples, view *live.View) {
	revoked, expired := view.EndedUses()
	out.count(endedUses, float64(revoked), "revoked")
	out.count(endedUses, float64(expired), "expired")
}

// WatchProcess adds what is known before the store is open. busy counts the requests refused as busy.
func (m *Metrics) WatchProcess(log *slog.Logger, connections *connlimit.Limiter, busy func() int64) {
	auto := promauto.With(m.registry)
	count := func(name, help string, read func() int64) {
		auto.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help}, func() float64 { return float64(read()) })
	}
	gauge := func(name, help string, read func() int) {
		auto.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(read()) })
	}
	count("voidkeys_log_lines_lost_total", "Lines that the log did not take.", func() int64 { return logsink.Lost(log) })
	count("voidkeys_busy_total", "Requests refused because the server had no room for them.", busy)
	count("voidkeys_connections_shed_total", "Connections closed to make room for others.", func() int64 { return connections.Stats().Shed })
	gauge("voidkeys_connections", "Open connections from clients.", func() int { return connections.Stats().Open })
	gauge("voidkeys_connection_limit", "The most connections that clients may have.", func() int { return connections.Stats().Limit })
}

// WatchCertificate adds the end of the TLS certificate that is being served.
func (m *Metrics) WatchCertificate(expiry func() float64) {
	opts := prometheus.GaugeOpts{Name: "voidkeys_tls_certificate_expiry_timestamp_seconds", Help: "When the TLS certificate that is being served expires, or +Inf without TLS."}
	promauto.With(m.registry).NewGaugeFunc(opts, expiry)
}
