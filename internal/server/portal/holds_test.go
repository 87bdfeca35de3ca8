package portal_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func TestPausesShowTheirReasonsToTheTenant(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s, sendingNothing)
		page, tenants := void+"/endpoints/"+r.named("orders", "acme", "*").ID, void+"/endpoints/paused-tenants"
		admin, acme := r.as("void", acl.Admin), r.acme()
		admin.post(page+"/pause", "reason", "it leaks").leadsTo("is paused", "it leaks")
		acme.get(page).want(200, `Your endpoint "orders" was paused`)
		admin.post(tenants, "tenantId", "acme", "reason", " ").follow().marks("reason")
		admin.post(tenants, "tenantId", "amce", "reason", "a slip").leadsTo("Check its id").sendForm("/resume").leadsTo("No tenant is paused")
		paused := admin.post(tenants, "tenantId", "acme", "reason", markup).leadsTo("holds 1 endpoint", markup).lacks(markup)
		for _, path := range []string{page, void + "/endpoints"} {
			acme.get(path).want(200, "paused by an administrator: it leaks", "Held until an administrator resumes", markup).lacks(markup, `name="reason"`)
		}
		admin.post(page+"/resume").leadsTo("The endpoint is held", "state held")
		paused.sendForm("/resume").leadsTo("is resumed")
		acme.get(page).want(200).lacks("Held")
	})
}

func TestRecoveredStoresHoldNamesItsCure(t *testing.T) {
	s := oneStore(t)
	r := start(t, s, sendingNothing)
	page := void + "/endpoints/" + r.named("orders", "acme", "*").ID
	Must(0, s.Store.Change(t.Context(), acl.Operator, func(c *store.Change) error { return store.Suspend(c, "restore") }))
	r.as("*", acl.Admin).await(page, "Held, because the store was recovered").want(200, "voidkeys resume")
}

func TestDeliverySaysWhatItWaitsForAndOffersNoIdleRetry(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		arrived, answer := make(chan struct{}, 2), make(chan struct{})
		receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			arrived <- struct{}{}
			<-answer
			w.Header().Set("Retry-After", "120")
			w.WriteHeader(http.StatusTooManyRequests)
		}))
		defer receiver.Close()
		release := sync.OnceFunc(func() { close(answer) })
		defer release()
		r := start(t, s)
		e := r.add(endpoint.Spec{URL: &receiver.URL, Environment: new(endpoint.Development), Ordered: new(true)})
		for range 2 {
			Must(0, r.publish(`{"type":"a.b","orderKey":"one"}`))
			s.Advance(time.Millisecond)
		}
		<-arrived
		pending, v := r.deliveries(queue.Pending), r.as("void", acl.Endpoints)
		first, second := void+"/deliveries/"+pending[1].ID, void+"/deliveries/"+pending[0].ID
		v.get(first).want(200, "Under way").lacks("Retry now")
		v.post(first + "/retry").leadsTo("none was added").lacks("is queued")
		v.get(second).want(200, first+`">an earlier delivery`).lacks("Retry now")

		release()
		bintest.Eventually(t, "the hold", func() bool { return Must(r.webhooks.Endpoint(t.Context(), acl.Operator, "void", e.ID)).Held })
		for _, path := range []string{void + "/endpoints", void + "/endpoints/" + e.ID, first} {
			v.get(path).want(200, "Held until 20", "asked for a rest")
		}
		v.get(first).want(200, "X-Void-Signature").sendForm("/cancel").leadsTo("is cancelled", "Queue it again").lacks("/cancel")
		v.get(second).want(200).lacks("an earlier delivery")
	})
}

func TestFailuresLeftBehindAreShownAndReplayedAfterACount(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		e, mended := r.endpoint(http.StatusBadRequest), r.endpoint(http.StatusOK)
		Must(0, r.publish(`{"type":"a.b","id":"kept"}`))
		Must(0, r.publish(`{"type":"a.b","id":"gone"}`))
		bintest.Eventually(t, "the attempts", func() bool { return len(r.deliveries(queue.Pending)) == 0 })
		Must(r.webhooks.UpdateEndpoint(t.Context(), acl.Operator, "void", e.ID, endpoint.Spec{URL: &mended.URL}))
		Must(0, r.webhooks.DeleteEndpoint(t.Context(), acl.Operator, "void", mended.ID))
		Must(r.webhooks.Erase(t.Context(), acl.Operator, "void", "gone"))
		s.Advance(time.Second)
		Must(0, r.publish(`{"type":"a.b"}`))
		bintest.Eventually(t, "the success", func() bool { return len(r.deliveries(queue.Pending)) == 0 })

		v, page := r.as("void", acl.Endpoints), void+"/endpoints/"+e.ID
		v.get(void+"/endpoints").want(200, "Needs a replay", "2 failed deliveries").lacks("healthy")
		v.get(page).want(200, "2 failed deliveries", "/replay?include=failed").lacks("healthy")
		v.get(page+"/replay?since=2001-01-01").want(400, "at least one")
		v.get(page+"/replay?since=2999-01-01&include=failed").want(200, "nothing to send").lacks("Send them")
		v.get(page+"/replay?since=2001-01-01&include=failed&include=delivered").want(200, "2 will be sent", "1 failed, 1 delivered", "<li>1 erased").
			sendForm("/replay").leadsTo("2 deliveries are queued", "Left out: 1 erased")
	})
}

func TestNoReplayIsAskedForWhatWasErasedOrStopped(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		e, mended := r.endpoint(http.StatusBadRequest), r.endpoint(http.StatusOK)
		thief, _ := s.Token(acl.Operator, "void", acl.Publish)
		Must(r.webhooks.Publish(t.Context(), thief, "void", Must(event.Parse([]byte(`{"type":"a.b"}`), event.Limits{Depth: 8}))))
		Must(0, r.publish(`{"type":"a.b","id":"gone"}`))
		bintest.Eventually(t, "the attempts", func() bool { return len(r.deliveries(queue.Pending)) == 0 })
		Must(r.webhooks.UpdateEndpoint(t.Context(), acl.Operator, "void", e.ID, endpoint.Spec{URL: &mended.URL}))
		s.Advance(time.Second)
		Must(0, r.publish(`{"type":"a.b"}`))
		bintest.Eventually(t, "the success", func() bool { return len(r.deliveries(queue.Pending)) == 0 })

		v, page := r.as("void", acl.Endpoints), void+"/endpoints/"+e.ID
		Must(r.webhooks.Erase(t.Context(), acl.Operator, "void", "gone"))
		v.get(page).want(200, "Needs a replay", "Replay them")
		Must(s.Tokens.Revoke(t.Context(), acl.Operator, thief.ID, true))
		v.get(page).want(200, "healthy").lacks("Needs a replay", "Replay them")
		v.get(void+"/endpoints").want(200, "2 failed deliveries").lacks("Needs a replay")
	})
}

func TestHoldSaysThatTheReceiverIsDown(t *testing.T) {
	r := onSQLite(t)
	r.Freeze()
	e := r.endpoint(http.StatusServiceUnavailable)
	for range 3 {
		Must(0, r.publish(`{"type":"a.b"}`))
		bintest.Eventually(t, "the attempt", func() bool { return len(r.deliveries(queue.Pending)) == 0 })
	}
	v := r.as("void", acl.Endpoints)
	for _, path := range []string{void + "/endpoints", void + "/endpoints/" + e.ID} {
		v.get(path).want(200, "Held until 20", "the receiver seems to be down").lacks("asked for a rest")
	}
}

func TestHoldAfterARecoveryTellsOnlyTheOperatorTheCommand(t *testing.T) {
	r := start(t, oneStore(t), sendingNothing)
	e := r.named("orders", "acme", "*")
	Must(0, r.Store.Change(t.Context(), acl.Operator, func(c *store.Change) error { return store.Suspend(c, "restore") }))
	operator, acme := r.as("void", acl.Endpoints), r.acme()
	for _, path := range []string{void + "/endpoints", void + "/endpoints/" + e.ID} {
		operator.get(path).want(200, "Held, because the store was recovered", "voidkeys resume")
		acme.get(path).want(200, "Held until an administrator has checked the service").lacks("voidkeys resume")
	}
}

func TestTenantIsNotOfferedWhatACascadeStopped(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s, sendingNothing)
		r.named("orders", "acme", "*")
		thief, _ := s.Token(acl.Operator, "void", acl.Publish)
		forged := Must(event.Parse([]byte(`{"id":"forged","type":"a.b","tenantId":"acme","data":{"word":"plover"}}`), event.Limits{Depth: 8}))
		Must(r.webhooks.Publish(t.Context(), thief, "void", forged))
		Must(s.Tokens.Revoke(t.Context(), acl.Operator, thief.ID, true))
		late, acme := r.named("late", "acme", "*"), r.acme()
		delivery := void + "/deliveries/" + r.deliveries(queue.Cancelled)[0].ID
		for path, says := range map[string]string{
			delivery: "cannot be sent again", eventPage("forged"): "Not sent",
			void + "/endpoints/" + late.ID + "/replay?since=2001-01-01&include=missed": "Left out",
		} {
			acme.get(path).want(200, says).lacks("/retry", "/events/send", "Send them", "plover", "cascade", "token", thief.ID)
		}
		r.as("void", acl.Admin).get(delivery).want(200, "Retry now")
	})
}

func TestLongReplayGoesOnFromWhereItStopped(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s, sendingNothing)
		r.portal.ReplayOnePageAtATime()
		var producers sync.WaitGroup
		for i := range 510 {
			producers.Go(func() {
				if err := r.publish(fmt.Sprintf(`{"type":"a.b","tenantId":"acme","id":"%d"}`, i)); err != nil {
					t.Error(err)
				}
			})
		}
		producers.Wait()
		e, v := r.named("late", "acme", "*"), r.acme()
		counted := v.get(void+"/endpoints/"+e.ID+"/replay?since=2001-01-01&include=missed&include=delivered").want(200, "At least 500 will be sent")
		step := counted.sendForm("/replay")
		step.leadsTo("500 deliveries are queued", "not finished")
		reloaded := v.get(step.Header().Get("Location")).want(200, "10 more will be sent", "Go on")
		reloaded.sendForm("/replay").leadsTo("10 deliveries are queued")
		if waiting := Must(r.webhooks.Endpoint(t.Context(), acl.Operator, "void", e.ID)).Health.Waiting; waiting != 510 {
			t.Errorf("%d deliveries wait, want 510", waiting)
		}
	})
}
