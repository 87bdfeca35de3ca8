package webhook_test

import (
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func forTenant(id string) endpoint.Spec {
	return endpoint.Spec{TenantID: endpoint.Clearable{Set: true, Value: id}}
}

func TestHidingRowsWhileTheTenantChangesSendsTheNewTenantNothing(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		producer := start(t, s, storeOnly)
		rec := producer.receiver(200, forTenant("t1"))
		producer.publish(`{"type":"a","tenantId":"t1"}`)
		putBack := s.Keep("outbox", "deliveries")
		s.SQL(`DELETE FROM outbox`)
		_, err := producer.UpdateEndpoint(t.Context(), acl.Operator, "void", rec.ID, forTenant("t2"))
		Refused(t, err, acl.Conflict, "waiting")

		s.SQL(`DELETE FROM deliveries`)
		Must(producer.UpdateEndpoint(t.Context(), acl.Operator, "void", rec.ID, forTenant("t2")))
		Must(producer.Resume(t.Context(), acl.Operator, "void", rec.ID))
		putBack()
		if d := start(t, s).await(1, queue.Cancelled)[0]; len(rec.got()) != 0 || !strings.Contains(d.Reason, "another tenantId") {
			t.Errorf("%d requests, and %+v", len(rec.got()), d)
		}
	})
}

func TestLostOutboxRowIsRebuiltWithItsRetrysTime(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		s.Freeze()
		r := start(t, s, func(o *queue.Options) { o.RetrySchedule = []time.Duration{time.Hour} })
		r.receiver(500, endpoint.Spec{})
		id := r.only(r.publish(plain))
		due := r.attempted(id, 1).NextAttemptAt
		s.SQL(`DELETE FROM outbox`)
		var rebuilt time.Time
		bintest.Eventually(t, "a sweep", func() bool {
			s.Advance(time.Second)
			rebuilt = r.attempted(id, 1).NextAttemptAt
			return !rebuilt.IsZero()
		})
		if late := rebuilt.Sub(due); late.Abs() > 7*time.Minute { // its jitter is drawn anew
			t.Fatalf("the retry moved from %s to %s", due, rebuilt)
		}
		s.Advance(time.Hour + 7*time.Minute)
		r.attempted(id, 2)
	})
}

func TestGarbledSchedulingRowsLoseNothingAndHarmNoOtherEndpoint(t *testing.T) {
	damage := []string{
		`DELETE FROM outbox WHERE endpoint_id = 'ID'`,
		`DELETE FROM lanes WHERE endpoint_id = 'ID'`,
		`UPDATE outbox SET endpoint_id = 'HEALTHY' WHERE endpoint_id = 'ID'`,
		`UPDATE outbox SET endpoint_id = 'nobody' WHERE endpoint_id = 'ID'`,
		`UPDATE outbox SET delivery_id = 'nothing' WHERE endpoint_id = 'ID'`,
		`UPDATE outbox SET due_at = 9223372036854775807, leased = true WHERE endpoint_id = 'ID'`,
		`UPDATE outbox SET due_at = -9223372036854775807 WHERE endpoint_id = 'ID'`,
		`UPDATE lanes SET concurrency = -5 WHERE endpoint_id = 'ID'`,
		`UPDATE lanes SET spacing = 5000, throttled_until = 9000000000000, next_turn = 9223372036854775807 WHERE endpoint_id = 'ID'`,
	}
	ofAnotherType := []string{ // which only SQLite allows
		`UPDATE outbox SET due_at = 'soon', leased = 'maybe' WHERE endpoint_id = 'ID'`,
		`UPDATE outbox SET due_at = 0.5, leased = 7 WHERE endpoint_id = 'ID'`,
		`UPDATE outbox SET delivery_id = NULL WHERE endpoint_id = 'ID'`,
		`UPDATE outbox SET delivery_id = CAST(x'ff00' AS TEXT) WHERE endpoint_id = 'ID'`,
		`UPDATE outbox SET endpoint_id = x'ff00' WHERE endpoint_id = 'ID'`,
		`UPDATE lanes SET concurrency = 'wide', slow = 'very', last_success = 'never' WHERE endpoint_id = 'ID'`,
	}
	Each(t, func(t *testing.T, s *Fixture) {
		statements := damage
		if s.Config.DatabaseURL == "" {
			statements = append(ofAnotherType, damage...)
		}
		producer := start(t, s, storeOnly)
		healthy := producer.receiver(200, noRetries)
		var victims []*receiver
		for range statements {
			victims = append(victims, producer.receiver(200, noRetries))
		}
		producer.publish(plain)
		for i, statement := range statements {
			s.SQL(strings.NewReplacer("'ID'", "'"+victims[i].ID+"'", "HEALTHY", healthy.ID).Replace(statement))
		}
		start(t, s).await(len(victims)+1, queue.Delivered)
		for i, rec := range append(victims, healthy) {
			if len(rec.got()) != 1 {
				t.Errorf("endpoint %d got %d requests", i, len(rec.got()))
			}
		}
		if strings.Contains(s.Log(), "held up") {
			t.Error(s.Log())
		}
	})
}

func TestEndpointMadeAfterAnOlderDumpWasLoadedGetsItsEvents(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r, loadDump := start(t, s), s.Keep("changes", "audit", "endpoints", "lanes")
		for range 3 {
			r.receiver(200, forTenant("lost"))
		}
		loadDump()
		rec := r.receiver(200, noRetries)
		if d := r.attempted(r.only(r.publish(plain)), 1); d.EndpointID != rec.ID || d.Status != queue.Delivered {
			t.Errorf("%+v", d)
		}
	})
}

func TestHeldLaneStopsNeitherPublishingNorOtherEndpointsNorARevocation(t *testing.T) {
	t.Parallel()
	s := New(t, instance.Config{DataDir: t.TempDir(), DatabaseURL: pgtest.URL(t)})
	publisher, _ := s.Token(acl.Operator, "void", acl.Publish)
	r := start(t, s)
	held, free := r.receiver(200, noRetries), r.receiver(200, noRetries)
	// This is a replica that froze in the middle of its transaction.
	err := s.Store.Write(t.Context(), func(tx *store.Tx) error {
		Must(tx.Exec(`UPDATE lanes SET concurrency = 3 WHERE endpoint_id = $1`, held.ID))
		r.publish(plain)
		Must(r.Publish(t.Context(), publisher, "void", Must(event.Parse([]byte(plain), limits))))
		r.await(2, queue.Delivered)
		Must(s.Tokens.Revoke(t.Context(), acl.Operator, publisher.ID, true))
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	r.await(0, queue.Pending)
	if len(held.got()) != 1 || len(free.got()) != 2 {
		t.Errorf("%d and %d requests", len(held.got()), len(free.got()))
	}
}
