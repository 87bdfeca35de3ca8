package webhook_test

import (
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

var sinceEver = queue.Replay{Since: time.Unix(1, 0)}

func TestRetryDoesNotMakeAForgeryGood(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		leaked, _ := s.Token(acl.Operator, "void", acl.Publish, acl.Sign)
		ctx, r := t.Context(), start(t, s)
		rec := r.receiver(500, noRetries)
		forged := r.publishAs(leaked, withSnapshot)
		id := r.await(1, queue.Failed)[0].ID
		Must(s.Tokens.Revoke(ctx, acl.Operator, leaked.ID, false))
		Must(r.replica.Projects.Revoke(ctx, acl.Operator, "void", project.Revocation{KeyID: forged.SnapshotSignature.KeyID, Reason: "leak"}))
		Must(r.Retry(ctx, acl.Operator, "void", id, false))
		r.settle()
		if len(rec.got()) != 1 || r.entries() != 1 {
			t.Errorf("the forgery was sent %d times, and signed %d times", len(rec.got()), r.entries())
		}
	})
}

func TestReplacedTokenBlocksNobodysReplay(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		replaced, _ := s.Token(acl.Operator, "void", acl.Endpoints)
		customer, _ := s.Token(acl.Operator, "void", acl.Endpoints)
		ctx, r := t.Context(), start(t, s)
		rec := r.receiver(400, spec(t, `{"tenantId":"acme","retryLimit":0}`))
		Must(r.SendTest(ctx, replaced, "void", rec.ID))
		r.publish(`{"type":"a","tenantId":"acme"}`)
		r.await(2, queue.Failed)
		Must(s.Tokens.Revoke(ctx, acl.Operator, replaced.ID, false))
		got, err := r.Replay(ctx, customer, "void", rec.ID, sinceEver)
		if err != nil || got != (queue.Replayed{Deliveries: 2}) {
			t.Errorf("%+v, %v", got, err)
		}
	})
}

func TestCascadeCancelsWhatOthersReplayed(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		leaked, _ := s.Token(acl.Operator, "void", acl.Publish)
		customer, _ := s.Token(acl.Operator, "void", acl.Endpoints)
		ctx, r := t.Context(), start(t, s)
		rec := r.receiver(400, spec(t, `{"tenantId":"acme","retryLimit":0}`))
		r.publishAs(leaked, `{"type":"a","tenantId":"acme"}`)
		r.await(1, queue.Failed)
		Must(r.Pause(ctx, acl.Operator, "void", rec.ID, ""))
		Must(r.Replay(ctx, customer, "void", rec.ID, sinceEver))
		Must(s.Tokens.Revoke(ctx, acl.Operator, leaked.ID, true))
		if got := r.list(queue.Filter{}); got[0].Status != queue.Cancelled {
			t.Errorf("%+v", got)
		}
	})
}
