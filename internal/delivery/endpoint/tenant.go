package endpoint

import (
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// MaxPerTenant is how many endpoints a tenant may have before it can add no more itself.
const MaxPerTenant = 20

// hiddenActor stands in for the id of a token that the caller may not know.
const hiddenActor = "hidden"

// OfTenant returns a tenant's endpoints, oldest first. A row that fails authentication is left out.
func OfTenant(tx *store.Tx, project, tenant string) ([]*Endpoint, error) {
	rows, err := Table.Select(tx, `WHERE project = $1 AND tenant_id = $2 AND status <> 'deleted' ORDER BY created_serial`, project, tenant)
	return seal.Good(rows), err
}

// CheckSettableBy refuses settings that the caller may not make, change or remove. A change has to
// pass both as the endpoint was and as it will be.
func (e *Endpoint) CheckSettableBy(caller acl.Caller) error {
	switch {
	case !caller.ReachesTenant(e.TenantID):
		return acl.Refuse(acl.MissingScope, "this token belongs to tenant %q, and so do its endpoints; leave tenantId out", caller.Tenant)
	case caller.IsTenant() && e.Environment == Development:
		return acl.Refuse(acl.MissingScope, "a tenant cannot make or change a development endpoint; use production or staging, or ask an administrator")
	}
	return nil
}

// RequireRoom refuses a tenant that has all the endpoints that it may. It needs the write lock.
func RequireRoom(c *store.Change, project string) error {
	if !c.Caller.IsTenant() {
		return nil
	}
	own, err := OfTenant(c.Tx, project, c.Caller.Tenant)
	if len(own) >= MaxPerTenant {
		return acl.Refuse(acl.Conflict, "a tenant may have %d endpoints; delete one first", MaxPerTenant)
	}
	return err
}

// changesHands reports whether a change takes the endpoint from a tenant, or gives it to one.
func (e *Endpoint) changesHands(was *Endpoint) bool { return e.Tenant() != was.Tenant() }

// HandOver prepares an endpoint whose tenantId has just been changed. An earlier tenant knows its URL and its secrets,
// so it is paused and gets a secret that nobody knows. The caller saves it.
func (e *Endpoint) HandOver(c *store.Change, was *Endpoint) {
	if !e.changesHands(was) || was.Tenant() == "" && e.Status == Active {
		return
	}
	// The reason for a pause that it had is none of the next owner's business.
	e.Status, e.PauseReason = Paused, pausedForAnother
	if was.Tenant() == "" {
		return
	}
	e.Secret, e.NextSecret, e.SecretActivatesAt = Secrets(c.Key).Seal(newSecret(), e.ID), nil, c.At
	e.PauseReason = pausedByHandover
	e.Warning = strings.TrimPrefix(e.Warning+". The endpoint has left its tenant, who knows its url and secret, so it is paused and its secret "+
		"is replaced. Check its url, name and description, give it a secret that takes over at once, and resume it", ". ")
	c.Record(e.Project, "endpoint.secret_rotated", e.ID, store.Detail{"activatesAt": c.At.Format(time.RFC3339)})
	c.Record(e.Project, "endpoint.paused", e.ID, store.Detail{"reason": e.PauseReason})
}

// Redact removes what the caller may not know: for a tenant, the ids of other tokens.
func (e *Endpoint) Redact(caller acl.Caller) {
	if !caller.IsTenant() {
		return
	}
	if e.CreatedBy != caller.Actor() {
		e.CreatedBy = hiddenActor
	}
	if e.pauseBindsTenant() {
		words, given := strings.CutPrefix(e.PauseReason, PausedByHand)
		if !given {
			words = "" // the other reasons may name a token
		}
		e.PauseReason = "paused by an administrator" + words
	}
}
