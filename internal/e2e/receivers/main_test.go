package receivers

import (
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/testenv/receivertest"
)

// accepted is the code of a request that passes.
const accepted = ""

// statuses holds every error code, with the HTTP status that goes with it.
var statuses = map[string]int{
	"body_not_raw": 500, "invalid_secret": 500, "invalid_key": 500, "invalid_option": 500,
	"body_too_large": 413,
	"missing_header": 401, "repeated_header": 401,
	"invalid_timestamp": 401, "stale_timestamp": 401, "future_timestamp": 401,
	"malformed_signature": 401, "bad_signature": 401,
	"unknown_key": 401, "revoked_key": 401, "key_outside_window": 401, "keys_unavailable": 503,
	"invalid_json": 400, "wrong_endpoint": 401,
	"incomplete_snapshot": 400, "malformed_snapshot": 400, "unsupported_algorithm": 400, "bad_snapshot_signature": 400,
	"replay": 409, "replay_store_failed": 503,
}

func inEachLanguage(t *testing.T, test func(*testing.T, receivertest.Language)) {
	t.Parallel()
	for _, language := range receivertest.Languages {
		t.Run(language.Name, func(t *testing.T) {
			t.Parallel()
			test(t, language)
		})
	}
}

func withEachLibrary(t *testing.T, test func(*testing.T, *receivertest.Library)) {
	inEachLanguage(t, func(t *testing.T, language receivertest.Language) {
		test(t, receivertest.StartLibrary(t, language))
	})
}

func expect(t *testing.T, what string, got receivertest.Outcome, code string) {
	t.Helper()
	if got.Code != code || got.Status != statuses[code] {
		t.Errorf("%s: got %q (%d, %.600q), want %q (%d)", what, got.Code, got.Status, got.Message, code, statuses[code])
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func encode(v any) []byte { return must(json.Marshal(v, json.Deterministic(true))) }
