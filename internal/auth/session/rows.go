package session

import (
	"database/sql/driver"
	"errors"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

var table = seal.NewTable("sessions", 1, func(s *Session) []seal.Column {
	return []seal.Column{
		seal.Col("id", &s.ID), seal.Col("kind", (*string)(&s.Kind)), seal.Col("actor", &s.Actor), seal.Col("name", &s.Name),
		seal.Col("tenant_id", &s.TenantID), seal.Col("roles", (*roleColumn)(&s.Roles)), seal.Col("rate_limit", &s.rateLimit),
		seal.Col("started_at", db.Time(&s.StartedAt)), seal.Col("expires_at", db.Time(&s.ExpiresAt)), seal.Col("ended_at", db.Time(&s.EndedAt)),
		seal.Col("created_serial", &s.created), seal.Col("changed_serial", &s.changed),
	}
})

// Damage returns errors for the first sessions that fail authentication.
func Damage(tx *store.Tx) ([]error, error) { return table.Damage(tx) }

type roleColumn []acl.Role

func (r roleColumn) Value() (driver.Value, error) { return acl.JoinRoles(r), nil }

func (r *roleColumn) Scan(src any) error {
	text, _ := src.(string)
	*r = acl.SplitRoles(text)
	if acl.JoinRoles(*r) != src {
		return errors.New("roles are not stored as a list")
	}
	return nil
}
