package receiver

import (
	"encoding/json"
	"time"
)

// The types of the events that the service makes itself. A producer can publish the same types, so
// take them as hints.
const (
	TypeTest           = "webhook.test"
	TypeKeyPublished   = "voidkeys.key.published"
	TypeKeyRevoked     = "voidkeys.key.revoked"
	TypeEndpointPaused = "voidkeys.endpoint.paused"
)

// Event holds the members of a body that voidkeys defines. One that is absent, null or of another
// type is zero.
type Event struct {
	ID         string // the same on every retry
	Type       string
	OccurredAt time.Time
	TenantID   string
	HubID      string
	WebhookID  string // the endpoint to which the event was sent

	// Sequence is set at an ordered endpoint. It is higher for an event that was published later.
	Sequence int64

	// Document is the producer's. Its verified snapshot is in [Webhook.Snapshot].
	Document map[string]any

	// Data is the producer's, and may be any JSON value.
	Data any

	// KeyID is the key that a [TypeKeyPublished] or [TypeKeyRevoked] event is about.
	KeyID string

	// EndpointID is the endpoint that a [TypeEndpointPaused] event is about.
	EndpointID string
}

// Typed returns [Webhook.Event] as a struct. Unlike encoding/json, it matches names exactly.
func (w *Webhook) Typed() Event {
	event := Event{Data: w.Event["data"]}
	event.ID, _ = w.Event["id"].(string)
	event.Type, _ = w.Event["type"].(string)
	event.OccurredAt, _ = readTime(w.Event["occurredAt"])
	event.TenantID, _ = w.Event["tenantId"].(string)
	event.HubID, _ = w.Event["hubId"].(string)
	event.WebhookID, _ = w.Event["webhookId"].(string)
	sequence, _ := w.Event["webhookSequence"].(json.Number)
	event.Sequence, _ = sequence.Int64()
	event.Document, _ = w.Event["document"].(map[string]any)

	data, _ := event.Data.(map[string]any)
	switch event.Type {
	case TypeKeyPublished, TypeKeyRevoked:
		event.KeyID, _ = data["keyId"].(string)
	case TypeEndpointPaused:
		event.EndpointID, _ = data["endpointId"].(string)
	}
	return event
}
