package webhook_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func TestEventPublishedAgainGoesToTheAddedTenantsAlone(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		thief, _ := s.Token(acl.Operator, "void", acl.Publish, acl.Sign)
		ctx, r := t.Context(), start(t, s)
		to := map[string]*receiver{}
		for _, tenant := range []string{"first", "second", "*"} {
			to[tenant] = r.receiver(200, spec(t, `{"tenantId":"`+tenant+`"}`))
		}
		story := func(tenants string) string {
			return `{"id":"s","type":"a","n":1,"tenant\u0049d":` + tenants + `,"m":2,"document":{"snapshotBytes":"aGk="}}`
		}
		first := r.publish(story(`"first"`))
		again := r.publish(story(`["first","second","third"]`))
		if again.Deliveries != 1 || again.Duplicate || fmt.Sprint(again.AddedTenantIDs, again.UnmatchedTenantIDs) != "[second third] [third]" ||
			again.SnapshotSignature != first.SnapshotSignature || r.entries() != 1 {
			t.Errorf("%+v, with %d entries", again, r.entries())
		}
		r.await(3, queue.Delivered)
		if body := string(to["second"].got()[0].body); strings.Contains(body, "first") || !strings.Contains(body, `"n":1,"m":2,"tenantId":"second"`) {
			t.Errorf("the added tenant got %s", body)
		}
		for _, tenants := range []string{`"first"`, `["first","second"]`, `["third","second","first"]`} {
			if got := r.publish(story(tenants)); !got.Duplicate || got.Deliveries != 0 {
				t.Errorf("%s: %+v", tenants, got)
			}
		}
		for _, body := range []string{story(`"second"`), story(`null`), strings.Replace(story(`["first","fourth"]`), `"n":1`, `"n":2`, 1)} {
			_, err := r.Publish(ctx, acl.Operator, "void", Must(event.Parse([]byte(body), limits)))
			Refused(t, err, acl.EventConflict)
		}

		// A tenant that a thief added goes with the thief.
		r.publishAs(thief, story(`["first","fence"]`))
		Must(s.Tokens.Revoke(ctx, acl.Operator, thief.ID, true))
		for tenant, want := range map[string]int{"fence": 0, "third": 1} {
			if got := r.replayed(acl.Operator, r.receiver(200, spec(t, `{"tenantId":"`+tenant+`"}`)), including(queue.MissedKind)); got.Deliveries != want {
				t.Errorf("%s is backfilled with %+v", tenant, got)
			}
		}
	})
}

func TestEventSaysWhoGotItAndWhoDidNot(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, r := t.Context(), start(t, s)
		r.receiver(200, spec(t, `{"tenantId":"*","eventTypes":["other"]}`))
		r.receiver(200, spec(t, `{"tenantId":"got"}`))
		r.receiver(200, spec(t, `{"tenantId":"hub","hubId":"sport"}`))
		if got := r.publish(`{"type":"a","tenantId":"typo"}`); !strings.Contains(got.Reason, `is set up for tenantId "typo"`) {
			t.Errorf("%+v", got)
		}
		r.publish(`{"id":"s","type":"a","tenantId":["acme","got","hub","none"],"data":"story"}`)
		r.await(1, queue.Delivered)
		s.Advance(time.Second)
		late := r.receiver(200, spec(t, `{"tenantId":"acme"}`))

		report := Must(r.Event(ctx, acl.Operator, "void", "s", nil))
		var fates []string
		for _, recipient := range report.Recipients {
			fate := recipient.Reason
			for _, e := range recipient.Endpoints {
				fate = fmt.Sprint(string(e.Status), e.Reason, " ", e.Missed)
			}
			fates = append(fates, recipient.TenantID+": "+fate)
		}
		want := []string{
			"*: its eventTypes do not match the event's type false", "acme: it was made after the event was published true",
			"got: delivered false", "hub: its hubId does not match the event's false", "none: it has no endpoint",
		}
		if !slices.Equal(fates, want) || !strings.Contains(report.Content, `"data":"story"`) {
			t.Errorf("%q, %s", fates, report.Content)
		}
		acmeManager := r.managerOfAcme()
		shown := string(Must(json.Marshal(Must(r.Event(ctx, acmeManager, "void", "s", nil)))))
		if !strings.Contains(shown, "story") || regexp.MustCompile(`got|hub|none\\?"|actor|\*`).MatchString(shown) {
			t.Errorf("a tenant is shown %s", shown)
		}
		if got := Must(r.Event(ctx, acme, "void", "s", nil)); got.Content != "" || got.NoContent == "" {
			t.Errorf("a reader is shown %+v", got)
		}

		sent := Must(r.SendEvent(ctx, acmeManager, "void", "s", late.ID, false))
		r.attempted(sent.ID, 1)
		if again := Must(r.SendEvent(ctx, acmeManager, "void", "s", late.ID, false)); again.ID != sent.ID {
			t.Errorf("sending it again made %+v", again)
		}
		listed := Must(r.Events(ctx, acl.Operator, "void", queue.EventFilter{ID: "s"}, db.Page{})).Items[0]
		if listed.Deliveries != 2 || !slices.Equal(listed.UnmatchedTenantIDs, []string{"hub", "none"}) {
			t.Errorf("%+v", listed)
		}
	})
}

func TestEventTypesAreThoseOfTheRetainedEventsThatTheCallerReaches(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, r := t.Context(), start(t, s)
		types := func(caller acl.Caller) string {
			return strings.Join(Must(r.EventTypes(ctx, caller, "void")).Items, " ")
		}
		r.publish(`{"type":"old","tenantId":"acme"}`)
		r.publish(`{"type":"theirs","tenantId":"acme"}`)
		s.Advance(20 * 24 * time.Hour)
		r.publish(`{"type":"theirs","tenantId":"rival"}`)
		r.publish(`{"id":"s","type":"added","tenantId":["rival"]}`)
		r.publish(`{"id":"s","type":"added","tenantId":["acme","rival"]}`)
		r.publish(`{"type":"nobodys"}`)
		if all, own := types(acl.Operator), types(acme); all != "added nobodys old theirs" || own != "added old theirs" {
			t.Errorf("%q, and for the tenant %q", all, own)
		}
		s.Advance(20 * 24 * time.Hour)
		bintest.Eventually(t, "the retention", func() bool { return types(acl.Operator) == "added nobodys theirs" })
		if own := types(acme); own != "added" {
			t.Errorf("the tenant has %q", own)
		}
	})
}

func TestEndpointGetsAnAnnouncementOnlyByName(t *testing.T) {
	all, named := endpoint.Endpoint{EventTypes: []string{"*"}}, endpoint.Endpoint{EventTypes: []string{"voidkeys.*"}}
	if all.Gets(event.KeyRevoked) || !all.Gets("a.b") || !named.Gets(event.KeyRevoked) {
		t.Error(`"*" must stand for every type but those of announcements`)
	}
}
