package endpoint

import "time"

// Health is how deliveries to an endpoint are going.
type Health struct {
	Waiting             int64     `json:"waiting"`
	Failed              int64     `json:"failed"`              // deliveries that have no retry left
	MoreFailed          bool      `json:"moreFailed,omitzero"` // counting them stopped at Failed
	Replayable          bool      `json:"-"`                   // not all of them were erased, or stopped by a cascade
	ConsecutiveFailures int64     `json:"consecutiveFailures"`
	LastSuccessAt       time.Time `json:"lastSuccessAt,omitzero"`
	LastFailureAt       time.Time `json:"lastFailureAt,omitzero"`
	HeldUntil           time.Time `json:"heldUntil,omitzero"`
}

// Hold is why an endpoint's deliveries wait, whatever its status.
type Hold struct {
	Cause  Cause     `json:"cause"`
	Reason string    `json:"reason,omitzero"` // that the operator gave for pausing the tenant
	Until  time.Time `json:"until,omitzero"`  // zero if it lasts until the operator ends it
}

// Cause is what holds an endpoint.
type Cause string

// The causes. Of several, the first is shown.
const (
	StoreSuspended Cause = "store_suspended"
	TenantPaused   Cause = "tenant_paused"
	AskedForRest   Cause = "asked_for_rest"
	ReceiverDown   Cause = "receiver_down"
)
