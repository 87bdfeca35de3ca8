package endpoint

import (
	"github.com/voidkeys/voidkeys/internal/store"
)

// PausedByRebuild is the reason for which an endpoint of a lost store is paused.
const PausedByRebuild = "the store was rebuilt, so it needs a new secret"

// Salvage saves an endpoint of a lost store in a new one. It is paused, has a secret that nobody knows, and
// has lost its own headers, which are secrets too.
func (e *Endpoint) Salvage(c *store.Change) error {
	*e = Endpoint{
		ID: e.ID, Project: e.Project, Name: e.Name, URL: e.URL, Format: e.Format, Environment: e.Environment,
		EventTypes: e.EventTypes, TenantID: e.TenantID, HubID: e.HubID, RetryLimit: e.RetryLimit, Ordered: e.Ordered, Description: e.Description,
		Status: Paused, PauseReason: PausedByRebuild, Secret: Secrets(c.Key).Seal(newSecret(), e.ID),
		CreatedAt: e.CreatedAt, CreatedBy: e.CreatedBy, EditedBy: e.CreatedBy, CreatedSerial: c.Serial,
	}
	return e.Save(c, "endpoint.created", e.Detail())
}
