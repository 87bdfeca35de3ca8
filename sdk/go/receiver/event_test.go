package receiver_test

import (
	"reflect"
	"testing"

	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

func TestTypedEventHasOnlyMembersOfTheRightNameAndType(t *testing.T) {
	ids := map[string]any{"keyId": "k", "endpointId": "e"}
	const data = `"data":{"keyId":"k","endpointId":"e"}`
	for body, want := range map[string]receiver.Event{
		`{"id":"1","type":"a","occurredAt":"2026-06-15T10:00:00.000Z","tenantId":"t","hubId":"h","webhookId":"w","document":{"id":"d"},` + data + `}`: {
			ID: "1", Type: "a", OccurredAt: start.UTC(), TenantID: "t", HubID: "h", WebhookID: "w", Document: map[string]any{"id": "d"}, Data: ids,
		},
		`{"type":"voidkeys.key.revoked",` + data + `}`:           {Type: receiver.TypeKeyRevoked, Data: ids, KeyID: "k"},
		`{"type":"voidkeys.key.published",` + data + `}`:         {Type: receiver.TypeKeyPublished, Data: ids, KeyID: "k"},
		`{"type":"voidkeys.endpoint.paused",` + data + `}`:       {Type: receiver.TypeEndpointPaused, Data: ids, EndpointID: "e"},
		`{"type":"voidkeys.key.revoked","data":"forged"}`:        {Type: receiver.TypeKeyRevoked, Data: "forged"},
		`{"type":"a","webhookSequence":9007199254740991}`:        {Type: "a", Sequence: 1<<53 - 1},
		`{"id":7,"TYPE":"a","occurredAt":"now","document":null}`: {},
	} {
		hook := must(newVerifier(t, receiver.Config{Secrets: []string{secret}}).VerifyWebhook(t.Context(), void(start, body), []byte(body)))
		if got := hook.Typed(); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", body, got, want)
		}
	}
}
