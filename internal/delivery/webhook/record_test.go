package webhook_test

import (
	"bytes"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/delivery/webhook"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/store/db"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

func spec(t *testing.T, text string) (s endpoint.Spec) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		t.Fatal(err)
	}
	return s
}

func (r *rig) publishAs(caller acl.Caller, body string) queue.Receipt {
	return Must(r.Publish(r.t.Context(), caller, "void", Must(event.Parse([]byte(body), limits))))
}

func TestBodyIsWhatWasSentWhateverHasChangedSince(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, r := t.Context(), start(t, s)
		rec := r.receiver(200, spec(t, `{"format":"quorvyn","tenantId":"a"}`))
		Must(r.Pause(ctx, acl.Operator, "void", rec.ID, ""))
		id := r.only(r.publish(`{"type":"a","tenantId":["a","b"],"document":{"snapshotBytes":"aGk="}}`))
		_, err := r.Body(ctx, acl.Operator, "void", id)
		Refused(t, err, acl.NotSent)
		Must(r.Resume(ctx, acl.Operator, "void", rec.ID))
		a, got := r.attempted(id, 1).Attempts[0], rec.got()[0]
		if a.URL != rec.URL || a.KeyID != got.header.Get("X-Quorvyn-Key-Id") || strconv.FormatInt(a.Timestamp, 10) != got.header.Get("X-Quorvyn-Timestamp") {
			t.Errorf("%+v was sent with %v", a, got.header)
		}

		Must(r.UpdateEndpoint(ctx, acl.Operator, "void", rec.ID, spec(t, `{"format":"void","tenantId":"b","url":"http://127.0.0.1:1/"}`)))
		Must(r.replica.Projects.Revoke(ctx, acl.Operator, "void", project.Revocation{KeyID: a.KeyID, Reason: "stolen"}))
		signed := strings.Count(s.Log(), `"signed `)
		if body := Must(r.Body(ctx, acl.Operator, "void", id)); !bytes.Equal(body, got.body) || strings.Count(s.Log(), `"signed `) != signed {
			t.Errorf("got %s, want %s and no signing", body, got.body)
		}
		reader, _ := s.Token(acl.Operator, "void", acl.Read)
		_, err = r.Body(ctx, reader, "void", id)
		Refused(t, err, acl.MissingScope)
	})
}

func TestEachEndpointSeesOnlyItsOwnTenantOfAList(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r, receivers := start(t, s), map[string]*receiver{}
		for _, tenant := range []string{"acme", "zenith", "unlisted", "*", ""} {
			receivers[tenant] = r.receiver(200, forTenant(tenant))
		}
		if got := r.publish(`{"id":"1","type":"a","tenantId":["zenith","acme","nobody","acme"]}`); got.Deliveries != 3 {
			t.Fatalf("%+v", got)
		}
		r.await(3, queue.Delivered)
		for tenant, want := range map[string]string{"acme": `,"tenantId":"acme"`, "zenith": `,"tenantId":"zenith"`, "*": ""} {
			_, rest, _ := strings.Cut(string(receivers[tenant].got()[0].body), `Z"`)
			want += `,"webhookId":"` + receivers[tenant].ID + `","document":null}`
			if rest != want {
				t.Errorf("%s got %s, want %s", tenant, rest, want)
			}
		}
		if !r.publish(`{"id":"1","type":"a","tenantId":["acme","nobody","zenith"]}`).Duplicate {
			t.Error("the same tenants in another order are another event")
		}
		_, err := r.Publish(t.Context(), acl.Operator, "void", Must(event.Parse([]byte(`{"id":"1","type":"a","tenantId":["acme"]}`), limits)))
		Refused(t, err, acl.EventConflict)
	})
}

func TestRevocationPointsToEveryEventOfTheTokenAndOnlyAnAdminSendsOneAgain(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		leaked, _ := s.Token(acl.Operator, "void", acl.Publish)
		manager, _ := s.Token(acl.Operator, "void", acl.Endpoints)
		ctx, r := t.Context(), start(t, s)
		rec := r.receiver(400, spec(t, `{"tenantId":"a%","retryLimit":0}`))
		r.publish(`{"id":"honest","type":"x","tenantId":"ab"}`)
		id := r.only(r.publishAs(leaked, `{"id":"sent","type":"x","tenantId":["a%","b"]}`))
		r.publishAs(leaked, `{"id":"unwanted","type":"y"}`)
		r.await(1, queue.Failed)
		Must(r.Retry(ctx, manager, "void", id, false))
		r.attempted(id, 2)

		published := Must(s.Tokens.Revoke(ctx, acl.Operator, leaked.ID, true)).Published
		if len(published) != 1 || published[0].URL != "/api/projects/void/events?actor="+leaked.ID {
			t.Errorf("%+v", published)
		}
		for want, f := range map[string]queue.EventFilter{
			"unwanted:0 sent:1 honest:0 ": {}, "unwanted:0 sent:1 ": {Actor: leaked.ID}, "sent:1 ": {TenantID: "a%"},
			"sent:1 honest:0 ": {Type: "x"}, "honest:0 ": {ID: "honest"}, "": {Since: s.Now().Add(time.Second)},
		} {
			got := ""
			for _, ev := range Must(r.Events(ctx, acl.Operator, "void", f, db.Page{})).Items {
				got += fmt.Sprint(ev.ID, ":", ev.Deliveries, " ")
				if (ev.Reason == "") != (ev.Deliveries > 0) || s.Now().Sub(ev.CreatedAt).Abs() > time.Hour {
					t.Errorf("%+v", ev)
				}
			}
			if got != want {
				t.Errorf("%+v lists %q, want %q", f, got, want)
			}
		}

		_, err := r.Retry(ctx, manager, "void", id, false)
		Refused(t, err, acl.MissingScope, "revoked")
		if got := Must(r.Replay(ctx, manager, "void", rec.ID, sinceEver)); got.Deliveries != 0 || !strings.Contains(got.Warning, "Left out: 1") {
			t.Errorf("%+v", got)
		}
		retried := Must(r.Retry(ctx, acl.Operator, "void", id, false))
		r.attempted(id, 3)
		replayed := Must(r.Replay(ctx, acl.Operator, "void", rec.ID, queue.Replay{Since: time.Unix(1, 0)}))
		if !strings.Contains(retried.Warning, leaked.ID) || !strings.Contains(replayed.Warning, leaked.ID) {
			t.Errorf("warned with %q and %q", retried.Warning, replayed.Warning)
		}
	})
}

func TestOwnHeadersAreSentToTheirHostAndShownNowhere(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		const value = "hunter2hunter2/x"
		ctx, r := t.Context(), start(t, s)
		rec := r.receiver(200, spec(t, `{"headers":{"authorization":"Bearer `+value+`\r\n"},"retryLimit":0}`))
		rec.answer(func(w http.ResponseWriter, got request) {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprint(w, strings.ReplaceAll(got.header.Get("Authorization"), "/", `\/`))
		})
		Must(r.UpdateEndpoint(ctx, acl.Operator, "void", rec.ID, endpoint.Spec{URL: new(rec.URL + "/moved")}))
		d := r.attempted(r.only(r.publish(plain)), 1)
		var backup strings.Builder
		if err := s.Backup(ctx, &backup); err != nil || rec.got()[0].header.Get("Authorization") != "Bearer "+value {
			t.Fatalf("%v, sent %v", err, rec.got()[0].header)
		}
		shown := string(Must(json.Marshal([]any{d, r.endpoint(rec), r.records("")}))) + s.Log() + backup.String()
		if strings.Contains(shown, "hunter2") || !strings.Contains(shown, `"headerNames":["Authorization"]`) {
			t.Errorf("%s", shown)
		}

		other := r.receiver(200, forTenant("other"))
		moved := Must(r.UpdateEndpoint(ctx, acl.Operator, "void", rec.ID, endpoint.Spec{URL: &other.URL}))
		r.attempted(r.only(r.publish(plain)), 1)
		if other.got()[0].header.Get("Authorization") != "" || moved.HeaderNames != nil || moved.Warning == "" {
			t.Errorf("%+v, sent %v", moved, other.got()[0].header)
		}

		for headers, cause := range map[string]string{
			`{"X-A":"hunter2\r\nX-B: 1"}`: "one line", `{"X-A":"hunter2\u0000"}`: "one line", `{"X-A":""}`: "one line",
			`{"X-A: hunter2":"1"}`: "no colon", `{"X-A\r\nX-B":"1"}`: "no colon", `{"x-a":"1","X-A":"2"}`: "twice",
			`{"x-void-signature":"1"}`: "controls", `{"Webhook_Id":"1"}`: "controls", `{"Host":"a"}`: "controls",
			`{"Content-Length":"1"}`: "controls", `{"transfer-encoding":"chunked"}`: "controls",
		} {
			_, err := r.UpdateEndpoint(ctx, acl.Operator, "void", rec.ID, spec(t, `{"headers":`+headers+`}`))
			Refused(t, err, acl.InvalidRequest, cause)
			if strings.Contains(err.Error(), "hunter2") {
				t.Error(err)
			}
		}
	})
}

func TestNameIsUniqueInItsProjectAndTenant(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, r := t.Context(), start(t, s, storeOnly)
		first := r.receiver(200, spec(t, `{"name":"crm","tenantId":"a"}`))
		second := r.receiver(200, spec(t, `{"name":"crm","tenantId":"b"}`))
		again := spec(t, `{"name":"crm","tenantId":"a","url":"https://receiver.example/","environment":"staging"}`)
		_, _, err := r.CreateEndpoint(ctx, acl.Operator, "void", again, secret.Value{})
		Refused(t, err, acl.EndpointExists, first.ID)
		_, err = r.UpdateEndpoint(ctx, acl.Operator, "void", second.ID, again)
		Refused(t, err, acl.EndpointExists, first.ID)
		for want, f := range []webhook.EndpointFilter{{Name: "cr"}, {Name: "crm", TenantID: "b"}, {Name: "crm"}} {
			if got := Must(r.Endpoints(ctx, acl.Operator, "void", f, db.Page{})).Items; len(got) != want {
				t.Errorf("%+v lists %+v", f, got)
			}
		}
		if err := r.DeleteEndpoint(ctx, acl.Operator, "void", first.ID); err != nil {
			t.Fatal(err)
		}
		Must(r.UpdateEndpoint(ctx, acl.Operator, "void", second.ID, again))
	})
}

func TestOfficialLibraryPassesWithEitherSecretUntilTheNewOneTakesOver(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		rec := r.receiver(200, spec(t, `{"format":"standard"}`))
		e, next, err := r.RotateSecret(t.Context(), acl.Operator, "void", rec.ID, secret.Text("whsec_c2hvcnQgYnV0IGxlZ2Fs"), time.Time{}, false)
		if err != nil || !strings.Contains(e.Warning, "15 bytes") {
			t.Fatalf("%v, warned with %q", err, e.Warning)
		}
		for i, oldPasses := range []bool{true, false} {
			r.attempted(r.only(r.publish(plain)), 1)
			verify := func(shared secret.Value) error {
				return Must(standardwebhooks.NewWebhook(string(shared.Reveal()))).VerifyIgnoringTimestamp(rec.got()[i].body, rec.got()[i].header)
			}
			if verify(next) != nil || (verify(rec.secret) == nil) != oldPasses {
				t.Errorf("request %d: the old secret gives %v, and the new one %v", i, verify(rec.secret), verify(next))
			}
			s.Advance(webhook.SecretNotice)
		}
	})
}

func TestCascadeFindsAnEndpointThatOthersHaveChangedSince(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		leaked, _ := s.Token(acl.Operator, "void", acl.Endpoints)
		ctx, r := t.Context(), start(t, s, storeOnly)
		rec := r.receiver(200, noRetries)
		Must(r.UpdateEndpoint(ctx, leaked, "void", rec.ID, endpoint.Spec{URL: new(rec.URL + "/elsewhere")}))
		for range 2 {
			admin, _ := s.Token(acl.Operator, "void", acl.Admin)
			if _, _, err := r.RotateSecret(ctx, admin, "void", rec.ID, secret.Value{}, time.Time{}, true); err != nil {
				t.Fatal(err)
			}
		}
		if created := Must(s.Tokens.Revoke(ctx, acl.Operator, leaked.ID, true)).Created; len(created) != 1 || r.endpoint(rec).Status != endpoint.Paused {
			t.Errorf("%+v", created)
		}
	})
}

func TestAnnouncementsGoOnceToThoseWhoAskForThem(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, r := t.Context(), start(t, s)
		start(t, s)
		all := r.receiver(200, spec(t, `{"eventTypes":["*"],"tenantId":"*"}`))
		operator := r.receiver(200, spec(t, `{"eventTypes":["voidkeys.*"],"tenantId":"*","hubId":"*"}`))
		tenant := r.receiver(200, spec(t, `{"eventTypes":["voidkeys.key.revoked","voidkeys.endpoint.paused"],"tenantId":"a"}`))
		own, foreign := r.receiver(200, forTenant("a")), r.receiver(200, forTenant("b"))
		Must(r.Pause(ctx, acl.Operator, "void", own.ID, ""))
		Must(r.Pause(ctx, acl.Operator, "void", foreign.ID, ""))
		key, _ := Must(s.Projects.Get(ctx, acl.Operator, "void")).Ring.Active(s.Now())
		Must(s.Projects.Revoke(ctx, acl.Operator, "void", project.Revocation{KeyID: key.ID, Reason: "stolen"})) // by a command

		r.await(4+2, queue.Delivered)
		s.SQL(`UPDATE announced SET audit_seq = 0`)
		r.settle()
		var heard string
		for _, got := range tenant.got() {
			heard += string(got.body)
		}
		if len(all.got()) != 0 || len(operator.got()) != 4 || len(tenant.got()) != 2 ||
			!strings.Contains(heard, `"data":{"keyId":"`+key.ID+`"}`) || !strings.Contains(heard, `"data":{"endpointId":"`+own.ID+`"}`) {
			t.Errorf("%d, %d and %d requests; the tenant heard %s", len(all.got()), len(operator.got()), len(tenant.got()), heard)
		}
		if got := r.publish(`{"type":"voidkeys.key.revoked"}`); got.Deliveries != 2 {
			t.Errorf("a producer's event of that type: %+v", got)
		}
	})
}
