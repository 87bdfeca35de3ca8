package store_test

import (
	"fmt"
	"testing"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func TestNoNumberPlantedInTheDatabaseBlocksARevocation(t *testing.T) {
	record := func(seq string) string {
		const rest = `at, project, actor, actor_name, action, subject, detail, previous, mac`
		return fmt.Sprintf(`INSERT INTO audit (seq, %[2]s) SELECT %[1]s, %[2]s FROM audit WHERE seq = 1`, seq, rest)
	}
	Each(t, func(t *testing.T, s *Fixture) {
		planted := []string{
			record("9223372036854775807"), record("9223372036854775806"), record("9007199254740991"), record("9007199254740989"),
			`UPDATE changes SET serial = 9223372036854775807`, `UPDATE changes SET serial = -5`, `DELETE FROM changes`,
		}
		if s.Config.DatabaseURL == "" {
			planted = append(planted, record("'text'"), record("9007199254740.5"), `UPDATE changes SET serial = 'text'`)
		}
		ctx, replica := t.Context(), s.Replica()
		for _, statement := range planted {
			caller, presented := s.Token(acl.Operator, "void", acl.Sign)
			Must(replica.View.Authenticate(ctx, presented))
			s.SQL(statement)
			if _, err := s.Tokens.Revoke(ctx, acl.Operator, caller.ID, false); err != nil {
				t.Fatalf("after %s: %v", statement, err)
			}
			bintest.Eventually(t, "the replica to see the revocation after "+statement, func() bool {
				Must(0, replica.Store.Sync(ctx))
				_, err := replica.View.Authenticate(ctx, presented)
				return acl.CodeOf(err) == acl.InvalidToken
			})
		}
		key := Must(s.Projects.Get(ctx, acl.Operator, "void")).Ring.Keys[0]
		Must(s.Projects.Revoke(ctx, acl.Operator, "void", project.Revocation{KeyID: key.ID, Reason: "stolen"}))
		_, err := s.Store.VerifyAudit(ctx, acl.Operator)
		Refused(t, err, acl.IntegrityFailure, "audit record")
	})
}
