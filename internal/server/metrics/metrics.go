// Package metrics shows a replica's state to Prometheus. Requests, signatures and KMS calls are counted as they
// happen. All else is read at each scrape: from memory, but for the backlog of deliveries.
package metrics

import (
	"errors"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/signer"
	"github.com/voidkeys/voidkeys/internal/store/wrap"
)

// ownFaults are the refusals to sign that are not the caller's doing.
var ownFaults = []acl.Code{
	acl.NoActiveKey, acl.KMSRefused, acl.KMSUnavailable, acl.StoreUnavailable, acl.IntegrityFailure,
	acl.StoreRejected, acl.StorageLow, acl.LogUnavailable,
}

// Metrics is the metrics of one server.
type Metrics struct {
	registry *prometheus.Registry
	state    state

	// These are made in advance. That spares the sign path the lookup of labels, and lets
	// Prometheus see the step from 0 to 1.
	signatures   map[signer.Kind]prometheus.Counter
	signFailures map[acl.Code]prometheus.Counter
	signDuration prometheus.Histogram

	byProject *projectSignatures
	requests  *requests

	kmsCalls    *prometheus.CounterVec
	kmsDuration prometheus.Histogram
}

// New returns the metrics of a server that has yet to open its store.
func New() *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(&m.state, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	auto := promauto.With(m.registry)
	m.signatures = counters(auto.NewCounterVec(prometheus.CounterOpts{
		Name: "voidkeys_signatures_total", Help: "Signatures made.",
	}, []string{"kind"}), signer.KindSnapshot, signer.KindWebhook)
	m.signFailures = counters(auto.NewCounterVec(prometheus.CounterOpts{
		Name: "voidkeys_sign_failures_total", Help: "Requests to sign that failed through no fault of the caller.",
	}, []string{"code"}), ownFaults...)
	m.signDuration = auto.NewHistogram(prometheus.HistogramOpts{
		Name: "voidkeys_sign_duration_seconds", Help: "Time to sign one request, once its body has been read.",
		Buckets: prometheus.ExponentialBuckets(50e-6, 2, 16),
	})
	m.byProject = newProjectSignatures(auto)
	m.requests = newRequests(auto)
	m.kmsCalls = auto.NewCounterVec(prometheus.CounterOpts{
		Name: "voidkeys_kms_calls_total", Help: "Calls to KMS: ok, unavailable, refused or bad_blob. The SDK's retries count as one.",
	}, []string{"operation", "result"})
	m.kmsDuration = auto.NewHistogram(prometheus.HistogramOpts{
		Name: "voidkeys_kms_call_duration_seconds", Help: "Time that calls to KMS took.",
	})
	return m
}

func counters[L ~string](vec *prometheus.CounterVec, labels ...L) map[L]prometheus.Counter {
	made := map[L]prometheus.Counter{}
	for _, label := range labels {
		made[label] = vec.WithLabelValues(string(label))
	}
	return made
}

// Attach adds the state of the store, once it is open.
func (m *Metrics) Attach(r Replica) { m.state.replica.Store(&r) }

// Handler serves GET /metrics.
func (m *Metrics) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8}))
	return mux
}

// ObserveSigning is a signer.Observer.
func (m *Metrics) ObserveSigning(kind signer.Kind, project string, signatures int, err error, took time.Duration) {
	if err == nil {
		m.signatures[kind].Add(float64(signatures))
		m.byProject.of(project).Add(float64(signatures))
		m.signDuration.Observe(took.Seconds())
	} else if failures, ours := m.signFailures[acl.CodeOf(err)]; ours {
		failures.Inc()
	}
}

// ObserveKMS is for wrap.Set.Observe.
func (m *Metrics) ObserveKMS(operation string, err error, took time.Duration) {
	result := "unavailable"
	switch {
	case err == nil:
		result = "ok"
	case errors.Is(err, wrap.ErrRefused), errors.Is(err, wrap.ErrConfig):
		result = "refused"
	case errors.Is(err, wrap.ErrBadBlob):
		result = "bad_blob"
	}
	m.kmsCalls.WithLabelValues(operation, result).Inc()
	m.kmsDuration.Observe(took.Seconds())
}
