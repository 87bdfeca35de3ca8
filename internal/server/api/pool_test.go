package api_test

import (
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/server/api"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
)

func TestSmallBodiesOfOneTokenHoldUpNeitherAnotherNorARevocation(t *testing.T) {
	t.Parallel()
	s := openStore(t, instance.Config{}).serve(t, api.DefaultLimits())
	small := func(token string) request { return post("/api/sign", token, typeBytes, strings.Repeat("x", 64*kib)) }
	var held []upload
	for range 8 * mib / (64 * kib) {
		held = append(held, s.begin(t, small(s.admin), 64*kib))
	}
	bintest.Eventually(t, "the token's half to be taken", func() bool { return s.do(t, small(s.admin)).status == 503 })
	equal(t, "requests counted as busy", s.api.Busy(), 1)

	_, other := s.newToken(t, "void", acl.Sign)
	s.do(t, small(other)).is(200)
	s.do(t, post("/api/sign", s.admin, typeBytes, "tiny")).is(200)
	padded := `{"reason":"drill"}` + strings.Repeat(" ", 32*kib)
	s.do(t, post("/api/projects/void/keys/"+s.activeKey(t)+"/revoke", s.admin, typeJSON, padded)).is(200)

	for _, u := range held {
		check(t, u.Close())
	}
	s.do(t, small(s.admin)).is(200)
}

func TestLedgerEntriesAndDeliveryBodiesDrawOnTheMemoryForReplies(t *testing.T) {
	t.Parallel()
	s := start(t)
	id, token := s.newToken(t, acl.AllProjects, acl.Admin, acl.Read, acl.Endpoints)
	for range 16 { // the token's half
		_, err := s.api.DrawForPage(t.Context(), id)
		check(t, err)
	}
	for _, path := range []string{"/api/ledger/tile/entries/000.p/1", deliveriesPath + "/" + newDelivery(t, s.store) + "/body"} {
		s.do(t, get(path, token)).refuses(503, acl.Busy, "memory")
	}
}
