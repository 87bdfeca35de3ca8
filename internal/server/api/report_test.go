package api_test

import (
	"testing"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
)

func TestReportSaysWhatAChangeDid(t *testing.T) {
	t.Parallel()
	s := start(t)
	first := s.activeKey(t)
	rotated := decode[project.Report](t, s.do(t, post("/api/projects/void/keys/rotate", s.admin, typeJSON, `{"report":true}`)).is(200).body)
	equal(t, "changes", len(rotated.Changes), 2)
	equal(t, "the first key", rotated.States[first], keyring.Active)

	revoked := decode[project.Report](t, s.do(t, post("/api/projects/void/keys/"+first+"/revoke", s.admin, typeJSON,
		`{"reason":"drill","keepUntil":"2020-01-01T00:00:00Z","report":true}`)).is(200).body)
	equal(t, "the first key", revoked.States[first], keyring.Revoked)
	equal(t, "revoked keys", len(revoked.KeyList.Revoked), 2)
}

func TestNamingAProjectNeverWidensATokensReach(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.newProject(t, "other")
	id, _ := s.newToken(t, "void", acl.Sign)
	_, other := s.newToken(t, "other", acl.Admin)
	for _, name := range []string{"void", "*"} {
		s.do(t, request{method: "DELETE", path: "/api/tokens/" + id + "?project=" + name, token: other}).refuses(403, acl.WrongProject, `"other"`)
	}
}
