package token

import (
	"database/sql/driver"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/identity"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

var table = seal.NewTable("tokens", 1, func(t *Token) []seal.Column {
	return []seal.Column{
		seal.Col("id", &t.ID), seal.Col("digest", &t.digest), seal.Col("name", &t.Name),
		seal.Col("project", &t.Project), seal.Col("scopes", (*scopeColumn)(&t.Scopes)),
		seal.Col("expires_at", db.Time(&t.ExpiresAt)), seal.Col("revoked_at", db.Time(&t.RevokedAt)),
		seal.Col("created_at", db.Time(&t.CreatedAt)), seal.Col("created_by", &t.CreatedBy),
		seal.Col("created_serial", &t.created), seal.Col("changed_serial", &t.changed),
		seal.Added("rate_limit", &t.RateLimit), seal.Added("tenant_id", &t.TenantID), seal.Added("oidc", trustColumn{t}),
	}
})

// Damage returns errors for the first tokens that fail authentication.
func Damage(tx *store.Tx) ([]error, error) { return table.Damage(tx) }

// scopeColumn stores scopes with commas between them.
type scopeColumn []acl.Scope

func (s scopeColumn) String() string {
	names := make([]string, len(s))
	for i, scope := range s {
		names[i] = string(scope)
	}
	return strings.Join(names, ",")
}

func (s scopeColumn) Value() (driver.Value, error) { return s.String(), nil }

func (s *scopeColumn) Scan(src any) error {
	text, ok := src.(string)
	if !ok {
		return fmt.Errorf("scopes are stored as %T", src)
	}
	for name := range strings.SplitSeq(text, ",") {
		*s = append(*s, acl.Scope(name))
	}
	return nil
}

// trustColumn stores a token's trust as JSON. The text is kept as it was read, so that the row's MAC
// does not depend on how a later release would write it.
type trustColumn struct{ token *Token }

func (c trustColumn) Value() (driver.Value, error) { return c.token.trustText, nil }

func (c trustColumn) Scan(src any) error {
	text, ok := src.(string)
	if !ok {
		return fmt.Errorf("a trust is stored as %T", src)
	}
	c.token.trustText = text
	if text == "" {
		return nil
	}
	c.token.OIDC = new(identity.Trust)
	return json.Unmarshal([]byte(text), c.token.OIDC)
}
