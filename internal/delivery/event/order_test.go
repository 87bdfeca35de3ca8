package event_test

import (
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/delivery/event"
)

func TestOrderKeyIsTheOneGivenOrElseTheDocumentsID(t *testing.T) {
	for members, want := range map[string]string{
		`"orderKey":"a","document":{"id":"b"}`:           "a",
		`"document":{"id":"b"},"orderKey":"\u0061"`:      "a",
		`"orderKey":"","document":{"id":"b"}`:            "",
		`"orderKey":7,"document":{"id":"b"}`:             "b",
		`"orderKey":null,"document":{"id":7}`:            "7",
		`"document":{"snapshotBytes":"eA==","id":"b"}`:   "b",
		`"document":{"id":{}},"data":{"orderKey":"a"}`:   "",
		`"id":"a","document":null,"webhookSequence":123`: "",
	} {
		ev, err := event.Parse([]byte(`{"type":"a.b",`+members+`}`), event.Limits{Depth: 8, Snapshot: 8})
		if err != nil {
			t.Fatal(err)
		}
		stored := ev.Stored("void", "ref", time.Time{})
		if ev.OrderKey() != want || stored.OrderKey() != want {
			t.Errorf("%s has the key %q, and once stored %q", members, ev.OrderKey(), stored.OrderKey())
		}
		if body := string(stored.Body("e", event.Variant{Sequence: 5})); strings.Count(body, `"webhookSequence"`) != 1 || !strings.Contains(body, `"webhookSequence":5`) {
			t.Errorf("%s is sent as %s", members, body)
		}
	}
}
