package webhook_test

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

// exhaust lets a delivery fail to the end on a clock that stands still, and returns the waits between its attempts.
func (r *rig) exhaust(id string, done int) (waits []time.Duration) {
	for n := done + 1; ; n++ {
		d := r.attempted(id, n)
		if d.Status == queue.Failed {
			return waits
		}
		wait := d.NextAttemptAt.Sub(d.Attempts[n-1].At)
		waits = append(waits, wait)
		r.Advance(wait)
	}
}

var schedule = []time.Duration{
	30 * time.Second, 2 * time.Minute, 10 * time.Minute, 30 * time.Minute, 2 * time.Hour, 6 * time.Hour, 12 * time.Hour, 24 * time.Hour,
}

// follows allows for jitter, and wants some.
func follows(waits, schedule []time.Duration) bool {
	return !slices.Equal(waits, schedule) &&
		slices.EqualFunc(waits, schedule, func(wait, least time.Duration) bool { return wait >= least && wait <= least+least/10 })
}

func TestWaitsAreTheScheduleOrATenthMoreAndEachAttemptIsSignedAfresh(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		s.Freeze()
		r := start(t, s)
		rec := r.receiver(500, endpoint.Spec{RetryLimit: new(int64(8))})
		id := r.only(r.publish(plain))
		if got := r.exhaust(id, 0); !follows(got, schedule) {
			t.Errorf("waited %v", got)
		}
		for i, a := range r.attempted(id, 9).Attempts {
			if got := rec.got()[i].header.Get("X-Void-Timestamp"); got != strconv.FormatInt(a.At.Unix(), 10) || a.Number != i+1 || a.StatusCode != 500 {
				t.Errorf("attempt %+v had the timestamp %s", a, got)
			}
		}
	})
}

func TestDefaultLimitGivesSixAttemptsAndReplayAFreshSet(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		s.Freeze()
		r := start(t, s)
		rec := r.receiver(302, endpoint.Spec{})
		created, id := s.Now(), r.only(r.publish(plain))
		if got := r.exhaust(id, 0); !follows(got, schedule[:5]) || len(rec.got()) != 6 {
			t.Fatalf("waited %v", got)
		}
		if n := Must(r.Replay(t.Context(), acl.Operator, "void", rec.ID, queue.Replay{Since: created.Add(time.Second)})).Deliveries; n != 0 {
			t.Fatalf("replayed %d from before the time", n)
		}
		if n := Must(r.Replay(t.Context(), acl.Operator, "void", rec.ID, queue.Replay{Since: created})).Deliveries; n != 1 {
			t.Fatalf("replayed %d", n)
		}
		if got := r.exhaust(id, 6); !follows(got, schedule[:5]) {
			t.Errorf("after the replay, waited %v", got)
		}
	})
}

func TestRetryIsNotSentAMomentEarly(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		s.Freeze()
		r := start(t, s)
		r.receiver(500, endpoint.Spec{})
		id := r.only(r.publish(plain))
		first := r.attempted(id, 1)
		s.Advance(first.NextAttemptAt.Sub(first.Attempts[0].At) - time.Millisecond)
		r.settle()
		r.attempted(id, 1)
		s.Advance(time.Millisecond)
		r.attempted(id, 2)
	})
}

func TestRetryByHandIsOneAttemptAndIsRecordedEvenWithinOneMillisecond(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		s.Freeze()
		r := start(t, s)
		rec := r.receiver(500, endpoint.Spec{RetryLimit: new(int64(1))})
		id := r.only(r.publish(plain))
		r.attempted(id, 1)
		for n, want := range []queue.Status{queue.Failed, queue.Failed, queue.Delivered} {
			if want == queue.Delivered {
				rec.status.Store(200)
			}
			Must(r.Retry(t.Context(), acl.Operator, "void", id, false))
			if d := r.attempted(id, n+2); d.Status != want {
				t.Fatalf("%+v, want %s", d, want)
			}
		}
		if n := len(r.records("delivery.retried")); n != 3 {
			t.Errorf("%d records", n)
		}
	})
}

// fail has n more deliveries fail one after another, to an endpoint with no retries.
func (r *rig) fail(n int, event string) {
	r.t.Helper()
	before := len(r.list(queue.Filter{Status: queue.Failed}))
	for i := range n {
		r.publish(event)
		r.await(before+i+1, queue.Failed)
	}
}

func (r *rig) staysActive(rec *receiver, failures int64) {
	r.t.Helper()
	r.settle()
	if e := r.endpoint(rec); e.Status != endpoint.Active || e.Health.ConsecutiveFailures != failures {
		r.t.Fatalf("%+v, want it active after %d failures", e, failures)
	}
}

func (r *rig) awaitPause(rec *receiver) {
	r.t.Helper()
	bintest.Eventually(r.t, "a pause", func() bool { return r.endpoint(rec).Status == endpoint.Paused })
}

func TestTwentyFifthFailureInARowPausesAndASuccessResetsTheCount(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		rec := r.receiver(400, endpoint.Spec{RetryLimit: new(int64(0)), Format: new(endpoint.Quorvyn)})
		r.fail(24, plain)
		r.staysActive(rec, 24)
		rec.status.Store(200)
		r.attempted(r.only(r.publish(plain)), 1)
		rec.status.Store(400)
		r.fail(24, plain)
		r.staysActive(rec, 24)
		r.fail(1, plain)
		r.awaitPause(rec)
		if got := r.records("endpoint.paused"); len(got) != 1 || got[0].Actor != "system" || got[0].Subject != rec.ID {
			t.Errorf("recorded %+v", got)
		}
	})
}

func TestPauseGraceMakesTheStreakLast(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s, func(o *queue.Options) { o.PauseGrace = time.Hour })
		rec := r.receiver(400, noRetries)
		r.fail(30, plain)
		s.Advance(time.Hour)
		r.staysActive(rec, 30)
		r.fail(1, plain)
		r.awaitPause(rec)
	})
}

func TestOldAndNewDeliveriesWaitWhilePausedAndGoOutOnResume(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		s.Freeze()
		r := start(t, s)
		rec := r.receiver(500, endpoint.Spec{})
		r.attempted(r.only(r.publish(plain)), 1)
		Must(r.Pause(t.Context(), acl.Operator, "void", rec.ID, ""))
		r.publish(plain)
		r.settle()
		if e := r.endpoint(rec); len(rec.got()) != 1 || e.Health.Waiting != 2 {
			t.Fatalf("%d requests to %+v", len(rec.got()), e)
		}
		rec.status.Store(200)
		Must(r.Resume(t.Context(), acl.Operator, "void", rec.ID))
		r.await(0, queue.Pending)
		if len(rec.got()) != 3 {
			t.Errorf("%d requests", len(rec.got()))
		}
	})
}

func TestFailuresUnderAnUnannouncedKeyCountTowardNoPause(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		rec := r.receiver(400, noRetries)
		Must(r.replica.Projects.Rotate(t.Context(), acl.Operator, "void", project.Now))
		const signed = `{"type":"a.b","document":{"snapshotBytes":"aGk="}}`
		r.fail(26, signed)
		r.fail(1, plain) // the key has no part in this one
		r.staysActive(rec, 1)
		s.Advance(time.Hour)
		r.fail(1, signed)
		r.staysActive(rec, 2)
	})
}

func TestHavingNoKeyUsesUpNoRetry(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		rec := r.receiver(200, noRetries)
		s.Advance(366 * 24 * time.Hour)
		_, err := r.Publish(t.Context(), acl.Operator, "void", Must(event.Parse([]byte(withSnapshot), event.Limits{Depth: 2, Snapshot: 2})))
		Refused(t, err, acl.NoActiveKey)
		id := r.only(r.publish(`{"type":"a.b"}`))
		if d := Must(r.Delivery(t.Context(), acl.Operator, "void", id)); d.NextAttemptAt.IsZero() || len(rec.got()) != 0 {
			t.Fatalf("%+v was handed out with no key to sign it", d)
		}
		Must(r.replica.Projects.Rotate(t.Context(), acl.Operator, "void", project.IfDue))
		if d := r.attempted(id, 1); d.Status != queue.Delivered {
			t.Errorf("%+v", d)
		}
	})
}

func TestHavingNoFileToOpenUsesUpNoRetry(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s, func(o *queue.Options) {
			o.Lookup = func(context.Context, string) ([]netip.Addr, error) {
				return nil, &net.DNSError{Err: "dial udp: socket: " + syscall.EMFILE.Error()}
			}
		})
		spec := noRetries
		spec.URL = new("https://receiver.example/")
		_, _, err := r.CreateEndpoint(t.Context(), acl.Operator, "void", spec, secret.Value{})
		Must(0, err)
		id := r.only(r.publish(plain))
		bintest.Eventually(t, "the fault in the log", func() bool { return strings.Contains(s.Log(), "a delivery cannot be sent yet") })
		if d := Must(r.Delivery(t.Context(), acl.Operator, "void", id)); d.Status != queue.Pending || len(d.Attempts) != 0 {
			t.Errorf("%+v", d)
		}
	})
}

func TestDeliveryLeasedByADeadReplicaGoesOutWhenTheLeaseEnds(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		s.Freeze()
		producer := start(t, s, func(o *queue.Options) { o.Deliver = false })
		rec := producer.receiver(200, noRetries)
		id := producer.only(producer.publish(plain))
		s.SQL(`UPDATE outbox SET leased = true, due_at = due_at + 18000`)
		r := start(t, s)
		r.settle()
		if len(rec.got()) != 0 {
			t.Fatal("it was sent under another's lease")
		}
		s.Advance(18 * time.Second)
		r.attempted(id, 1)
	})
}

func TestRetentionFailsWhatWaitsAndLaterDeletesIt(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		const event, month = `{"id":"1","type":"a.b"}`, 30 * 24 * time.Hour
		r := start(t, s)
		rec := r.receiver(200, noRetries)
		Must(r.Pause(t.Context(), acl.Operator, "void", rec.ID, ""))
		r.publish(event)
		s.Advance(month - time.Hour)
		r.publish(plain)
		s.Advance(2 * time.Hour)
		if d := r.await(1, queue.Failed)[0]; d.EventID != "1" || d.Reason == "" || !r.publish(event).Duplicate || r.endpoint(rec).Health.Waiting != 1 {
			t.Fatalf("%+v", d)
		}
		s.Advance(month + time.Minute)
		bintest.Eventually(t, "the id to be free again", func() bool {
			receipt, err := r.tryPublish(event) // which is refused at the very moment of the deletion
			return err == nil && !receipt.Duplicate
		})
		if left := r.list(queue.Filter{}); len(left) != 2 {
			t.Errorf("%+v", left)
		}
	})
}
