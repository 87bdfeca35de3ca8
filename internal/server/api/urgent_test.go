package api_test

import (
	"testing"

	"github.com/voidkeys/voidkeys/internal/server/api"
)

func TestOnlyRevocationsGoAheadOfOtherNewConnections(t *testing.T) {
	urgent := api.UrgentRequests()
	for start, want := range map[string]bool{
		"POST /api/projects/void/keys/k1/revoke HTTP/1.1\r\n": true,
		"POST /api/projects/void/withdrawals HTTP/1.1\r\n":    true,
		"DELETE /api/tokens/t1?cascade=true HTTP/1.1\r\n":     true,
		"GET /api/tokens/t1 HTTP/1.1\r\n":                     false,
		"POST /api/projects/void/sign HTTP/1.1\r\n":           false,
		"GET / HTTP/1.1\r\nDELETE /api/session HTTP/1.1":      false,
		"": false,
	} {
		if got := urgent.MatchString(start); got != want {
			t.Errorf("%q: urgent is %t, want %t", start, got, want)
		}
	}
}
