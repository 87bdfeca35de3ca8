package ops_test

import (
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/ops"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
)

func TestUseOfARevokedTokenIsNotedByAReplicaThatLetItIn(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, replica := t.Context(), s.Replica()
		ev := Must(event.Parse([]byte(`{"type":"a.b"}`), event.Limits{Depth: 8}))
		snapshot := ops.Snapshot{Snapshot: wire.SnapshotOf([]byte("a"))}
		uses := map[string]func(*ops.Call) (any, error){
			"signing":    func(c *ops.Call) (any, error) { return ops.SignSnapshot.Run(ctx, c, snapshot) },
			"publishing": func(c *ops.Call) (any, error) { return ops.PublishEvent.Run(ctx, c, ev) },
			"a change":   func(c *ops.Call) (any, error) { return ops.RotateKeys.Run(ctx, c, ops.Rotation{}) },
		}
		for name, use := range uses {
			_, presented := s.Token(acl.Operator, "void", acl.Admin, acl.Sign, acl.Publish)
			caller := Must(replica.View.Authenticate(ctx, presented))
			Must(s.Tokens.Revoke(ctx, acl.Operator, caller.ID, false))

			before, _ := replica.View.EndedUses()
			_, err := use(&ops.Call{Backend: &replica, Caller: caller, Project: "void"})
			Refused(t, err, acl.InvalidToken, "revoked")
			if after, _ := replica.View.EndedUses(); after != before+1 {
				t.Errorf("%s was counted %d times", name, after-before)
			}
		}
		if lines := strings.Count(s.Log(), "a revoked token was used"); lines != len(uses) {
			t.Errorf("%d lines in the log, want %d", lines, len(uses))
		}
	})
}
