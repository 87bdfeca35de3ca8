package instance_test

import (
	"errors"
	"testing"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/recovery/resume"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

const cure = `"voidkeys resume"`

func suspend(t *testing.T, s *storetest.Fixture) {
	check(t, s.Store.Change(t.Context(), acl.Operator, func(c *store.Change) error { return store.Suspend(c, "restore") }))
}

func resumeStore(t *testing.T, s *store.Store, choice resume.Choice) {
	check(t, storetest.Must(resume.Prepare(t.Context(), s, choice)).Apply(t.Context(), s))
}

func TestSuspendedTokenAndAllThatCameOfItWaitForResume(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *storetest.Fixture) {
		ctx, replica := t.Context(), s.Replica()
		admin, presented := s.Token(acl.Operator, "void", acl.Admin)
		stolen, stolenSecret := s.Token(acl.Operator, "void", acl.Sign)
		access := s.Tokens.SealAccess(token.Token{ID: admin.ID}.NewAccess(s.Now()))
		uses := func() []error {
			_, bySecret := replica.View.Authenticate(ctx, presented)
			_, byAccess := replica.View.Authenticate(ctx, access.Reveal())
			_, _, byLink := replica.Sessions.StartLink(ctx, token.Grant{TokenID: admin.ID, Project: "void", Tenant: "acme", Scopes: []acl.Scope{acl.Read}})
			return []error{bySecret, byAccess, byLink, replica.Store.Change(ctx, admin, func(*store.Change) error { return nil })}
		}
		check(t, errors.Join(uses()...))

		suspend(t, s)
		_, err := replica.Signer.Snapshot(ctx, stolen, "void", wire.SnapshotOf([]byte("at once")))
		storetest.Refused(t, err, acl.InvalidToken, cure)
		for _, err := range uses() {
			storetest.Refused(t, err, acl.InvalidToken, cure)
		}
		later, laterSecret := s.Token(acl.Operator, "void", acl.Sign)
		storetest.Must(replica.View.Authenticate(ctx, laterSecret))
		for _, listed := range storetest.Must(s.Tokens.List(ctx, acl.Operator, "void", db.Page{})).Items {
			if listed.Suspended != (listed.ID != later.ID) {
				t.Errorf("token %s is listed with suspended %v", listed.ID, listed.Suspended)
			}
		}

		storetest.Must(s.Tokens.Revoke(ctx, acl.Operator, stolen.ID, false))
		resumeStore(t, s.Store, resume.Choice{})
		check(t, replica.Store.Sync(ctx))
		check(t, errors.Join(uses()...))
		_, err = replica.View.Authenticate(ctx, stolenSecret)
		storetest.Refused(t, err, acl.InvalidToken, "revoked")
	})
}

func TestNoDamageToOneRowResumes(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *storetest.Fixture) {
		_, presented := s.Token(acl.Operator, "void", acl.Sign)
		suspend(t, s)
		resumeStore(t, s.Store, resume.Choice{})
		older := s.Keep("suspension")
		suspend(t, s)
		undo := s.Keep("suspension")
		for _, damage := range []func(){
			older,
			func() { s.SQL(`DELETE FROM suspension`) },
			func() { s.SQL(`UPDATE suspension SET reason = '', changed_serial = 99`) },
			func() { s.SQL(`UPDATE audit SET actor = 'x' WHERE action = 'store.suspended'`) },
		} {
			damage()
			_, err := s.Replica().View.Authenticate(t.Context(), presented)
			storetest.Refused(t, err, acl.InvalidToken, cure)
			undo()
		}
	})
}

func TestResumptionOfALostHistoryEndsNoSuspension(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *storetest.Fixture) {
		_, presented := s.Token(acl.Operator, "void", acl.Sign)
		goBack := s.Keep("changes", "audit")
		suspend(t, s)
		resumeStore(t, s.Store, resume.Choice{})
		lostResumption := s.Keep("suspension")
		goBack()
		suspend(t, s)
		lostResumption()
		_, err := s.Replica().View.Authenticate(t.Context(), presented)
		storetest.Refused(t, err, acl.InvalidToken, cure)
	})
}

func TestHeldEndpointGetsNothingUntilResume(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *storetest.Fixture) {
		ctx, webhooks := t.Context(), s.Run(onLoopback(true)).Webhooks
		add := func(box *inbox) (string, secret.Value) {
			spec := endpoint.Spec{URL: &box.url, Format: new(endpoint.Standard), Environment: new(endpoint.Development)}
			e, shared, err := webhooks.CreateEndpoint(ctx, acl.Operator, "void", spec, secret.Value{})
			check(t, err)
			return e.ID, shared
		}
		held, unwanted, later := newInbox(t), newInbox(t), newInbox(t)
		heldID, heldSecret := add(held)
		paused, _ := add(unwanted)
		deleted, _ := add(unwanted)
		suspend(t, s)
		_, laterSecret := add(later)
		publish(t, webhooks, `{"type":"a"}`)
		later.next(t, laterSecret)
		e := storetest.Must(webhooks.Endpoint(ctx, acl.Operator, "void", heldID))
		if !e.Held || e.Health != (endpoint.Health{Waiting: 1}) || len(held.requests) > 0 {
			t.Fatalf("the held endpoint is %+v, after %d requests", e, len(held.requests))
		}

		resumeStore(t, s.Store, resume.Choice{Pause: []string{paused}, Delete: []string{deleted}})
		held.next(t, heldSecret)
		_, err := webhooks.Endpoint(ctx, acl.Operator, "void", deleted)
		storetest.Refused(t, err, acl.EndpointNotFound)
		if e := storetest.Must(webhooks.Endpoint(ctx, acl.Operator, "void", paused)); e.Status != endpoint.Paused || e.Held || len(unwanted.requests) > 0 {
			t.Errorf("the paused endpoint is %+v, after %d requests", e, len(unwanted.requests))
		}
	})
}
