package webhook_test

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

var ordered = endpoint.Spec{Ordered: new(true)}

// edition is a version of a document, as a receiver reads it.
type edition struct {
	Key      string `json:"orderKey"`
	Version  int    `json:"version"`
	Sequence int64  `json:"webhookSequence"`
}

func editionIn(got request) (s edition) {
	Must(0, json.Unmarshal(got.body, &s))
	return s
}

// publishStory returns the id of the delivery.
func (r *rig) publishStory(key string, version int) string {
	return r.only(r.publish(storyEvent(key, version)))
}

func storyEvent(key string, version int) string {
	return fmt.Sprintf(`{"type":"story","orderKey":%q,"version":%d}`, key, version)
}

// wantVersions checks every request that the receiver has had for a key.
func (r *rig) wantVersions(rec *receiver, key string, want ...int) {
	r.t.Helper()
	var versions []int
	for _, got := range rec.got() {
		if s := editionIn(got); s.Key == key {
			versions = append(versions, s.Version)
		}
	}
	if !slices.Equal(versions, want) {
		r.t.Fatalf("%s was sent as %v, want %v", key, versions, want)
	}
}

// refuseFirst has the receiver refuse version 0 of every key.
func (r *receiver) refuseFirst() {
	r.answer(func(w http.ResponseWriter, got request) {
		if s := editionIn(got); s.Key != "" && s.Version == 0 {
			w.WriteHeader(http.StatusBadRequest)
		}
	})
}

func TestStuckKeyWaitsOutOfTheWayAndGoesOnOnceItsFirstHasFailed(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		s.Freeze()
		r := start(t, s)
		rec := r.receiver(200, endpoint.Spec{Ordered: new(true), RetryLimit: new(int64(1))})
		rec.refuseFirst()
		first := r.publishStory("stuck", 0)
		r.publishStory("stuck", 1)
		last := r.publishStory("stuck", 2)
		r.attempted(r.publishStory("free", 1), 1)
		r.attempted(r.only(Must(r.SendTest(t.Context(), acl.Operator, "void", rec.ID))), 1)
		Must(r.Pause(t.Context(), acl.Operator, "void", rec.ID, ""))
		if d := Must(r.Retry(t.Context(), acl.Operator, "void", last, false)); d.WaitsFor != first {
			t.Errorf("a retry went ahead: %+v", d)
		}
		r.idle()
		r.wantVersions(rec, "stuck", 0)
		if d := Must(r.Delivery(t.Context(), acl.Operator, "void", last)); d.WaitsFor != first || !d.NextAttemptAt.IsZero() {
			t.Errorf("%+v", d)
		}
		Must(r.Resume(t.Context(), acl.Operator, "void", rec.ID))
		r.await(4, queue.Delivered)
		r.wantVersions(rec, "stuck", 0, 0, 1, 2)
	})
}

func TestOrderCanBeTurnedOnAndOffWithABacklog(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		s.Freeze()
		r := start(t, s)
		rec := r.receiver(200, endpoint.Spec{})
		rec.refuseFirst()
		Must(r.Pause(t.Context(), acl.Operator, "void", rec.ID, ""))
		for version := range 6 {
			r.publishStory("stuck", version)
			r.publishStory("free", version+1)
			s.Advance(-time.Millisecond)
		}
		s.Advance(time.Second)
		Must(r.UpdateEndpoint(t.Context(), acl.Operator, "void", rec.ID, ordered))
		Must(r.Resume(t.Context(), acl.Operator, "void", rec.ID))
		r.idle()
		r.wantVersions(rec, "free", 1, 2, 3, 4, 5, 6)
		r.wantVersions(rec, "stuck", 0)

		// The replica that delivers finds the backlog due before it hears why.
		Must(start(t, s, storeOnly).UpdateEndpoint(t.Context(), acl.Operator, "void", rec.ID, endpoint.Spec{Ordered: new(false)}))
		r.idle()
		Must(0, r.replica.Store.Sync(t.Context()))
		bintest.Eventually(t, "the backlog", func() bool {
			s.Advance(100 * time.Millisecond)
			return len(r.list(queue.Filter{Status: queue.Delivered})) == 11
		})
	})
}

func TestOrderOutlivesAnOutboxThatIsLostOrAltered(t *testing.T) {
	for _, damage := range []string{`DELETE FROM outbox`, `UPDATE outbox SET due_at = 253402300799000`, `UPDATE outbox SET due_at = 1000000 - due_at % 1000000`} {
		t.Run(damage, func(t *testing.T) {
			Each(t, func(t *testing.T, s *Fixture) {
				producer := start(t, s, storeOnly)
				rec := producer.receiver(200, ordered)
				for version := range 5 {
					producer.publishStory("a", version)
				}
				s.SQL(damage)
				s.Advance(2 * time.Minute)
				start(t, s).await(5, queue.Delivered)
				producer.wantVersions(rec, "a", 0, 1, 2, 3, 4)
			})
		})
	}
}

func TestRetriedVersionWaitsForTheAttemptInFlightAndShowsThatItIsOld(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		s.Freeze()
		r := start(t, s)
		rec := r.receiver(200, ordered)
		old := r.attempted(r.publishStory("a", 0), 1).ID
		release := make(chan struct{})
		rec.answer(func(http.ResponseWriter, request) {
			select {
			case <-release:
			case <-t.Context().Done():
			}
		})
		r.publishStory("a", 1)
		r.publishStory("a", 2)
		bintest.Eventually(t, "version 1", func() bool { return len(rec.got()) == 2 })
		Must(r.Retry(t.Context(), acl.Operator, "void", old, false))
		bintest.Eventually(t, "the retry to be put off", func() bool {
			return Must(db.Value[int](s.Store.DB().Direct(t.Context()), `SELECT count(*) FROM outbox WHERE due_at <= $1`, s.Now().UnixMilli())) == 0
		})
		r.wantVersions(rec, "a", 0, 1)
		close(release)
		r.drain(time.Second)
		r.wantVersions(rec, "a", 0, 1, 0, 2)
		got := rec.got()
		if first, second, again := editionIn(got[0]), editionIn(got[1]), editionIn(got[2]); again != first || first.Sequence >= second.Sequence {
			t.Errorf("%+v, %+v, %+v", first, second, again)
		}
	})
}

func TestCancellingOrErasingTheFirstOfAKeyLetsTheNextGo(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		s.Freeze()
		r := start(t, s)
		rec := r.receiver(200, ordered)
		rec.refuseFirst()
		cancelled, erased := r.attempted(r.publishStory("a", 0), 1), r.attempted(r.publishStory("b", 0), 1)
		r.publishStory("a", 1)
		r.publishStory("b", 1)
		r.idle()
		r.await(4, queue.Pending)
		Must(r.Cancel(t.Context(), acl.Operator, "void", cancelled.ID))
		Must(r.Erase(t.Context(), acl.Operator, "void", erased.EventID))
		r.await(2, queue.Delivered)
		keys := Must(db.Strings(s.Store.DB().Direct(t.Context()), `SELECT order_key FROM deliveries UNION SELECT order_key FROM event_summaries WHERE erased`))
		if !slices.Equal(keys, []string{""}) {
			t.Errorf("order keys are left: %q", keys)
		}
	})
}

// publishMany publishes an event n times, from producers that share commits.
func (r *rig) publishMany(n int, body string) {
	var producers sync.WaitGroup
	for range n {
		producers.Go(func() { r.publish(body) })
	}
	producers.Wait()
}

func TestLongTailOfAStuckKeyLeavesNothingDue(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		s.Freeze()
		r := start(t, s)
		rec := r.receiver(200, ordered)
		rec.refuseFirst()
		Must(r.Pause(t.Context(), acl.Operator, "void", rec.ID, ""))
		r.publishStory("stuck", 0)
		r.publishMany(300, storyEvent("stuck", 1))
		s.Advance(time.Millisecond)
		free := r.publishStory("free", 1)
		Must(r.Resume(t.Context(), acl.Operator, "void", rec.ID))
		r.attempted(free, 1)
		r.idle()
		r.wantVersions(rec, "stuck", 0)
		nextYear := s.Now().AddDate(1, 0, 0).UnixMilli()
		if due := Must(db.Value[int](s.Store.DB().Direct(t.Context()), `SELECT count(*) FROM outbox WHERE due_at < $1`, nextYear)); due != 1 {
			t.Errorf("%d deliveries will come due", due)
		}
	})
}
