package instance_test

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
	"github.com/voidkeys/voidkeys/internal/store/seal"
	"github.com/voidkeys/voidkeys/internal/testenv/kmstest"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
	"github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// moving gives a test a store under a key file, and the same store opened with a KMS key listed
// first. These tests set the environment, so they cannot be parallel.
func moving(t *testing.T, test func(t *testing.T, s *storetest.Fixture, mover *instance.Instance, arn string)) {
	kms := kmstest.Start(t)
	kms.Setenv()
	for _, name := range []string{"sqlite", "postgres"} {
		t.Run(name, func(t *testing.T) {
			c := instance.Config{DataDir: t.TempDir()}
			if name == "postgres" {
				c.DatabaseURL = pgtest.URL(t)
			}
			s, arn := storetest.New(t, c), kms.CreateKey()
			storetest.Must(s.Projects.Create(t.Context(), acl.Operator, project.Spec{Name: "news"}))
			c = s.Config
			c.KMSKeys = []string{arn, keyFileOf(s)}
			test(t, s, opened(t, c), arn)
		})
	}
}

// atCall runs fn after the instance's nth KMS call from now.
func atCall(in *instance.Instance, n int64, fn func()) {
	var calls atomic.Int64
	in.Wrappers.Observe = func(string, error, time.Duration) {
		if calls.Add(1) == n {
			fn()
		}
	}
}

func rowsOf(t *testing.T, s *storetest.Fixture) []string {
	lines := slices.Collect(strings.Lines(backupOf(t, s.Instance)))
	return lines[1 : len(lines)-1]
}

func TestRewrapTakesAlongAKeyMadeMeanwhile(t *testing.T) {
	moving(t, func(t *testing.T, s *storetest.Fixture, mover *instance.Instance, arn string) {
		ctx := t.Context()
		atCall(mover, 1, func() { storetest.Must(s.Projects.Rotate(ctx, acl.Operator, "void", project.WithNotice)) })
		if result := storetest.Must(mover.Projects.Rewrap(ctx, acl.Operator)); !result.Moved || result.Keys != 3 {
			t.Fatalf("got %+v", result)
		}
		c := s.Config
		c.KMSKeys = []string{arn}
		in := opened(t, c)
		wrapper := storetest.Must(in.Wrappers.First(ctx))
		for _, name := range []string{"void", "news"} {
			for _, key := range storetest.Must(in.Projects.Get(ctx, acl.Operator, name)).Ring.Keys {
				storetest.Must(project.Unwrap(ctx, wrapper, name, key))
			}
		}
		before := rowsOf(t, s)
		if storetest.Must(mover.Projects.Rewrap(ctx, acl.Operator)).Moved || !slices.Equal(rowsOf(t, s), before) {
			t.Fatal("a second rewrap changed the store")
		}
	})
}

func TestInterruptedRewrapChangesNothing(t *testing.T) {
	moving(t, func(t *testing.T, s *storetest.Fixture, mover *instance.Instance, _ string) {
		unchanged := func(before []string, err error) {
			t.Helper()
			if err == nil || !slices.Equal(rowsOf(t, s), before) {
				t.Fatalf("rewrap gave %v, and left %s", err, rowsOf(t, s))
			}
		}
		before := rowsOf(t, s)
		for call := range int64(6) { // an Encrypt and a Decrypt for each of three secrets
			ctx, cancel := context.WithCancel(t.Context())
			atCall(mover, call+1, cancel)
			_, err := mover.Projects.Rewrap(ctx, acl.Operator)
			unchanged(before, err)
		}

		// The transaction's last statement, its audit record, fails after all else is written.
		s.SQL(`CREATE UNIQUE INDEX one_each ON audit (project) WHERE action IN ('store.created', 'store.rewrapped')`)
		_, err := mover.Projects.Rewrap(t.Context(), acl.Operator)
		unchanged(before, err)

		s.SQL(`DROP INDEX one_each`, `UPDATE keys SET reason = 'x' WHERE project = 'news'`)
		before = rowsOf(t, s)
		_, err = mover.Projects.Rewrap(t.Context(), acl.Operator)
		storetest.Refused(t, err, acl.IntegrityFailure, "news")
		unchanged(before, err)
	})
}

func TestRewrapReachesTheMirror(t *testing.T) {
	moving(t, func(t *testing.T, s *storetest.Fixture, mover *instance.Instance, arn string) {
		ctx := t.Context()
		place := storetest.Must(mirror.Open(ctx, t.TempDir()))
		check(t, s.UpdateMirror(ctx, place))
		putBack := s.Keep("store")
		storetest.Must(mover.Projects.Rewrap(ctx, acl.Operator))
		for _, then := range []func(){func() {}, putBack} {
			then()
			check(t, mover.UpdateMirror(ctx, place))
			header := storetest.Must(place.StoreHeader(ctx))
			if header.WrappedBy != arn {
				t.Fatalf("the mirror's store key is wrapped by %s, want %s", header.WrappedBy, arn)
			}
			check(t, storetest.Must(place.Saved(ctx, storetest.Must(seal.Unwrap(ctx, mover.Wrappers, header)))).Missing)
		}
	})
}
