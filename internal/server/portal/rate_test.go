package portal_test

import (
	"regexp"
	"testing"

	"github.com/voidkeys/voidkeys/internal/acl"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func TestSessionKeepsItsTokensRateButMayStillRevoke(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		s.Freeze()
		r := start(t, s)
		admin := r.as("void", acl.Admin)
		admin.post(void+"/tokens/new", "name", "n", "scopes", "admin", "rateLimit", "fast").leadsTo("Rate limit must be")
		page := admin.post(void+"/tokens/new", "name", "n", "scopes", "admin", "rateLimit", "1").leadsTo().Body.Bytes()
		limited := r.signIn(regexp.MustCompile(`vk_\w+`).Find(page))
		limited.get(void+"/tokens").want(200, "1 request a second")
		limited.get(void + "/audit").want(200)
		limited.get(void+"/audit").want(429, "rate limit")
		limited.get("/portal/").want(303)
		for _, way := range []string{"/portal/projects", void + "/keys", void + "/tokens"} {
			limited.get(way).want(200)
		}
		limited.get(void + "/keys/" + Must(s.Projects.Get(t.Context(), acl.Operator, "void")).Ring.Keys[0].ID + "/revoke").want(200)
	})
}

func TestPagesAndFormsDrawOnTheirTokensShareOfMemory(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		caller, presented := r.Token(acl.Operator, "void", acl.Admin)
		admin := r.signIn(presented)
		for range 15 { // of the 16 that fit
			Must(r.draw(t.Context(), caller.ID))
		}
		admin.get(void + "/audit").want(200)
		Must(r.draw(t.Context(), caller.ID))
		admin.post(void+"/tokens/new", "name", "n", "scopes", "sign").follow().want(503, "memory")
		r.as("void", acl.Admin).get(void + "/audit").want(200)
		admin.get(void + "/tokens").want(200)
		admin.post(void + "/tokens/" + caller.ID + "/revoke").leadsTo("The token is revoked. Your session ended with it.")
	})
}
