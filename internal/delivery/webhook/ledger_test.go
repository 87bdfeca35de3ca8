package webhook_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

const withSnapshot = `{"type":"a.b","document":{"snapshotBytes":"aGk="}}`

func (r *rig) entries() int {
	return len(Must(r.Ledger.Signatures(r.t.Context(), acl.Operator, "void", ledger.Filter{}, db.Page{})).Items)
}

func TestPublishedSnapshotIsRecordedWithItsEventAndOnlyThen(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r, other := start(t, s), start(t, s)
		publish := func(on *rig, snapshot string) (queue.Receipt, error) {
			body := `{"id":"one","type":"a.b","document":{"snapshotBytes":"` + snapshot + `"}}`
			return on.Publish(t.Context(), acl.Operator, "void", Must(event.Parse([]byte(body), event.Limits{Depth: 8, Snapshot: 100})))
		}
		first := Must(publish(r, "aGk="))
		Must(r.Ledger.Receipt(t.Context(), "void", first.SnapshotSignature.Sig, ledger.Latest))

		s.Advance(time.Second)
		Must(r.replica.Projects.Rotate(t.Context(), acl.Operator, "void", project.Now))
		again := Must(publish(other, "aGk="))
		_, err := publish(other, "aG8=")
		Refused(t, err, acl.EventConflict)
		if first.Deliveries != 0 || !again.Duplicate || again.SnapshotSignature != first.SnapshotSignature || r.entries() != 1 {
			t.Errorf("first %+v, again %+v, and %d entries", first, again, r.entries())
		}

		s.SQL(`ALTER TABLE ledger_tiles RENAME TO away`)
		_, err = r.Publish(t.Context(), acl.Operator, "void", Must(event.Parse([]byte(withSnapshot), event.Limits{Depth: 8, Snapshot: 100})))
		Refused(t, err, acl.StoreUnavailable)
		r.publish(`{"type":"no.snapshot"}`)
		if n := len(Must(r.Events(t.Context(), acl.Operator, "void", queue.EventFilter{}, db.Page{})).Items); n != 2 {
			t.Errorf("%d events are stored, and 2 were accepted", n)
		}
	})
}

func TestDeliveriesCarryThePublishersSignatureUntilItsKeyIsRevoked(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, r := t.Context(), start(t, s)
		start(t, s)
		for range 10 {
			r.receiver(200, noRetries)
		}
		given := r.publish(withSnapshot).SnapshotSignature
		delivered := r.await(10, queue.Delivered)
		carried := func(attempts int) (all bool) {
			for _, d := range delivered {
				Must(r.Retry(ctx, acl.Operator, "void", d.ID, false))
			}
			return !slices.ContainsFunc(delivered, func(d queue.Delivery) bool {
				r.attempted(d.ID, attempts)
				return !bytes.Contains(Must(r.Body(ctx, acl.Operator, "void", d.ID)), []byte(given.Sig))
			})
		}
		s.Advance(time.Second)
		Must(r.replica.Projects.Rotate(ctx, acl.Operator, "void", project.Now))
		if !carried(2) || r.entries() != 1 {
			t.Errorf("after a rotation there is another signature, or %d entries", r.entries())
		}
		r.revoke(given.KeyID, project.Keep{All: true})
		if carried(3) || r.entries() != 2 {
			t.Errorf("after a revocation there is the same signature, or %d entries", r.entries())
		}
	})
}

func TestDeliveriesThatWaitForTheAppendLockLeaveConnectionsForARevocation(t *testing.T) {
	t.Parallel()
	const deliveries = 10
	s := New(t, instance.Config{DataDir: t.TempDir(), DatabaseURL: pgtest.URL(t)})
	ctx, r := t.Context(), start(t, s)
	for range deliveries {
		r.receiver(200, noRetries)
	}
	given := r.publish(withSnapshot).SnapshotSignature
	delivered := r.await(deliveries, queue.Delivered)
	r.revoke(given.KeyID, project.Keep{Until: new(s.Now())})

	stalled := Must(pgx.Connect(ctx, s.Config.DatabaseURL))
	defer stalled.Close(ctx)
	Must(stalled.Exec(ctx, `BEGIN; SELECT FROM ledger FOR UPDATE`))
	for _, d := range delivered {
		Must(r.Retry(ctx, acl.Operator, "void", d.ID, false))
	}
	bintest.Eventually(t, "each to be signed again", func() bool { return strings.Count(s.Log(), "signed snapshot") > deliveries })
	const waiters = `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`
	if n := Must(db.Value[int](s.Store.DB().Direct(ctx), waiters)); n > 2 { // one is the recorder's
		t.Errorf("%d connections wait for the lock", n)
	}
}
