package api_test

import (
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/server/api"
)

type limitedToken struct {
	ID        string `json:"id"`
	Token     string `json:"token"`
	RateLimit int    `json:"rateLimit"`
}

func TestTokenPastItsRateIsRefusedButMayStillRevoke(t *testing.T) {
	t.Parallel()
	s := openStore(t, instance.Config{}).serve(t, api.DefaultLimits())
	create := func(maker, members string) reply {
		return s.do(t, post("/api/tokens", maker, typeJSON, `{"name":"n","scopes":["admin"]`+members+`}`))
	}
	create(s.admin, `,"rateLimit":0`).refuses(400, "invalid_request", "from 1 to")
	create(s.admin, `,"rateLimit":1.5`).refuses(400, "invalid_json", "rateLimit")
	limited := decode[limitedToken](t, create(s.admin, `,"rateLimit":2`).is(201).body)

	create(limited.Token, `,"rateLimit":3`).refuses(400, "invalid_request", "at most 2")
	child := decode[limitedToken](t, create(limited.Token, ``).is(201).body)
	equal(t, "the limit of a token that it made", child.RateLimit, 2)

	sign := post("/api/sign", limited.Token, typeBytes, "x")
	exhaust := func() {
		for range 100 {
			if got := s.do(t, sign); got.status != 200 {
				got.refuses(429, "rate_limited", "2 requests a second").has("Retry-After", "1")
				return
			}
		}
		t.Fatal("the token is not limited")
	}
	exhaust()
	s.do(t, post("/api/sign", child.Token, typeBytes, "x")).is(200)
	for range 10 {
		s.do(t, request{method: "DELETE", path: "/api/tokens/" + child.ID, token: limited.Token}).is(200)
	}
	exhaust()
	s.do(t, post("/api/projects/void/keys/"+s.activeKey(t)+"/revoke", limited.Token, typeJSON, `{"reason":"drill"}`)).is(200)
	s.advance(time.Second)
	s.do(t, sign).is(200)
}
