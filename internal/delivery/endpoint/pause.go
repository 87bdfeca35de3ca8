package endpoint

import (
	"strconv"
	"strings"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// The reasons for a pause are stored, and decide who may resume. So their words never change.
const (
	PausedByHand   = "paused by hand"
	PausedByTenant = "paused by the tenant"
	failedInARow   = " attempts failed in a row"
)

// PausedByFailures is the reason for pausing an endpoint that keeps failing.
func PausedByFailures(count int64) string { return strconv.FormatInt(count, 10) + failedInARow }

// bindsTenant reports whether only an admin may end a pause. That is so for every reason but the two that a
// tenant can put right by itself.
func bindsTenant(reason string) bool {
	return reason != PausedByTenant && !strings.HasSuffix(reason, failedInARow)
}

func (e *Endpoint) pauseBindsTenant() bool { return e.Status == Paused && bindsTenant(e.PauseReason) }

// Pause saves an endpoint as paused. One that is paused already keeps its reason, unless only the
// new reason binds its tenant. So a tenant gains nothing by pausing before an admin, or after.
func (e *Endpoint) Pause(c *store.Change, reason string) error {
	tightens := e.Status == Paused && !e.pauseBindsTenant() && bindsTenant(reason)
	if e.Status != Active && !tightens {
		return nil
	}
	e.Status, e.PauseReason = Paused, reason
	return e.Save(c, "endpoint.paused", store.Detail{"reason": reason})
}

// Resume saves a paused endpoint as active.
func (e *Endpoint) Resume(c *store.Change) error {
	if c.Caller.IsTenant() && e.pauseBindsTenant() {
		return acl.Refuse(acl.MissingScope, "an administrator paused this endpoint, so a tenant cannot resume it; ask them to")
	}
	e.Status, e.PauseReason = Active, ""
	return e.Save(c, "endpoint.resumed", nil)
}

// ForgetTenantsPause turns a pause that came of one owner's doing into an admin's, for the next owner.
func (e *Endpoint) ForgetTenantsPause() {
	if e.Status == Paused && !e.pauseBindsTenant() {
		e.PauseReason = PausedByHand
	}
}

// Held returns the endpoints that a suspension holds, oldest first.
func Held(tx *store.Tx, s store.Suspension) (held []Endpoint, err error) {
	rows, err := Table.Select(tx, `WHERE status <> 'deleted' ORDER BY created_serial`)
	for _, e := range seal.Good(rows) {
		if s.Covers(e.CreatedSerial) {
			held = append(held, *e)
		}
	}
	return held, err
}
