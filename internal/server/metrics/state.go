package metrics

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/ledger/witness"
	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
	"github.com/voidkeys/voidkeys/internal/signer"
	"github.com/voidkeys/voidkeys/internal/signer/live"
	"github.com/voidkeys/voidkeys/internal/store"
)

// Replica is the parts whose state is read at each scrape.
type Replica struct {
	View      *live.View
	Signer    *signer.Signer
	Ledger    *ledger.Recorder
	Mirror    *mirror.Keeper // nil if there is none
	Witnesses []*witness.Witness
	Queue     *queue.Queue
	Store     *store.Store
	MaxStale  time.Duration
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

var (
	ready       = describe("voidkeys_ready", "1 if the server holds a verified key list that was read within --max-stale.")
	maxStale    = describe("voidkeys_max_stale_seconds", "The value of --max-stale.")
	databaseAge = describe("voidkeys_database_age_seconds", "Time since the database last answered a poll.")
	kmsAge      = describe("voidkeys_kms_age_seconds", "Time since the wrapping key last passed its check.")
	kmsState    = describe("voidkeys_kms_state", "1 for one of ok, failing (signing goes on) and refused (it has stopped).", "state")
	faults      = describe("voidkeys_integrity_faults", "Projects, tokens, endpoints and store rows that are altered, missing or rolled back.")
	footing     = describe("voidkeys_footing", "1 for what the server knows of whether its store was rolled back.", "footing")
	suspended   = describe("voidkeys_suspended", "1 while tokens are suspended and endpoints are held after a recovery.")
	rowFailures = describe("voidkeys_row_check_failures_total", "Failed checks of rows. A bad row counts each time it is read.")

	remaining   = describe("voidkeys_active_key_remaining_seconds", "Time until the active key ends, or 0 if no key may sign.", "project")
	successor   = describe("voidkeys_successor_published", "1 if a pending key is in the key list.", "project")
	renewBefore = describe("voidkeys_renew_before_seconds", "How long before the active key ends its successor is due.", "project")
)

// state is the prometheus.Collector of a Replica.
type state struct {
	replica atomic.Pointer[Replica]
	changes changes
}

// Describe sends nothing, which lets the set of metrics grow when the store opens.
func (*state) Describe(chan<- *prometheus.Desc) {}

func (s *state) Collect(metrics chan<- prometheus.Metric) {
	out, r := samples(metrics), s.replica.Load()
	out.flag(ready, r != nil && r.View.Ready() == nil && r.View.MayPublish() == nil)
	if r == nil {
		return
	}
	now, kms := r.View.Now(), r.Signer.KMS()
	out.seconds(maxStale, r.MaxStale)
	out.seconds(databaseAge, now.Sub(r.Store.Confirmed()))
	out.seconds(kmsAge, now.Sub(kms.Confirmed))
	out.flag(kmsState, kms.Failure == nil, "ok")
	out.flag(kmsState, kms.Failure != nil && kms.Refusal == nil, "failing")
	out.flag(kmsState, kms.Refusal != nil, "refused")
	out.value(faults, float64(r.Store.Faults()))
	out.flag(suspended, r.Store.Suspension().Active())
	for _, f := range live.Footings() {
		out.flag(footing, f == r.View.Footing(), string(f))
	}
	out.count(rowFailures, float64(r.Store.Key().Failures()))

	for p := range r.View.Projects() {
		var left time.Duration
		if active, ok := p.Ring.Active(now); ok {
			left = active.ValidUntil.Sub(now)
		}
		_, pending := p.Ring.Pending(now)
		out.seconds(remaining, left, p.Name())
		out.flag(successor, pending, p.Name())
		out.seconds(renewBefore, time.Duration(p.Ring.Policy.RenewBefore), p.Name())
	}
	collectLedger(out, r.Ledger)
	collectLimits(out, r)
	collectExchanges(out, r.View.Exchanges())
	collectEndedUses(out, r.View)
	s.changes.collect(out, r.Store)
	collectOutside(out, r.Mirror, r.Witnesses)
	collectDelivery(out, r.Queue)
}

type samples chan<- prometheus.Metric

func (s samples) value(desc *prometheus.Desc, value float64, labels ...string) {
	s <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func (s samples) count(desc *prometheus.Desc, value float64, labels ...string) {
	s <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, value, labels...)
}

func (s samples) seconds(desc *prometheus.Desc, d time.Duration, labels ...string) {
	s.value(desc, d.Seconds(), labels...)
}

func (s samples) flag(desc *prometheus.Desc, set bool, labels ...string) {
	var value float64
	if set {
		value = 1
	}
	s.value(desc, value, labels...)
}
