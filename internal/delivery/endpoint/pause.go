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
	PausedByHand     = "paused by hand"
	PausedByTenant   = "paused by the tenant"
	pausedForAnother = "it was paused before it changed hands"
	pausedByHandover = "it has changed hands, so it needs a new secret"
	failedInARow     = " attempts failed in a row"
)

const maxReason = 500

// PausedBy returns the reason to store for a caller's pause. An operator may add words of their own, which the tenant sees.
func PausedBy(caller acl.Caller, words string) (string, error) {
	words = strings.TrimSpace(words)
	switch {
	case caller.IsTenant() && words != "":
		return "", acl.Invalid("reason", "only an administrator's pause takes a reason; leave it out")
	case caller.IsTenant():
		return PausedByTenant, nil
	case words == "":
		return PausedByHand, nil
	}
	return PausedByHand + ": " + words, acl.CheckText("reason", words, maxReason)
}

func byHand(reason string) bool { return strings.HasPrefix(reason, PausedByHand) }

// PausedByFailures is the reason for pausing an endpoint that keeps failing.
func PausedByFailures(count int64) string { return strconv.FormatInt(count, 10) + failedInARow }

// bindsTenant reports whether only an admin may end a pause. That is so for every reason but the two that a
// tenant can put right by itself.
func bindsTenant(reason string) bool {
	return byHand(reason) || reason != PausedByTenant && !strings.HasSuffix(reason, failedInARow)
}

func (e *Endpoint) pauseBindsTenant() bool { return e.Status == Paused && bindsTenant(e.PauseReason) }

// yieldsTo reports whether a new reason takes the place of that of a paused endpoint: it does if it binds the
// tenant more, or has an operator's words. So a tenant gains nothing by pausing before an admin, or after.
func (e *Endpoint) yieldsTo(reason string) bool {
	switch {
	case reason == PausedByHand:
		return !byHand(e.PauseReason)
	case byHand(reason):
		return reason != e.PauseReason
	}
	return bindsTenant(reason) && !e.pauseBindsTenant()
}

// Pause saves an endpoint as paused.
func (e *Endpoint) Pause(c *store.Change, reason string) error {
	if e.Status == Deleted || e.Status == Paused && !e.yieldsTo(reason) {
		return nil
	}
	e.Status, e.PauseReason = Paused, reason
	return e.Save(c, "endpoint.paused", store.Detail{"reason": reason})
}

// CheckResumableBy refuses a tenant the end of a pause that is not its own to end.
func (e *Endpoint) CheckResumableBy(caller acl.Caller) error {
	if caller.IsTenant() && e.pauseBindsTenant() {
		return acl.Refuse(acl.MissingScope, "an administrator paused this endpoint, so a tenant cannot resume it; ask them to")
	}
	return nil
}

// Resume saves a paused endpoint as active.
func (e *Endpoint) Resume(c *store.Change) error {
	if err := e.CheckResumableBy(c.Caller); err != nil {
		return err
	}
	e.Status, e.PauseReason = Active, ""
	return e.Save(c, "endpoint.resumed", nil)
}

// RefuseWayRound refuses a tenant a change that could get round an operator's pause of one of its endpoints:
// making or aiming another, or deleting that one. It needs the write lock.
// matters says whether the change could get round the pause of a given endpoint.
func RefuseWayRound(c *store.Change, matters func(paused *Endpoint) bool) error {
	if !c.Caller.IsTenant() {
		return nil
	}
	own, err := OfTenant(c.Tx, c.Caller.Project, c.Caller.Tenant)
	for _, e := range own {
		if e.Status == Paused && byHand(e.PauseReason) && matters(e) {
			e.Redact(c.Caller)
			return acl.Refuse(acl.MissingScope, "%s was %s. Until they resume it, a tenant cannot delete it, "+
				"make another, or change where another is or what it gets; ask them to", e.toItsTenant(), e.PauseReason)
		}
	}
	return err
}

// toItsTenant names an endpoint in a sentence. Its URL would do so too, but may hold a secret.
func (e *Endpoint) toItsTenant() string {
	if e.Name == "" {
		return "one of your endpoints"
	}
	return "your endpoint " + strconv.Quote(e.Name)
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
