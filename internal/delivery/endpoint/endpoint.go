// Package endpoint is the places that deliveries go to: their settings, their rows, and which of them gets an event.
//
// A Spec is applied to an Endpoint, which is saved as one authenticated row with its secrets and headers
// sealed. The Directory holds every endpoint in memory, and routes an event by project, tenant, hub and type.
package endpoint

import (
	"crypto/sha256"
	"database/sql/driver"
	"encoding/hex"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// Format is the set of headers that an endpoint gets.
type Format string

// The formats.
const (
	Void     Format = "void"
	Quorvyn  Format = "quorvyn"
	Standard Format = "standard"
)

// Environment says which addresses an endpoint may have.
type Environment string

// The environments. Only Development may use http and the networks of --dev-networks.
const (
	Production  Environment = "production"
	Staging     Environment = "staging"
	Development Environment = "development"
)

// Status says whether deliveries go out.
type Status string

// The statuses of an endpoint.
const (
	Active  Status = "active"
	Paused  Status = "paused"
	Deleted Status = "deleted" // it stays, with its host but no path or secret, so that replicas hear of it
)

// Any, as an event type, a tenant or a hub of an endpoint, matches every one.
const Any = "*"

// Endpoint is somewhere to deliver to. It is not changed in place once stored.
type Endpoint struct {
	ID          string      `json:"id"`
	Project     string      `json:"project"`
	Name        string      `json:"name,omitzero"` // unique in its project and tenant
	URL         string      `json:"url"`
	Format      Format      `json:"format"`
	Environment Environment `json:"environment"`
	EventTypes  []string    `json:"eventTypes"`
	TenantID    string      `json:"tenantId,omitzero"`
	HubID       string      `json:"hubId,omitzero"`
	RetryLimit  int64       `json:"retryLimit"`
	Ordered     bool        `json:"ordered"` // it gets the events of each order key one at a time
	Description string      `json:"description"`
	HeaderNames []string    `json:"headerNames,omitempty"`
	Status      Status      `json:"status"`
	PauseReason string      `json:"pauseReason,omitzero"`
	// SecretActivatesAt is when the latest new secret takes over, or took over.
	SecretActivatesAt time.Time `json:"secretActivatesAt,omitzero"`
	CreatedAt         time.Time `json:"createdAt"`
	CreatedBy         string    `json:"createdBy"`
	Health            Health    `json:"health"`           // not part of the row
	Held              bool      `json:"held,omitzero"`    // likewise
	Hold              Hold      `json:"hold,omitzero"`    // likewise
	Warning           string    `json:"warning,omitzero"` // likewise; about the change that returned it

	Secret, NextSecret []byte `json:"-"` // sealed
	EditedBy           string `json:"-"` // who last set what it receives, or where; the column is aimed_by
	RoutedAfter        string `json:"-"` // deliveries up to this id were for an earlier tenant
	CreatedSerial      int64  `json:"-"`
	Version            string `json:"-"` // as Load found it; see version
	earlierEditors     []string
	headers            []byte // sealed
	changed            int64  // serial
}

// Table holds the endpoints.
var Table = seal.NewTable("endpoints", 1, func(e *Endpoint) []seal.Column {
	return []seal.Column{
		seal.Col("id", &e.ID), seal.Col("project", &e.Project), seal.Col("url", &e.URL),
		seal.Col("format", (*string)(&e.Format)), seal.Col("environment", (*string)(&e.Environment)),
		seal.Col("event_types", (*typesColumn)(&e.EventTypes)), seal.Col("tenant_id", &e.TenantID), seal.Col("hub_id", &e.HubID),
		seal.Col("retry_limit", &e.RetryLimit), seal.Col("description", &e.Description),
		seal.Col("status", (*string)(&e.Status)), seal.Col("pause_reason", &e.PauseReason),
		seal.Col("secret", &e.Secret), seal.Col("next_secret", &e.NextSecret), seal.Col("next_secret_at", db.Time(&e.SecretActivatesAt)),
		seal.Col("created_at", db.Time(&e.CreatedAt)), seal.Col("created_by", &e.CreatedBy), seal.Col("aimed_by", &e.EditedBy),
		seal.Col("routed_after", &e.RoutedAfter), seal.Col("created_serial", &e.CreatedSerial), seal.Col("changed_serial", &e.changed),
		seal.Added("name", &e.Name), seal.Added("header_names", db.Lines(&e.HeaderNames)), seal.Added("headers", &e.headers),
		seal.Added("aimed_earlier", db.Lines(&e.earlierEditors)), seal.Added("ordered", &e.Ordered),
	}
})

// Load reads an endpoint that has not been deleted. Every operation on one begins here, and one that
// is out of the caller's reach is refused in the same words as one that does not exist.
func Load(tx *store.Tx, caller acl.Caller, project, id string) (Endpoint, error) {
	rows, err := Table.Select(tx, `WHERE id = $1 AND project = $2`, id, project)
	if err != nil {
		return Endpoint{}, err
	}
	found := len(rows) > 0 && caller.ReachesTenant(rows[0].Value.TenantID)
	switch {
	case found && rows[0].Err != nil:
		return Endpoint{}, rows[0].Err
	case !found || rows[0].Value.Status == Deleted:
		return Endpoint{}, acl.Refuse(acl.EndpointNotFound, "project %q has no endpoint with this id; list its endpoints to find it", project)
	}
	e := rows[0].Value
	e.Version = e.version()
	return e, nil
}

// version changes with whatever a person has set: the settings, the secrets and an admin's pause.
// It does not change when the endpoint pauses itself, and unlike a serial it tells a tenant nothing.
func (e *Endpoint) version() string {
	var pause string
	if e.pauseBindsTenant() {
		pause = e.PauseReason
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %d %t", []any{
		e.Name, e.URL, e.Format, e.Environment, e.EventTypes, e.TenantID, e.HubID, e.Description, e.headers, e.Secret, e.NextSecret, pause,
	}, e.RetryLimit, e.Ordered))
	return hex.EncodeToString(sum[:16])
}

// Erase makes the endpoint a deleted one. Its URL's path and query go with its secrets, since they may hold one.
func (e *Endpoint) Erase() {
	e.Status, e.URL = Deleted, origin(e.URL)
	e.Secret, e.NextSecret, e.HeaderNames, e.headers = nil, nil, nil, nil
}

// Delete saves the endpoint as erased.
func (e *Endpoint) Delete(c *store.Change) error {
	detail := e.Detail()
	e.Erase()
	return e.Save(c, "endpoint.deleted", detail)
}

// Detail returns the settings for an audit record, with the URL's host alone. A path or query may hold a secret, and records are for good.
func (e *Endpoint) Detail() store.Detail {
	detail := store.Detail{
		"format": string(e.Format), "environment": string(e.Environment), "eventTypes": strings.Join(e.EventTypes, ","),
		"tenantId": e.TenantID, "hubId": e.HubID, "retryLimit": strconv.FormatInt(e.RetryLimit, 10),
	}
	if e.Name != "" {
		detail["name"] = e.Name
	}
	if e.Ordered {
		detail["ordered"] = "true"
	}
	if len(e.HeaderNames) > 0 {
		detail["headerNames"] = strings.Join(e.HeaderNames, ",")
	}
	if u, err := url.Parse(e.URL); err == nil {
		detail["host"] = u.Host
	}
	return detail
}

// Save writes an endpoint, with its audit record.
func (e *Endpoint) Save(c *store.Change, action string, detail store.Detail) error {
	e.changed = c.Serial
	c.Record(e.Project, action, e.ID, detail)
	return Table.Save(c.Tx, e)
}

// NoteEditor records a token that has set what the endpoint receives, or where. None is ever forgotten, since a
// later change by another may leave its work in place.
func (e *Endpoint) NoteEditor(tokenID string) {
	if last := e.EditedBy; last != tokenID && last != e.CreatedBy && !slices.Contains(e.earlierEditors, last) {
		e.earlierEditors = append(slices.Clone(e.earlierEditors), last)
	}
	e.EditedBy = tokenID
}

// RequireFreeName refuses a name that another endpoint of the project and tenant has. It needs the write lock.
func (e *Endpoint) RequireFreeName(c *store.Change) error {
	if e.Name == "" {
		return nil
	}
	rows, err := Table.Select(c.Tx, `WHERE project = $1 AND name = $2 AND tenant_id = $3 AND id <> $4 AND status <> 'deleted'`, e.Project, e.Name, e.TenantID, e.ID)
	if others := seal.Good(rows); len(others) > 0 {
		refusal := acl.Refuse(acl.EndpointExists, "endpoint %s has the name %q already; change that one, or choose another name", others[0].ID, e.Name)
		refusal.ID, refusal.Field = others[0].ID, "name"
		return refusal
	}
	return err
}

// Secrets returns the box in which endpoints' secrets are sealed, each for its endpoint's id.
func Secrets(key *seal.Key) seal.Box { return key.Box("endpoint secrets") }

// SecretAt returns the sealed secret that signs at a time.
func (e *Endpoint) SecretAt(now time.Time) []byte {
	if len(e.NextSecret) > 0 && !now.Before(e.SecretActivatesAt) {
		return e.NextSecret
	}
	return e.Secret
}

// typesColumn stores event types with commas between them.
type typesColumn []string

func (c typesColumn) Value() (driver.Value, error) { return strings.Join(c, ","), nil }

func (c *typesColumn) Scan(src any) error {
	text, ok := src.(string)
	if !ok {
		return fmt.Errorf("event types are stored as %T", src)
	}
	*c = strings.Split(text, ",")
	return nil
}
