package metrics

import (
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// requests counts the replies of the API and the portal.
type requests struct {
	total    *prometheus.CounterVec
	duration *prometheus.HistogramVec
	series   sync.Map // requestLabels → requestSeries, which is quicker to ask than the vectors
}

type requestLabels struct {
	method, route string
	status        int
}

type requestSeries struct {
	total    prometheus.Counter
	duration prometheus.Observer
}

func newRequests(auto promauto.Factory) *requests {
	return &requests{
		total: auto.NewCounterVec(prometheus.CounterOpts{
			Name: "voidkeys_http_requests_total", Help: "Requests to the API and the portal. A failure after the caller left has status 499.",
		}, []string{"method", "route", "status"}),
		duration: auto.NewHistogramVec(prometheus.HistogramOpts{
			Name: "voidkeys_http_request_duration_seconds", Help: "Time from a request's headers to the end of its reply.",
			Buckets: []float64{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10, 30},
		}, []string{"method", "route"}),
	}
}

// ObserveRequest is an observe.Counter.
func (m *Metrics) ObserveRequest(method, route string, status int, took time.Duration) {
	r, labels := m.requests, requestLabels{method, route, status}
	found, known := r.series.Load(labels)
	if !known {
		found = requestSeries{r.total.WithLabelValues(method, route, strconv.Itoa(status)), r.duration.WithLabelValues(method, route)}
		r.series.Store(labels, found)
	}
	series := found.(requestSeries)
	series.total.Inc()
	series.duration.Observe(took.Seconds())
}
