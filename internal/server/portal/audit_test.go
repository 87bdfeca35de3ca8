package portal

import (
	"testing"

	"github.com/voidkeys/voidkeys/internal/store"
)

func TestAuditSaysWhatAKeyKeptInFormat2(t *testing.T) {
	t.Parallel()
	for want, detail := range map[string]store.Detail{
		"nothing": {},
		"its signatures until 2027-01-01T00:00:00Z": {"until": "2027-01-01T00:00:00Z", "size": "3"},
	} {
		if got := detailOf(store.Record{Action: "key.kept", Detail: detail})["keeps"]; got != want {
			t.Errorf("%v keeps %q, want %q", detail, got, want)
		}
	}
}
