package webhook_test

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// managerOfAcme returns a token of that tenant with the scope endpoints.
func (r *rig) managerOfAcme() acl.Caller {
	spec := token.Spec{Name: "test", Project: "void", Scopes: []acl.Scope{acl.Endpoints}, TenantID: new("acme")}
	made, _, err := r.Tokens.Create(r.t.Context(), acl.Operator, spec, "void")
	Must(0, err)
	return Must(made.Caller(r.Now()))
}

func including(kinds ...queue.Kind) queue.Replay {
	return queue.Replay{Since: sinceEver.Since, Include: kinds}
}

// replayed returns the counts of a replay, without its words.
func (r *rig) replayed(caller acl.Caller, rec *receiver, request queue.Replay) queue.Replayed {
	got := Must(r.Replay(r.t.Context(), caller, "void", rec.ID, request))
	got.Warning = ""
	return got
}

// eventIDs returns the ids of the events that a receiver got, in the order of their arrival.
func (r *receiver) eventIDs() (ids []string) {
	for _, request := range r.got() {
		var body struct {
			ID string `json:"id"`
		}
		Must(0, json.Unmarshal(request.body, &body))
		ids = append(ids, body.ID)
	}
	return ids
}

func TestBackfillSendsWhatWasForTheEndpointOnceAndNothingThatWasWithdrawn(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		leaked, _ := s.Token(acl.Operator, "void", acl.Publish)
		ctx, r := t.Context(), start(t, s)
		earlier := r.receiver(200, spec(t, `{"tenantId":"acme","eventTypes":["none"]}`))
		Must(r.SendTest(ctx, acl.Operator, "void", earlier.ID))
		r.await(1, queue.Delivered)
		r.publish(`{"id":"own","type":"a","tenantId":"acme"}`)
		r.publish(`{"id":"shared","type":"a","tenantId":["acme","rival"]}`)
		r.publish(`{"id":"theirs","type":"a","tenantId":"rival"}`)
		r.publish(`{"id":"nobody's","type":"voidkeys.key.fake"}`)
		r.publish(`{"id":"other hub","type":"a","tenantId":"acme","hubId":"sport"}`)
		r.publish(`{"id":"erased","type":"a","tenantId":"acme"}`)
		r.publishAs(leaked, `{"id":"forged","type":"a","tenantId":"acme"}`)
		void := r.publish(`{"id":"void","type":"a","tenantId":"acme","document":{"snapshotBytes":"aGk="}}`)
		Must(r.Erase(ctx, acl.Operator, "void", "erased"))
		Must(s.Tokens.Revoke(ctx, acl.Operator, leaked.ID, true))
		Must(r.replica.Projects.Revoke(ctx, acl.Operator, "void", project.Revocation{KeyID: void.SnapshotSignature.KeyID, Reason: "leak"}))
		rec := r.receiver(200, spec(t, `{"tenantId":"acme"}`))

		acmeManager, dry := r.managerOfAcme(), including(queue.MissedKind)
		dry.DryRun = true
		want := queue.Replayed{Deliveries: 2, Missed: 2, LeftOut: queue.LeftOut{Erased: 1, RevokedPublisher: 1, VoidSignature: 1, Unwanted: 1, Own: 1}}
		if got := r.replayed(acmeManager, rec, dry); got != want {
			t.Errorf("the tenant counts %+v", got)
		}
		want.LeftOut.OtherTenant = 2
		if got := r.replayed(acl.Operator, rec, including(queue.MissedKind)); got != want {
			t.Errorf("the operator sends %+v", got)
		}
		if got := r.replayed(acl.Operator, rec, including(queue.MissedKind)); got.Deliveries != 0 {
			t.Errorf("a second run sends %+v", got)
		}
		r.await(3, queue.Delivered)
		if got := slices.Sorted(slices.Values(rec.eventIDs())); !slices.Equal(got, []string{"own", "shared"}) {
			t.Errorf("got %q", got)
		}
		for _, id := range []string{"forged", "void", "theirs", "other hub"} {
			_, err := r.SendEvent(ctx, acl.Operator, "void", id, rec.ID, false)
			Refused(t, err, acl.Conflict)
		}
		_, err := r.SendEvent(ctx, acmeManager, "void", "theirs", rec.ID, false)
		Refused(t, err, acl.EventNotFound)
		_, err = r.Replay(ctx, acl.Operator, "void", rec.ID, including("everything"))
		Refused(t, err, acl.InvalidRequest, "missed")

		// An event that is about to be swept gets no new delivery.
		s.Advance(queue.DefaultOptions().Retention - 30*time.Second)
		if got := r.replayed(acl.Operator, r.receiver(200, spec(t, `{"tenantId":"rival"}`)), dry); got.Deliveries != 0 || got.LeftOut.NotRetained != 2 {
			t.Errorf("at the end of the retention: %+v", got)
		}
	})
}

func TestDeliveredEventsAreSentAgainOnceForEachCursor(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		leaked, _ := s.Token(acl.Operator, "void", acl.Publish)
		ctx, r := t.Context(), start(t, s)
		rec := r.receiver(200, endpoint.Spec{})
		r.publish(plain)
		r.publishAs(leaked, plain)
		Must(r.SendTest(ctx, acl.Operator, "void", rec.ID))
		r.await(3, queue.Delivered)
		Must(s.Tokens.Revoke(ctx, acl.Operator, leaked.ID, true))

		request := including(queue.DeliveredKind)
		request.DryRun = true
		request.Cursor, request.DryRun = r.replayed(acl.Operator, rec, request).Start, false
		s.Advance(time.Second)
		want := queue.Replayed{Deliveries: 1, Delivered: 1, LeftOut: queue.LeftOut{RevokedPublisher: 1, Own: 1}}
		if got := r.replayed(acl.Operator, rec, request); got != want {
			t.Errorf("%+v", got)
		}
		r.await(3, queue.Delivered)
		if got := r.replayed(acl.Operator, rec, request); got.Deliveries != 0 || len(rec.got()) != 4 {
			t.Errorf("the same cursor sends %+v, after %d requests", got, len(rec.got()))
		}
	})
}

func TestLiveEventsGoAheadOfABackfill(t *testing.T) {
	const backlog = 40
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, r := t.Context(), start(t, s)
		for i := range backlog {
			r.publish(fmt.Sprintf(`{"id":"%d","type":"a","orderKey":"%[1]d"}`, i))
		}
		unordered, ordered := r.receiver(200, endpoint.Spec{}), r.receiver(200, spec(t, `{"ordered":true}`))
		for _, rec := range []*receiver{unordered, ordered} {
			Must(r.Pause(ctx, acl.Operator, "void", rec.ID, ""))
			r.replayed(acl.Operator, rec, including(queue.MissedKind))
		}
		last := strconv.Itoa(backlog - 1)
		r.publish(`{"id":"live","type":"a","orderKey":"` + last + `"}`)
		for _, rec := range []*receiver{unordered, ordered} {
			Must(r.Resume(ctx, acl.Operator, "void", rec.ID))
		}
		r.await(2*backlog+2, queue.Delivered)
		if got := unordered.eventIDs(); slices.Index(got, "live") > backlog/2 {
			t.Errorf("the unordered endpoint got %q", got)
		}
		if got := ordered.eventIDs(); slices.Index(got, "live") < slices.Index(got, last) || slices.Index(got, last) > backlog/2 {
			t.Errorf("the ordered endpoint got %q", got)
		}
	})
}

func TestRetryDuringAnAttemptSaysThatItAddsNone(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, r := t.Context(), start(t, s)
		rec, release := r.receiver(200, endpoint.Spec{}), make(chan struct{})
		rec.answer(func(http.ResponseWriter, request) { <-release })
		id := r.only(r.publish(plain))
		bintest.Eventually(t, "a request", func() bool { return len(rec.got()) == 1 })
		during := Must(r.Retry(ctx, acl.Operator, "void", id, false))
		close(release)
		r.attempted(id, 1)
		if after := Must(r.Retry(ctx, acl.Operator, "void", id, false)); !during.Attempting || after.Attempting {
			t.Errorf("during: %+v; after: %+v", during, after)
		}
	})
}
