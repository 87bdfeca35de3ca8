package event

import (
	"strings"
	"time"
)

// The types of the events that voidkeys makes itself.
const (
	TestType       = "webhook.test"
	KeyPublished   = "voidkeys.key.published"
	KeyRevoked     = "voidkeys.key.revoked"
	EndpointPaused = "voidkeys.endpoint.paused"
)

// AboutAKey reports whether a type is that of an announcement which concerns every tenant and hub.
func AboutAKey(eventType string) bool { return strings.HasPrefix(eventType, "voidkeys.key.") }

// IsAnnouncement reports whether voidkeys announces things with a type.
func IsAnnouncement(eventType string) bool {
	return eventType == KeyPublished || eventType == KeyRevoked || eventType == EndpointPaused
}

// Test returns the event that tests an endpoint. The ids may be empty.
func Test(tenantID, hubID string) *Event { return own(TestType, tenantID, hubID) }

// Announcement is something that happened to a key or an endpoint.
type Announcement struct {
	ID, Type        string
	At              time.Time
	Subject         string // the id of the key or the endpoint
	TenantID, HubID string
}

// Event returns the announcement as an event.
func (a Announcement) Event() *Event {
	member := `,"data":{"endpointId":`
	if AboutAKey(a.Type) {
		member = `,"data":{"keyId":`
	}
	ev := own(a.Type, a.TenantID, a.HubID)
	ev.id, ev.occurredAt = a.ID, a.At.UTC().Format(timeLayout)
	ev.members = append(appendString(ev.members, member, a.Subject), '}')
	return ev
}

func own(eventType, tenantID, hubID string) *Event {
	ev := &Event{Type: eventType, TenantID: tenantID, HubID: hubID}
	if tenantID != "" {
		ev.members = appendString(ev.members, `,"tenantId":`, tenantID)
	}
	if hubID != "" {
		ev.members = appendString(ev.members, `,"hubId":`, hubID)
	}
	return ev
}
