package endpoint

import (
	"errors"
	"iter"
	"sync"

	"github.com/voidkeys/voidkeys/internal/store"
)

var errRolledBack = errors.New("was rolled back")

// Directory is the endpoints of a store and the pauses of its tenants, in memory.
type Directory struct {
	store  *store.Store
	cache  *store.Cache[Endpoint]
	pauses *store.Cache[TenantPause]

	mu      sync.Mutex
	version int64 // of the cache, when routes was built
	routes  map[route][]*Endpoint
}

type route struct{ project, tenant, hub string }

// NewDirectory adds the endpoints to what a store keeps in memory. deleted hears of each deletion.
func NewDirectory(s *store.Store, deleted func()) *Directory {
	return &Directory{store: s, pauses: store.NewCache(s, tenantPauseSource), cache: store.NewCache(s, store.Source[Endpoint]{
		Kind: "endpoint", IDColumn: "id", ID: func(e *Endpoint) string { return e.ID }, Select: Table.Select, Patrol: 100,
		Follows: func(known, stored *Endpoint) error {
			if stored.changed < known.changed {
				return errRolledBack
			}
			return nil
		},
		Loaded: func(e *Endpoint) {
			if e.Status == Deleted {
				deleted()
			}
		},
	})}
}

// Empty reports whether the store has never had an endpoint.
func (d *Directory) Empty() bool { return d.cache.Version() == 0 }

// Get returns the last good version of an endpoint, or nil. It is open if deliveries may go out to
// it, which they may not while it or its tenant is paused, the store is suspended, or its row is bad:
// the damage may be hiding a pause.
func (d *Directory) Get(id string) (e *Endpoint, open bool) {
	entry := d.cache.Get(id)
	if entry == nil {
		return nil, false
	}
	e = entry.Value
	return e, entry.Fault == nil && e.Status == Active && !d.store.Suspension().Covers(e.CreatedSerial) && !d.HasPausedTenant(e)
}

// HasPausedTenant reports whether an endpoint belongs to a tenant that is paused.
func (d *Directory) HasPausedTenant(e *Endpoint) bool {
	return e.Tenant() != "" && d.PauseOf(e.Project, e.TenantID).Reason != ""
}

// All yields the last good version of every endpoint, deleted ones too.
func (d *Directory) All() iter.Seq[*Endpoint] {
	return func(yield func(*Endpoint) bool) {
		for entry := range d.cache.All() {
			if !yield(entry.Value) {
				return
			}
		}
	}
}

// LoadForChange is Load, but refuses a row that is older than the one this process has seen.
func (d *Directory) LoadForChange(c *store.Change, project, id string) (Endpoint, error) {
	e, err := Load(c.Tx, c.Caller, project, id)
	if err != nil {
		return e, err
	}
	return e, d.cache.Vet(&e)
}
