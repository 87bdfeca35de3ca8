package endpoint

import (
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

// PassesToTenant reports whether a change gives the endpoint to a tenant that did not have it.
func (e *Endpoint) PassesToTenant(was *Endpoint) bool {
	tenant, _ := e.Owner()
	return tenant != "" && tenant != was.TenantID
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
		e.PauseReason = "paused by an administrator"
	}
}
