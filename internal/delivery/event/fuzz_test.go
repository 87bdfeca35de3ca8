package event

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"reflect"
	"regexp"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/wire"
)

var rfc3339 = regexp.MustCompile(`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$`)

// asReceived is an event as a receiver with structs reads it, which takes names in any case.
type asReceived struct {
	ID, Type, OccurredAt, TenantID, HubID, WebhookID string

	Document struct {
		SnapshotBytes     []byte
		SnapshotSignature wire.Signature
	}
}

func FuzzDeliveredEventIsWhatWasPublishedAndRouted(f *testing.F) {
	for _, seed := range []string{
		`{"type":"a"}`,
		`{"type":"webhook.test","document":null,"id":null,"tenantId":null}`,
		`{"id":"\u00e9","type":"a.b","occurredAt":"2026-06-15T10:00:00.5+02:00","tenantId":"t","hubId":"h","webhookId":7}`,
		`{"type":"a", "data":{"n":[1.0, 1E400, -0, 12345678901234567890],"a":"<\/\u2028>","a":{}}}` + "\r\n",
		`{"type":"a","document":{"title":"x","snapshotBytes":"+\/8=\n","snapshotSignature":{"keyId":"forged"}}}`,
		`{"type":"a","document":{"snapshotBytes":null,"ſnapshotBytes":"e30="}}`,
		`{"type":"a","tenantId":"t","tenant\u0049d":"u"}`,
		`{"type":"a","webhooKId":"x"}`,
		`{"type":"a","occurredAt":"2026-06-15T1:00:00Z"}`,
		`{"type":"a","occurredAt":"2026-06-15T10:00:00,5Z"}`,
		`{"type":"a","occurredAt":"2026-06-15T10:00:00+24:60"}`,
	} {
		f.Add([]byte(seed))
	}
	limits := Limits{Depth: 8, Snapshot: 64}
	f.Fuzz(func(t *testing.T, published []byte) {
		scratch := bytes.Clone(published)
		ev, err := Parse(scratch, limits)
		if err != nil {
			if acl.CodeOf(err) == "" {
				t.Errorf("%v is no refusal", err)
			}
			return
		}
		clear(scratch)
		stored := ev.Stored("void", "ref", time.Unix(1781517600, 0).UTC())
		want := asReceived{
			ID: stored.ID, Type: ev.Type, OccurredAt: cmp.Or(ev.occurredAt, "2026-06-15T10:00:00.000Z"),
			TenantID: ev.TenantID, HubID: ev.HubID, WebhookID: "endpoint",
		}
		if ev.HasSnapshot() {
			want.Document.SnapshotBytes, want.Document.SnapshotSignature = ev.snapshot.Bytes(), wire.Signature{Alg: "ed25519", KeyID: "key", Sig: "sig"}
		}
		if tenantID, hubID, err := stored.Route(); err != nil || tenantID != ev.TenantID || hubID != ev.HubID {
			t.Errorf("it is stored for %q and %q (%v)", tenantID, hubID, err)
		}
		for _, nullDocument := range []bool{true, false} {
			body := stored.Body(want.WebhookID, Variant{NullDocument: nullDocument, Signature: want.Document.SnapshotSignature})
			var got asReceived
			if err := json.Unmarshal(body, &got); err != nil || !utf8.Valid(body) || !reflect.DeepEqual(got, want) {
				t.Fatalf("%s is read as %+v (%v), want %+v", body, got, err, want)
			}
			if !rfc3339.MatchString(got.OccurredAt) {
				t.Errorf("%q is delivered as a time", got.OccurredAt)
			}
			if sent, delivered := producersPart(t, published, want), producersPart(t, body, want); !reflect.DeepEqual(sent, delivered) {
				t.Errorf("%v was delivered as %v", sent, delivered)
			}
		}

		var spaced bytes.Buffer
		_ = json.Indent(&spaced, published, "", "\t")
		if again, err := Parse(spaced.Bytes(), limits); err != nil || !bytes.Equal(again.digest(), stored.Digest) {
			t.Errorf("with other white space it is another event (%v)", err)
		}
	})
}

// producersPart returns an event's values, without those that the service sets and with those that it fills in.
func producersPart(t *testing.T, text []byte, filled asReceived) (event map[string]any) {
	dec := json.NewDecoder(bytes.NewReader(text))
	dec.UseNumber()
	if err := dec.Decode(&event); err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	delete(event, "webhookId")
	if _, isList := event["tenantId"].([]any); isList {
		delete(event, "tenantId")
	}
	for name, absent := range map[string]any{"id": filled.ID, "occurredAt": filled.OccurredAt, "document": nil} {
		if event[name] == nil {
			event[name] = absent
		}
	}
	if document, ok := event["document"].(map[string]any); ok {
		delete(document, "snapshotSignature")
		encoded, _ := document["snapshotBytes"].(string)
		snapshot, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		document["snapshotBytes"] = string(snapshot)
	}
	return event
}
