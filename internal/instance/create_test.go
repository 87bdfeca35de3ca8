package instance_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

func TestRacingInitsCreateOnce(t *testing.T) {
	Databases(t, func(t *testing.T, c instance.Config) {
		// With the key file named, nothing but the database orders the racers on PostgreSQL.
		c.KMSKeys = []string{"file:" + filepath.Join(t.TempDir(), "wrap.key")}
		var created atomic.Int64
		var racers errgroup.Group
		for range 6 {
			racers.Go(func() error {
				result, err := instance.Init(t.Context(), c, instance.InitOptions{})
				if result.Created {
					created.Add(1)
				}
				return err
			})
		}
		if err := racers.Wait(); err != nil || created.Load() != 1 {
			t.Fatalf("%d created a store: %v", created.Load(), err)
		}
	})
}

func TestRefusedInitLeavesNothingBehind(t *testing.T) {
	Databases(t, func(t *testing.T, c instance.Config) {
		_, err := instance.Init(t.Context(), c, instance.InitOptions{AdminToken: secret.Text("short")})
		Refused(t, err, acl.InvalidRequest, "VOIDKEYS_ADMIN_TOKEN")
		if _, err := instance.Open(t.Context(), c); !errors.Is(err, db.ErrEmpty) {
			t.Error(err)
		}
		if _, err := os.Stat(c.DataDir); err == nil {
			t.Error("the data folder was made")
		}
	})
}

func TestInitDoesNotBuryAStoreThatLostItsHeader(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		s.SQL(`DELETE FROM store`)
		if _, err := instance.Init(t.Context(), s.Config, instance.InitOptions{}); err == nil || !strings.Contains(err.Error(), "restore a backup") {
			t.Fatal(err)
		}
	})
}

func TestReplicaRotatesWhenDue(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		view := s.Run(instance.DefaultRunOptions()).View
		s.Advance(340 * 24 * time.Hour)
		bintest.Eventually(t, "a successor", func() bool {
			_, ok := Must(view.Project(t.Context(), "void")).Ring.Pending(s.Now())
			return ok
		})
	})
}
