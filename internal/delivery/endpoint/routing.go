package endpoint

import (
	"slices"
	"strings"

	"github.com/voidkeys/voidkeys/internal/delivery/event"
)

func (e *Endpoint) servesHub(hubID string) bool { return e.HubID == Any || e.HubID == hubID }

// ServesTenant reports whether the endpoint may have the events of a tenant, or with "" those of none.
func (e *Endpoint) ServesTenant(tenantID string) bool {
	return e.TenantID == Any || e.TenantID == tenantID
}

// Owner returns the endpoint's tenant and hub. With Any in place of one, it belongs to none.
func (e *Endpoint) Owner() (tenantID, hubID string) {
	own := func(id string) string {
		if id == Any {
			return ""
		}
		return id
	}
	return own(e.TenantID), own(e.HubID)
}

// Tenant returns the tenant whose endpoint it is, or "" if it is the operator's.
func (e *Endpoint) Tenant() string {
	tenant, _ := e.Owner()
	return tenant
}

// Takes reports whether an event would be routed to the endpoint, were it published now.
func (e *Endpoint) Takes(eventType string, tenantIDs []string, hubID string) bool {
	return e.ServesAny(tenantIDs) && e.servesHub(hubID) && e.Wants(eventType)
}

// ServesAny reports whether the endpoint may have some events of a list of tenants.
func (e *Endpoint) ServesAny(tenantIDs []string) bool {
	return slices.Contains(selectors(tenantIDs...), e.TenantID)
}

// subscribes is Wants for an announcement, which has to be asked for by name.
func (e *Endpoint) subscribes(eventType string) bool {
	return slices.ContainsFunc(e.EventTypes, func(pattern string) bool { return pattern != Any && matches(pattern, eventType) })
}

// Wants reports whether one of the endpoint's patterns matches an event type.
func (e *Endpoint) Wants(eventType string) bool {
	return slices.ContainsFunc(e.EventTypes, func(pattern string) bool { return matches(pattern, eventType) })
}

// Gets is Wants for any type, that of an announcement too.
func (e *Endpoint) Gets(eventType string) bool {
	if event.IsAnnouncement(eventType) {
		return e.subscribes(eventType)
	}
	return e.Wants(eventType)
}

// WhyNot says why an event for the endpoint's tenant would not be routed to it, or "" if it would.
func (e *Endpoint) WhyNot(eventType, hubID string) string {
	switch {
	case !e.Gets(eventType):
		return "its eventTypes do not match the event's type"
	case !event.AboutAKey(eventType) && !e.servesHub(hubID):
		return "its hubId does not match the event's"
	}
	return ""
}

func matches(pattern, eventType string) bool {
	if prefix, wild := strings.CutSuffix(pattern, Any); wild {
		return strings.HasPrefix(eventType, prefix)
	}
	return pattern == eventType
}

// Audience returns the endpoints that get an event, and how many of its own tenants would if its type were another.
func (d *Directory) Audience(project string, ev *event.Event) (matching []*Endpoint, sameRoute int) {
	routes := d.currentRoutes()
	for _, tenant := range selectors(ev.TenantIDs()...) {
		for _, hub := range selectors(ev.HubID) {
			for _, e := range routes[route{project, tenant, hub}] {
				if tenant != Any {
					sameRoute++
				}
				if e.Wants(ev.Type) {
					matching = append(matching, e)
				}
			}
		}
	}
	return matching, sameRoute
}

// selectors returns what an endpoint may have in order to match an event's tenant or hub. An event
// that says "*" reaches no endpoint of any one tenant.
func selectors(ids ...string) []string {
	switch {
	case len(ids) == 0:
		return []string{"", Any}
	case ids[0] == Any:
		return []string{Any}
	}
	return append([]string{Any}, ids...)
}

// Subscribers is Audience for an announcement.
func (d *Directory) Subscribers(project string, ev *event.Event) (found []*Endpoint) {
	for e := range d.All() {
		concerned := event.AboutAKey(ev.Type) || e.ServesTenant(ev.TenantID) && e.servesHub(ev.HubID)
		if e.Project == project && e.Status != Deleted && concerned && e.subscribes(ev.Type) {
			found = append(found, e)
		}
	}
	return found
}

func (d *Directory) currentRoutes() map[route][]*Endpoint {
	d.mu.Lock()
	defer d.mu.Unlock()
	if version := d.cache.Version(); version != d.version {
		d.version, d.routes = version, map[route][]*Endpoint{}
		for e := range d.All() {
			if e.Status != Deleted {
				r := route{e.Project, e.TenantID, e.HubID}
				d.routes[r] = append(d.routes[r], e)
			}
		}
	}
	return d.routes
}
