package endpoint

import (
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// The records of a tenant's pause and of its end. Their subject is "tenant:" and its id.
const (
	ActionTenantPaused  = "tenant.paused"
	ActionTenantResumed = "tenant.resumed"
)

// TenantPause holds every endpoint that a tenant has or makes. Their own rows stay as they are, so each is
// as it was once the pause ends.
type TenantPause struct {
	TenantID string    `json:"tenantId"`
	Reason   string    `json:"reason,omitzero"` // empty once it has ended
	PausedAt time.Time `json:"pausedAt,omitzero"`
	// Endpoints is how many the tenant has. It is not part of the row.
	Endpoints int `json:"endpoints"`

	Project string `json:"-"`
	Serial  int64  `json:"-"` // of the change that last wrote it
	id      string
}

// TenantPauses has a row for each tenant that has ever been paused.
var TenantPauses = seal.NewTable("tenant_pauses", 1, func(p *TenantPause) []seal.Column {
	return []seal.Column{
		seal.Col("id", &p.id), seal.Col("project", &p.Project), seal.Col("tenant_id", &p.TenantID),
		seal.Col("reason", &p.Reason), seal.Col("paused_at", db.Time(&p.PausedAt)), seal.Col("changed_serial", &p.Serial),
	}
})

var tenantPauseSource = store.Source[TenantPause]{
	Kind: "tenant's pause", IDColumn: "id", ID: func(p *TenantPause) string { return p.id }, Select: TenantPauses.Select, Patrol: 25,
	Follows: func(known, stored *TenantPause) error {
		if stored.Serial < known.Serial {
			return errRolledBack
		}
		return nil
	},
}

// pauseID is unique, since no project's name has a slash.
func pauseID(project, tenant string) string { return project + "/" + tenant }

// damagedPause stands for the reason in a row that fails authentication, which may be hiding a pause.
const damagedPause = "the record of this tenant's pause is damaged; an administrator must pause or resume it again"

// NewTenantPause returns a pause that is ready to Begin, or refuses its tenant or its reason.
func NewTenantPause(project, tenant, reason string) (TenantPause, error) {
	p := TenantPause{Project: project, TenantID: tenant, Reason: strings.TrimSpace(reason)}
	return p, acl.All(CheckTenantID(tenant), acl.RequireText("reason", p.Reason, maxReason))
}

// CheckTenantID refuses what is not the id of one tenant.
func CheckTenantID(tenant string) error {
	if tenant == "" || tenant == Any || !acl.ValidID(tenant) {
		return acl.Invalid("tenantId", "tenantId must name one tenant, and be %s", acl.IDRule)
	}
	return nil
}

// Begin saves the pause, in place of any that the tenant has.
func (p *TenantPause) Begin(c *store.Change) error {
	if p.PausedAt.IsZero() {
		p.PausedAt = c.At.Truncate(time.Second)
	}
	return p.save(c, ActionTenantPaused, store.Detail{"tenantId": p.TenantID, "reason": p.Reason})
}

// End saves the tenant as resumed.
func (p *TenantPause) End(c *store.Change) error {
	p.Reason, p.PausedAt = "", time.Time{}
	return p.save(c, ActionTenantResumed, store.Detail{"tenantId": p.TenantID})
}

func (p *TenantPause) save(c *store.Change, action string, detail store.Detail) error {
	p.id, p.Serial = pauseID(p.Project, p.TenantID), c.Serial
	c.Record(p.Project, action, tenantSubject+p.TenantID, detail)
	return TenantPauses.Save(c.Tx, p)
}

const tenantSubject = "tenant:"

// TenantOfRecord returns the tenant that the subject of a pause's record names.
func TenantOfRecord(r store.Record) string { return strings.TrimPrefix(r.Subject, tenantSubject) }

// PausedTenants returns the pauses in force in a project, the latest first. With a tenant, it returns only that one's.
func PausedTenants(tx *store.Tx, project, tenant string, before int64, limit int) ([]TenantPause, error) {
	rows, err := TenantPauses.Select(tx, `WHERE project = $1 AND reason <> '' AND changed_serial < $2 AND $4 IN ('', tenant_id)
		ORDER BY changed_serial DESC LIMIT $3`, project, before, limit, tenant)
	pauses := make([]TenantPause, len(rows))
	for i, row := range rows {
		pauses[i] = row.Value
		if row.Err != nil {
			pauses[i].Reason, pauses[i].PausedAt = damagedPause, time.Time{}
		}
	}
	return pauses, err
}

// PauseOf returns a tenant's pause as a replica last read it. It has no Reason if there is none.
func (d *Directory) PauseOf(project, tenant string) TenantPause {
	entry := d.pauses.Get(pauseID(project, tenant))
	switch {
	case entry == nil:
		return TenantPause{Project: project, TenantID: tenant}
	case entry.Fault != nil:
		return TenantPause{Project: project, TenantID: tenant, Reason: damagedPause}
	}
	return *entry.Value
}

// OperatorHolds reports whether an operator has paused a tenant, or any of its endpoints.
func (d *Directory) OperatorHolds(project, tenant string) bool {
	for e := range d.All() {
		if e.Project == project && e.TenantID == tenant && e.Status == Paused && byHand(e.PauseReason) {
			return true
		}
	}
	return d.PauseOf(project, tenant).Reason != ""
}

// CountPausedTenants returns how many tenants are paused, by project.
func (d *Directory) CountPausedTenants() map[string]int {
	counts := map[string]int{}
	for entry := range d.pauses.All() {
		if entry.Value.Reason != "" || entry.Fault != nil {
			counts[entry.Value.Project]++
		}
	}
	return counts
}
