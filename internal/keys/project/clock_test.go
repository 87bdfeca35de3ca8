package project_test

import (
	"context"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
)

const fast = 9 * time.Hour

var longerKeys = keyring.PolicyChange{KeyLifetime: new(keyring.Duration(400 * day))}

func TestFastHostChangesNoProjectAndRevokesByTheClockOfPostgreSQL(t *testing.T) {
	t.Parallel()
	ctx, s := t.Context(), New(t, instance.Config{DataDir: t.TempDir(), DatabaseURL: pgtest.URL(t)})
	s.Config.SimulatedClock = false
	host, stolen := s.Open().Projects, ring(t, s, "void").Keys[0].ID
	s.Advance(fast)

	_, err := host.Update(ctx, acl.Operator, "void", longerKeys)
	Refused(t, err, acl.StoreUnavailable, "clock", "ahead")
	_, err = host.Create(ctx, acl.Operator, project.Spec{Name: "news"})
	Refused(t, err, acl.StoreUnavailable, "clock", "ahead")

	after := Must(host.Revoke(ctx, acl.Operator, "void", project.Revocation{KeyID: stolen, Reason: "stolen"})).Project.Ring
	now := time.Now().Add(time.Second)
	if active, signs := after.Active(now); !signs || active.ID == stolen || after.Keys[0].RevokedAt.After(now) {
		t.Errorf("by the real clock, the ring is %+v", after.Keys)
	}
}

// A simulated clock is compared with none, which is how things always stand on SQLite.
func TestThereIsAWayBackToSigningAfterAFastClock(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, replica := t.Context(), s.Replica()
		sign := func() (wire.Signature, error) {
			Must(0, replica.Store.Sync(ctx))
			return replica.Signer.Snapshot(ctx, acl.Operator, "void", wire.SnapshotOf([]byte("x")))
		}
		whileFast := func(change func(*project.Projects)) {
			c := s.Config
			c.Now = func() time.Time { return s.Now().Add(fast) }
			host := Must(instance.Open(ctx, c))
			defer host.Close()
			change(host.Projects)
		}

		first := Must(sign()).KeyID
		whileFast(func(host *project.Projects) { Must(host.Update(ctx, acl.Operator, "void", longerKeys)) })
		Must(s.Projects.Revoke(ctx, acl.Operator, "void", project.Revocation{KeyID: first, Reason: "stolen"}))
		second := Must(sign()).KeyID

		whileFast(func(host *project.Projects) {
			Must(host.Revoke(ctx, acl.Operator, "void", project.Revocation{KeyID: second, Reason: "stolen"}))
		})
		_, err := sign()
		Refused(t, err, acl.NoActiveKey, "rotate --now")
		Must(s.Projects.Rotate(ctx, acl.Operator, "void", project.Now))
		if third := Must(sign()).KeyID; third == first || third == second || first == second {
			t.Errorf("the keys were %s, %s and %s", first, second, third)
		}
	})
}

func TestActiveKeyOutlivesAClockThatWasYearsAhead(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, first := t.Context(), activeID(t, s)
		s.Advance(3650 * day)
		for range 7 {
			Must(s.Projects.RotateAllDue(ctx, acl.System))
			s.Advance(day)
		}
		s.Advance(-3657 * day)
		if signer := activeID(t, s); signer != first {
			t.Fatalf("%q signs in place of %s", signer, first)
		}
		Must(s.Projects.Rotate(ctx, acl.Operator, "void", project.Now))
		if after := ring(t, s, "void"); activeID(t, s) != after.Keys[1].ID || after.Ahead(s.Now()) {
			t.Errorf("the ring is not back on schedule: %+v", after)
		}
	})
}

func TestSlowHostThatRevokesARetiredKeyLeavesTheLiveOneAlone(t *testing.T) {
	t.Parallel()
	ctx, s := t.Context(), New(t, instance.Config{DataDir: t.TempDir(), DatabaseURL: pgtest.URL(t)})
	s.Advance(-2 * time.Hour)
	retired := Must(s.Projects.Create(ctx, acl.Operator, project.Spec{Name: "news"})).Ring.Keys[0].ID
	s.Advance(2*time.Hour - time.Minute/2)
	live := Must(s.Projects.Rotate(ctx, acl.Operator, "news", project.Now)).Project.Ring.Keys[1].ID

	s.Config.SimulatedClock = false
	host := s.Open().Projects
	s.Advance(-time.Hour) // by this clock, the retired key still signs
	after := Must(host.Revoke(ctx, acl.Operator, "news", project.Revocation{KeyID: retired, Reason: "stolen"})).Project.Ring
	if active, _ := after.Active(time.Now()); active.ID != live || len(after.Keys) != 2 {
		t.Errorf("by the real clock, the ring is %+v", after.Keys)
	}
}

func TestRevocationGoesThroughWhenItsCallerHasHungUp(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		leaked, _ := s.Token(acl.Operator, "void", acl.Sign)
		gone, hangUp := context.WithCancel(t.Context())
		hangUp()
		key := Must(s.Projects.Revoke(gone, acl.Operator, "void", project.Revocation{KeyID: ring(t, s, "void").Keys[0].ID, Reason: "stolen"})).Project.Ring.Keys[0]
		token := Must(s.Tokens.Revoke(gone, acl.Operator, leaked.ID, false)).Token
		if key.RevokedAt.IsZero() || token.RevokedAt.IsZero() {
			t.Errorf("%+v, %+v", key, token)
		}
	})
}
