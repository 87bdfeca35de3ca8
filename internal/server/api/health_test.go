package api_test

import (
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/server/api"
)

func TestServerWithAStaleListIsReadyForABalancerUntilItDrains(t *testing.T) {
	t.Parallel()
	s := openStore(t, instance.Config{}).serve(t, api.DefaultLimits())
	s.do(t, get("/readyz?stale=yes", "")).refuses(400, "invalid_request", "stale=ok")
	check(t, s.Store.DB().Close())
	s.advance(2000 * 24 * time.Hour)
	s.do(t, get("/readyz", "")).refuses(503, "store_unavailable", "--max-stale")
	s.do(t, get("/readyz?stale=ok", "")).is(200)
	s.do(t, get("/api/keys", "")).is(200)
	s.api.Drain()
	s.do(t, get("/readyz?stale=ok", "")).refuses(503, "not_ready", "shutting down")
}
