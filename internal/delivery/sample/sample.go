// Package sample makes signed webhooks for a receiver under development, with no store. It does no I/O.
package sample

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/sha256"
	"net/http"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

// PublicSecret is the secret for when none is given. It fits every format, and protects nothing.
const PublicSecret = "whsec_dm9pZGtleXMgdGVzdCBzZWNyZXQsIG5vdCBzYWZl"

const (
	keyID      = "send-test"
	endpointID = "ep_send-test"
)

// Sender stands in for a server that has one endpoint and one key.
type Sender struct {
	format endpoint.Format
	shared secret.Value
	key    ed25519.PrivateKey
}

// New derives the key from the secret, so that a receiver is set up once for any number of runs.
func New(format endpoint.Format, shared secret.Value) (Sender, error) {
	shared, err := endpoint.ChooseSecret(shared, format)
	if err != nil {
		return Sender{}, err
	}
	seed, err := hkdf.Key(sha256.New, shared.Reveal(), nil, "voidkeys send-test key", ed25519.SeedSize)
	if err != nil {
		return Sender{}, err
	}
	return Sender{format, shared, ed25519.NewKeyFromSeed(seed)}, nil
}

// KeyList returns the list against which the sender's signatures verify.
func (s Sender) KeyList() wire.KeyList {
	return wire.NewKeyList(keyID, []wire.Key{{
		ID: keyID, Public: s.key.Public().(ed25519.PublicKey),
		ValidFrom:  time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC),
		ValidUntil: time.Date(2100, time.January, 1, 0, 0, 0, 0, time.UTC),
	}})
}

// Request returns the headers and the body with which a server would deliver the event at now.
func (s Sender) Request(ev *event.Event, now time.Time) (header http.Header, body []byte, err error) {
	stored, deliveryID := ev.Stored("", ulid.Make().String(), now), ulid.Make().String()
	variant := event.Variant{NullDocument: s.format == endpoint.Void || ev.Type == event.TestType}
	if len(ev.Tenants) > 0 {
		variant.TenantID = ev.Tenants[0]
	}
	if ev.HasSnapshot() {
		variant.Signature = wire.SignSnapshot(keyID, s.key, wire.SnapshotOf(stored.Snapshot))
	}
	body = stored.Body(endpointID, variant)

	var signed []wire.Header
	switch s.format {
	case endpoint.Void:
		signed = wire.VoidHeaders(s.shared, now, body)
	case endpoint.Quorvyn:
		signed = wire.QuorvynHeaders(s.shared, ev.Type, deliveryID, wire.SignWebhook(keyID, s.key, now, body), body)
	case endpoint.Standard:
		signed, err = wire.StandardHeaders(s.shared, deliveryID, now, body)
	}
	return endpoint.RequestHeader(nil, signed), body, err
}
