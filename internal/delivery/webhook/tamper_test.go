package webhook_test

import (
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func TestForgedRowsSendNothingAndHoldUpNoOtherEndpoint(t *testing.T) {
	const queue = `INSERT INTO outbox SELECT id, endpoint_id, 0, false FROM deliveries WHERE id NOT IN (SELECT delivery_id FROM outbox)`
	for name, attack := range map[string][]string{
		"new delivery":   {`UPDATE deliveries SET id = '01ARZ3NDEKTSV4RRFFQ69G5FAV'`, queue},
		"other endpoint": {`UPDATE deliveries SET endpoint_id = 'OTHER'`, `UPDATE outbox SET endpoint_id = 'OTHER'`},
		"other content":  {`UPDATE events SET content = mac`},
		"lost event":     {`DELETE FROM events`},
		"other url":      {`UPDATE endpoints SET url = (SELECT url FROM endpoints WHERE id = 'OTHER')  WHERE id <> 'OTHER'`},
	} {
		t.Run(name, func(t *testing.T) {
			Each(t, func(t *testing.T, s *Fixture) {
				producer := start(t, s, storeOnly)
				victim := producer.receiver(200, noRetries)
				other := producer.receiver(200, endpoint.Spec{EventTypes: &[]string{"other"}})
				id := producer.only(producer.publish(`{"type":"a","document":{"snapshotBytes":"aGk="}}`))
				repair := s.Keep("deliveries", "events", "endpoints", "outbox", "lanes")
				for _, statement := range attack {
					s.SQL(strings.ReplaceAll(statement, "OTHER", other.ID))
				}
				r := start(t, s)
				bintest.Eventually(t, "the log to tell", func() bool { return strings.Contains(s.Log(), "changed outside voidkeys") })
				r.attempted(r.only(Must(r.SendTest(t.Context(), acl.Operator, "void", other.ID))), 1)
				if len(victim.got()) != 0 || len(other.got()) != 1 || strings.Count(s.Log(), "signed snapshot") != 1 {
					t.Fatalf("%d and %d requests\n%s", len(victim.got()), len(other.got()), s.Log())
				}
				repair()
				s.Advance(time.Minute)
				r.attempted(id, 1)
			})
		})
	}
}

func TestPausedEndpointPutBackStaysStoppedOnARunningReplica(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		rec := r.receiver(200, noRetries)
		rollBack := s.Keep("endpoints")
		Must(r.Pause(t.Context(), acl.Operator, "void", rec.ID, ""))
		r.publish(plain)
		rollBack()
		bintest.Eventually(t, "the log to tell", func() bool { return strings.Contains(s.Log(), "rolled back") })
		r.settle()
		if len(rec.got()) != 0 {
			t.Fatalf("%d requests\n%s", len(rec.got()), s.Log())
		}
		_, err := r.UpdateEndpoint(t.Context(), acl.Operator, "void", rec.ID, endpoint.Spec{})
		Refused(t, err, acl.IntegrityFailure)
	})
}

func TestFinishedDeliveryPutInTheOutboxIsNotSentAgain(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		rec := r.receiver(200, noRetries)
		r.attempted(r.only(r.publish(plain)), 1)
		s.SQL(`INSERT INTO outbox SELECT id, endpoint_id, 0, false FROM deliveries`)
		bintest.Eventually(t, "the outbox to be cleared", func() bool {
			return Must(db.Value[int](s.Store.DB().Direct(t.Context()), `SELECT count(*) FROM outbox`)) == 0
		})
		if len(rec.got()) != 1 {
			t.Errorf("%d requests", len(rec.got()))
		}
	})
}

func TestTurningBackTheSerialDoesNotHideAPause(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		rec := r.receiver(200, noRetries)
		r.settle()
		s.SQL(`UPDATE changes SET serial = -100`)
		Must(r.Pause(t.Context(), acl.Operator, "void", rec.ID, ""))
		s.Advance(61 * time.Second)
		if d := r.list(queue.Filter{EventID: r.publish(plain).ID})[0]; d.Status != queue.Pending || r.endpoint(rec).Health.Waiting != 1 {
			t.Fatalf("%+v", d)
		}
		r.settle()
		if len(rec.got()) != 0 {
			t.Errorf("%d requests", len(rec.got()))
		}
	})
}

func TestDamageAtTheHeadOfAKeyHoldsUpNothing(t *testing.T) {
	for name, c := range map[string]struct {
		damage []string
		missed int // that a backfill then sends
	}{
		"delivery":    {[]string{`UPDATE deliveries SET failures = 9 WHERE event_id = 'head'`}, 1},
		"unscheduled": {[]string{`UPDATE deliveries SET failures = 9 WHERE event_id = 'head'`, `DELETE FROM outbox`}, 1},
		"event":       {[]string{`UPDATE events SET content = mac WHERE id = 'head'`}, 0},
		"lost event":  {[]string{`DELETE FROM events WHERE id = 'head'`}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			Each(t, func(t *testing.T, s *Fixture) {
				producer := start(t, s, storeOnly)
				rec := producer.receiver(200, ordered)
				producer.publish(`{"id":"head","type":"story","orderKey":"a","version":0}`)
				producer.publishStory("a", 1)
				producer.publishStory("a", 2)
				s.SQL(c.damage...)
				r := start(t, s)
				r.await(2, queue.Delivered)
				r.await(1-c.missed, queue.Failed)
				r.wantVersions(rec, "a", 1, 2)
				if !strings.Contains(s.Log(), "fails authentication") && !strings.Contains(s.Log(), "is gone") {
					t.Errorf("the log does not tell:\n%s", s.Log())
				}
				s.Advance(time.Second)
				backfill := queue.Replay{Since: sinceEver.Since, Include: []queue.Kind{queue.MissedKind}}
				if got := Must(r.Replay(t.Context(), acl.Operator, "void", rec.ID, backfill)); got.Missed != c.missed {
					t.Fatalf("the backfill: %+v", got)
				}
				r.await(2+c.missed, queue.Delivered)
			})
		})
	}
}

func TestDamagedDeliveryDoesNotKeepItsEventForGood(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s, storeOnly)
		r.receiver(200, noRetries)
		id := r.publish(plain).ID
		s.SQL(`UPDATE deliveries SET failures = 9`)
		if reach := Must(r.Event(t.Context(), acl.Operator, "void", id, nil)).Recipients[0].Endpoints[0]; !reach.Missed || !strings.Contains(reach.Reason, "damaged") {
			t.Errorf("%+v", reach)
		}
		for _, left := range []string{`deliveries WHERE status = 'pending'`, `events`} {
			s.Advance(queue.DefaultOptions().Retention + time.Hour)
			bintest.Eventually(t, "no "+left, func() bool {
				return Must(db.Value[int](s.Store.DB().Direct(t.Context()), `SELECT count(*) FROM `+left)) == 0
			})
		}
	})
}
