package client

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
)

// Published says that the server has stored an event.
type Published struct {
	ID string `json:"id"`
	// Deliveries is how many deliveries the last attempt made.
	Deliveries int `json:"deliveries"`
	// Duplicate is true if the event was stored already, perhaps by an attempt whose reply was lost.
	Duplicate bool `json:"duplicate,omitempty"`
	// Reason says why there are no deliveries.
	Reason string `json:"reason,omitempty"`
	// AddedTenantIDs is the tenants that this call added to an event which was stored already.
	AddedTenantIDs []string `json:"addedTenantIds,omitempty"`
	// UnmatchedTenantIDs is those of the event's list of tenants, or of the added ones, that got no delivery.
	UnmatchedTenantIDs []string `json:"unmatchedTenantIds,omitempty"`
	// SnapshotSignature is the signature of the event's snapshot, or nil if it has none.
	SnapshotSignature *Signature `json:"snapshotSignature,omitempty"`
}

// Publish has an event delivered to each endpoint that matches it. It needs the scope "publish", and "sign"
// too if the event has a snapshot. The event is a value that encodes as a JSON object, or a
// [json.RawMessage] that holds one.
//
// An event with no "id" is given a random one, so that a retry cannot publish it twice. The result has the
// ID even if the call fails: the event may have been stored, and can be sent again safely under that id.
func (c *Client) Publish(ctx context.Context, event any) (Published, error) {
	body, id, err := withID(event)
	if err != nil {
		return Published{}, err
	}
	var reply Published
	err = c.do(ctx, request{
		path: "events", contentType: typeJSON, body: body,
		wanted: "event id",
		read: func(text []byte) bool {
			if json.Unmarshal(text, &reply) != nil || reply.ID == "" {
				return false
			}
			return reply.SnapshotSignature == nil || !reply.SnapshotSignature.malformed()
		},
	})
	if err != nil {
		return Published{ID: id}, err
	}
	return reply, nil
}

// withID encodes an event, adding an id if it has none. Its other members are left for the server to judge.
func withID(event any) (body []byte, id string, err error) {
	body, err = encode(event)
	if err != nil {
		return nil, "", fmt.Errorf("the event is not JSON: %w", err)
	}
	var members map[string]json.RawMessage
	if json.Unmarshal(body, &members) != nil || len(members) == 0 {
		return nil, "", errors.New(`the event must be a JSON object with a "type"`)
	}
	given, present := members["id"]
	if present && string(given) != "null" {
		if json.Unmarshal(given, &id) != nil {
			return nil, "", errors.New(`the event's "id" must be a string`)
		}
		return body, id, nil
	}

	var random [16]byte
	if _, err := rand.Read(random[:]); err != nil {
		return nil, "", err
	}
	id = fmt.Sprintf("evt_%x", random)
	if present {
		members["id"] = fmt.Appendf(nil, "%q", id)
		body, err = encode(members)
		return body, id, err
	}
	return fmt.Appendf(nil, `{"id":%q,%s`, id, body[1:]), id, nil
}

// encode is [json.Marshal], but leaves <, > and & as they are.
func encode(v any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return text.Bytes(), err
}
