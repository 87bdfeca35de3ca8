package queue

import (
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

// AddHealth fills in an endpoint's Health.
func (q *Queue) AddHealth(tx *store.Tx, e *endpoint.Endpoint) error {
	l, err := loadLane(tx, e.ID)
	if err != nil {
		return err
	}
	e.Health = endpoint.Health{ConsecutiveFailures: l.failures, LastSuccessAt: l.lastSuccess, LastFailureAt: l.lastFailure}
	if l.held(q.now()) {
		e.Health.HeldUntil = l.heldUntil
	}
	suspension, err := store.ReadSuspension(tx)
	if err != nil {
		return err
	}
	e.Held = suspension.Covers(e.CreatedSerial)
	e.Health.Waiting, err = db.Value[int64](tx, `SELECT count(*) FROM deliveries WHERE endpoint_id = $1 AND status = 'pending'`, e.ID)
	return err
}
