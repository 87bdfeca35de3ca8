package webhook_test

import (
	"context"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/delivery/webhook"
	"github.com/voidkeys/voidkeys/internal/store/db"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

func TestBadSettingsAreRefusedWithTheirCause(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s, storeOnly)
		rec := r.receiver(200, noRetries)
		create := func(spec endpoint.Spec, given string) (endpoint.Endpoint, error) {
			if spec.URL == nil {
				spec.URL = new("https://receiver.example/")
			}
			e, _, err := r.CreateEndpoint(t.Context(), acl.Operator, "void", spec, secret.Text(given))
			return e, err
		}
		for cause, spec := range map[string]endpoint.Spec{
			"url is missing":        {URL: new(" ")},
			"start with https://":   {URL: new("http://receiver.example/"), Environment: new(endpoint.Staging)},
			"set environment":       {URL: new("https://127.0.0.1/"), Environment: new(endpoint.Production)},
			"add its network":       {URL: new("http://10.0.0.1/"), Environment: new(endpoint.Development)},
			"use void, quorvyn":     {Format: new(endpoint.Format("Void"))},
			"use production":        {Environment: new(endpoint.Environment("dev"))},
			"from 0 to 8":           {RetryLimit: new(int64(9))},
			"is not a type":         {EventTypes: &[]string{"a,b"}},
			"no control characters": {TenantID: endpoint.Clearable{Set: true, Value: "a\n"}},
			"NUL":                   {Description: new("\x00")},
		} {
			_, createErr := create(spec, "")
			_, updateErr := r.UpdateEndpoint(t.Context(), acl.Operator, "void", rec.ID, spec)
			for _, err := range []error{createErr, updateErr} {
				if acl.CodeOf(err) == "" || !strings.Contains(err.Error(), cause) {
					t.Errorf("%v, want %q", err, cause)
				}
			}
		}
		_, err := r.UpdateEndpoint(t.Context(), acl.Operator, "void", rec.ID, endpoint.Spec{Environment: new(endpoint.Production)})
		Refused(t, err, acl.InvalidURL)

		const legacy = "a secret from another sender"
		standard := endpoint.Spec{Format: new(endpoint.Standard)}
		_, err = create(endpoint.Spec{}, "short")
		Refused(t, err, acl.InvalidRequest, "16 to 512")
		_, err = create(standard, legacy)
		Refused(t, err, acl.InvalidRequest, "whsec_")
		_, err = r.UpdateEndpoint(t.Context(), acl.Operator, "void", Must(create(endpoint.Spec{}, legacy)).ID, standard)
		Refused(t, err, acl.InvalidRequest, "does not fit")
	})
}

func TestNameThatTurnsPrivateIsNotDialled(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		var address atomic.Value
		address.Store("93.184.215.14")
		r := start(t, s, func(o *queue.Options) {
			o.Lookup = func(context.Context, string) ([]netip.Addr, error) {
				return []netip.Addr{netip.MustParseAddr(address.Load().(string))}, nil
			}
		})
		// It turns into the address of a server of this test, which development endpoints may reach.
		rec := r.receiver(200, noRetries)
		Must(r.UpdateEndpoint(t.Context(), acl.Operator, "void", rec.ID, endpoint.Spec{
			URL: new(strings.Replace(rec.URL, "http://127.0.0.1", "https://receiver.example", 1)), Environment: new(endpoint.Production),
		}))
		address.Store("127.0.0.1")
		if a := r.attempted(r.only(r.publish(plain)), 1).Attempts[0]; a.Error != "not sent: the host is not a public address" {
			t.Errorf("%+v", a)
		}
	})
}

func TestNewSecretTakesOverWhenItSaysAndIsNeverStoredOrLoggedPlain(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		s.Freeze()
		r := start(t, s)
		rec := r.receiver(200, noRetries)
		signsWith := func(want secret.Value) {
			t.Helper()
			r.attempted(r.only(r.publish(plain)), 1)
			last := rec.got()[len(rec.got())-1]
			if h := wire.VoidHeaders(want, s.Now(), last.body)[1]; last.header.Get(h.Name) != h.Value {
				t.Fatal("signed with another secret")
			}
			row := Must(db.Get(t.Context(), s.Store.DB(), func(tx *db.Tx) (string, error) { return db.Value[string](tx, `SELECT secret FROM endpoints`) }))
			if strings.Contains(row+s.Log(), string(want.Reveal())) {
				t.Fatal("the secret is in the database or the log")
			}
		}
		rotate := func(given string, at time.Time) secret.Value {
			_, next, err := r.RotateSecret(t.Context(), acl.Operator, "void", rec.ID, secret.Text(given), at, false)
			if err != nil {
				t.Fatal(err)
			}
			return next
		}
		second := rotate("", time.Time{})
		s.Advance(24*time.Hour - time.Second)
		signsWith(rec.secret)
		s.Advance(time.Second)
		signsWith(second)
		rotate("", time.Time{})
		signsWith(second)
		rotate("\uFEFFsaved by an editor\r\n", s.Now())
		signsWith(secret.Text("saved by an editor"))
		s.Advance(48 * time.Hour)
		signsWith(secret.Text("saved by an editor"))
	})
}

func TestDeletingAnEndpointCancelsWhatWaits(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		rec := r.receiver(200, noRetries)
		Must(r.Pause(t.Context(), acl.Operator, "void", rec.ID, ""))
		id := r.only(r.publish(plain))
		if err := r.DeleteEndpoint(t.Context(), acl.Operator, "void", rec.ID); err != nil {
			t.Fatal(err)
		}
		r.await(1, queue.Cancelled)
		_, err := r.Retry(t.Context(), acl.Operator, "void", id, false)
		Refused(t, err, acl.EndpointNotFound, "deleted")
		if left := Must(r.Endpoints(t.Context(), acl.Operator, "void", webhook.EndpointFilter{}, db.Page{})).Items; len(left)+len(rec.got())+r.publish(plain).Deliveries != 0 {
			t.Errorf("%+v is left, with %d requests", left, len(rec.got()))
		}
	})
}

func TestCascadePausesWhatATokenAimedAndCancelsWhatItQueued(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		leaked, _ := s.Token(acl.Operator, "void", acl.Admin)
		producer := start(t, s, storeOnly)
		honest, hijacked := producer.receiver(200, noRetries), producer.receiver(200, noRetries)
		Must(producer.UpdateEndpoint(t.Context(), leaked, "void", honest.ID, endpoint.Spec{Description: new("harmless")}))
		Must(producer.UpdateEndpoint(t.Context(), leaked, "void", hijacked.ID, endpoint.Spec{URL: new(hijacked.URL + "/elsewhere")}))
		forge := func() error {
			_, err := producer.Publish(t.Context(), leaked, "void", Must(event.Parse([]byte(`{"type":"forged"}`), limits)))
			return err
		}
		Must(0, forge())
		producer.publish(plain)

		created := Must(s.Tokens.Revoke(t.Context(), acl.Operator, leaked.ID, true)).Created
		if len(created) != 2 || created[0].ID != hijacked.ID || !created[0].Stopped || created[1].Name != "2 waiting" {
			t.Fatalf("%+v", created)
		}
		producer.await(2, queue.Cancelled)
		Refused(t, forge(), acl.InvalidToken) // even on a replica that has yet to poll

		r := start(t, s)
		r.await(1, queue.Delivered)
		if got := honest.got(); len(got) != 1 || strings.Contains(string(got[0].body), "forged") || len(hijacked.got()) != 0 {
			t.Errorf("%d and %d requests", len(got), len(hijacked.got()))
		}
	})
}

func TestOneTenantsBacklogCannotBeHandedToAnother(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s, storeOnly)
		rec := r.receiver(200, forTenant("typo"))
		Must(r.UpdateEndpoint(t.Context(), acl.Operator, "void", rec.ID, forTenant("t1")))
		r.publish(`{"type":"a","tenantId":"t1"}`)
		for _, other := range []string{"t2", ""} {
			_, err := r.UpdateEndpoint(t.Context(), acl.Operator, "void", rec.ID, forTenant(other))
			Refused(t, err, acl.Conflict, "waiting")
		}
		Must(r.UpdateEndpoint(t.Context(), acl.Operator, "void", rec.ID, forTenant("*")))
	})
}

func TestOneTenantsFailuresCannotBeReplayedToAnother(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r, spec := start(t, s), noRetries
		spec.TenantID = endpoint.Clearable{Set: true, Value: "t1"}
		rec := r.receiver(500, spec)
		theirs := r.only(r.publish(`{"type":"a","tenantId":"t1"}`))
		r.await(1, queue.Failed)
		spec.TenantID.Value = "t2"
		Must(r.UpdateEndpoint(t.Context(), acl.Operator, "void", rec.ID, spec))
		Must(r.Resume(t.Context(), acl.Operator, "void", rec.ID))
		ours := r.only(r.publish(`{"type":"a","tenantId":"t2"}`))
		r.await(2, queue.Failed)

		_, err := r.Retry(t.Context(), acl.Operator, "void", theirs, false)
		Refused(t, err, acl.InvalidRequest, "has changed")
		if n := Must(r.Replay(t.Context(), acl.Operator, "void", rec.ID, queue.Replay{Since: time.Unix(1, 0)})).Deliveries; n != 1 {
			t.Errorf("%d deliveries were replayed, want 1", n)
		}
		r.attempted(ours, 2)
		r.attempted(theirs, 1)
	})
}
