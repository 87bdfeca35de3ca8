package webhook_test

import (
	"fmt"
	"testing"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/store/db"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// wantReadable checks which of some events a caller is shown the content of.
func (r *rig) wantReadable(caller acl.Caller, want map[string]bool) {
	r.t.Helper()
	for id, readable := range want {
		if got := Must(r.Event(r.t.Context(), caller, "void", id, nil)); (got.Content != "") != readable || (got.NoContent == "") != readable {
			r.t.Errorf("%s is shown as %q, or not since %q", id, got.Content, got.NoContent)
		}
	}
}

func TestTenantCannotFetchWhatAnOperatorsPauseHoldsBack(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, r := t.Context(), start(t, s)
		tenant, rec := r.managerOfAcme(), r.receiver(200, ownedBy("acme"))
		r.attempted(r.only(r.publish(`{"id":"sent","type":"a","tenantId":"acme"}`)), 1)
		Must(r.PauseTenant(ctx, acl.Operator, "void", "acme", "unpaid"))
		Must(r.Pause(ctx, acl.Operator, "void", rec.ID, ""))
		r.publish(`{"id":"held","type":"a","tenantId":"acme"}`)
		r.publish(`{"id":"unmatched","type":"a","tenantId":"acme","hubId":"sport"}`)
		onlySent := map[string]bool{"sent": true, "held": false, "unmatched": false}

		Must(r.ResumeTenant(ctx, acl.Operator, "void", "acme"))
		r.wantReadable(tenant, onlySent)
		Must(r.PauseTenant(ctx, acl.Operator, "void", "acme", "unpaid"))
		Must(r.Resume(ctx, acl.Operator, "void", rec.ID))
		r.wantReadable(tenant, onlySent)
		r.wantReadable(acl.Operator, map[string]bool{"held": true})
		Must(r.ResumeTenant(ctx, acl.Operator, "void", "acme"))
		r.wantReadable(tenant, map[string]bool{"held": true, "unmatched": true})
	})
}

func TestTenantCannotFetchASnapshotWhoseSignatureIsVoid(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, r := t.Context(), start(t, s)
		tenant := r.managerOfAcme()
		forged := r.publish(`{"id":"forged","type":"a","tenantId":"acme","document":{"snapshotBytes":"aGk="}}`)
		r.wantReadable(tenant, map[string]bool{"forged": true})
		Must(r.replica.Projects.Revoke(ctx, acl.Operator, "void", project.Revocation{KeyID: forged.SnapshotSignature.KeyID, Reason: "leak"}))
		r.wantReadable(tenant, map[string]bool{"forged": false})
		r.wantReadable(acl.Operator, map[string]bool{"forged": true})
	})
}

func TestEventsOfAnActorIncludeThoseToWhichItAddedTenants(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		thief, _ := s.Token(acl.Operator, "void", acl.Publish)
		adder, _ := s.Token(acl.Operator, "void", acl.Publish)
		ctx, r := t.Context(), start(t, s, storeOnly)
		for _, id := range []string{"widened", "untouched", "other"} {
			r.publish(`{"id":"` + id + `","type":"a","tenantId":"acme"}`)
		}
		r.publishAs(thief, `{"id":"widened","type":"a","tenantId":["acme","fence"]}`)
		r.publishAs(adder, `{"id":"other","type":"a","tenantId":["acme","x `+thief.ID+` y"]}`)
		r.publishAs(thief, `{"id":"own","type":"a","tenantId":"acme"}`)
		r.publishAs(thief, `{"id":"own","type":"a","tenantId":["acme","fence"]}`)

		var ids []string
		for _, e := range Must(r.Events(ctx, acl.Operator, "void", queue.EventFilter{Actor: thief.ID}, db.Page{})).Items {
			ids = append(ids, e.ID)
		}
		if fmt.Sprint(ids) != "[own widened]" {
			t.Errorf("the events are %q", ids)
		}
		if revoked := Must(s.Tokens.Revoke(ctx, acl.Operator, adder.ID, false)); len(revoked.Published) != 1 {
			t.Errorf("a revocation does not point to the event: %+v", revoked)
		}
	})
}
