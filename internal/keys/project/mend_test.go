package project_test

import (
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func TestServerRevokesPastDamagedRowsAndVouchesForNone(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *storetest.Fixture) {
		ctx, replica := t.Context(), s.Replica()
		for _, damage := range []string{`UPDATE projects SET created_by = 'x'`, `UPDATE keys SET reason = 'x'`, `DELETE FROM keys`, `DELETE FROM projects`} {
			s.Advance(2 * time.Second)
			before := storetest.Must(s.Projects.Get(ctx, acl.Operator, "void"))
			key := before.KeyList(s.Now()).Active
			s.SQL(damage)
			storetest.Must(replica.Projects.Revoke(ctx, acl.Operator, "void", project.Revocation{KeyID: key, Reason: "stolen"}))
			after := storetest.Must(s.Projects.Get(ctx, acl.Operator, "void"))
			storetest.Must(0, after.Ring.Follows(before.Ring))
			for _, k := range after.KeyList(s.Now()).Revoked {
				if k.Reason != "stolen" {
					t.Errorf("after %s, key %s has the reason %q", damage, k.ID, k.Reason)
				}
			}
			if revoked, _ := after.Ring.Find(key); revoked.RevokedAt.IsZero() || after.CreatedBy != before.CreatedBy {
				t.Errorf("after %s, the key is %+v in a project made by %s", damage, revoked, after.CreatedBy)
			}
		}
	})
}

func TestServerThatMissedAChangeDoesNotWriteItsOlderRingBack(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *storetest.Fixture) {
		ctx, stale := t.Context(), s.Open()
		stop := storetest.Must(stale.Store.Follow(ctx))
		stop()
		request := project.Revocation{KeyID: storetest.Must(s.Projects.Get(ctx, acl.Operator, "void")).Ring.Keys[0].ID, Reason: "stolen"}
		storetest.Must(s.Projects.Revoke(ctx, acl.Operator, "void", request))
		s.SQL(`UPDATE projects SET created_by = 'x'`)
		storetest.Must(stale.Projects.Revoke(ctx, acl.Operator, "void", project.Revocation{KeyID: request.KeyID, Reason: "again"}))
		if keys := ring(t, s, "void").Keys; len(keys) != 2 || keys[0].Reason != "stolen" {
			t.Errorf("%+v", keys)
		}
	})
}
