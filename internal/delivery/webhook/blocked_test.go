package webhook_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// revoke asks again if the first revocation would not wait for the ledger, as on a busy machine.
func (r *rig) revoke(keyID string, keep project.Keep) {
	r.t.Helper()
	revoke := func() (unkept error) {
		return Must(r.replica.Projects.Revoke(r.t.Context(), acl.Operator, "void", project.Revocation{KeyID: keyID, Reason: "leak", Keep: keep})).Unkept
	}
	if revoke() != nil {
		Must(0, revoke())
	}
}

func (r *rig) entry(sig wire.Signature) ledger.Listed {
	return Must(r.Ledger.Find(r.t.Context(), "void", sig.Sig))
}

// carried waits for a delivery's nth attempt, and returns the signature that it carried.
func (r *rig) carried(id string, n int) wire.Signature {
	r.t.Helper()
	r.attempted(id, n)
	var body struct {
		Document struct {
			Signature wire.Signature `json:"snapshotSignature"`
		} `json:"document"`
	}
	Must(0, json.Unmarshal(Must(r.Body(r.t.Context(), acl.Operator, "void", id)), &body))
	return body.Document.Signature
}

// blocked waits until the queue has put a delivery to rest, and returns why.
func (r *rig) blocked(id string) string {
	r.t.Helper()
	var d queue.Delivery
	bintest.Eventually(r.t, "a blocked delivery", func() bool {
		d = Must(r.Delivery(r.t.Context(), acl.Operator, "void", id))
		return d.Blocked != "" && d.NextAttemptAt.Sub(r.Now()).Minutes() > 1
	})
	return d.Blocked
}

func TestBlockedDeliveryCostsNothingAndGoesOnWhenMoreIsKept(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		producer, _ := s.Token(acl.Operator, "void", acl.Publish, acl.Sign)
		ctx, r := t.Context(), start(t, s)
		rec := r.receiver(200, noRetries)
		Must(r.Pause(ctx, acl.Operator, "void", rec.ID, ""))
		given := r.publishAs(producer, withSnapshot)
		id, old := r.only(given), given.SnapshotSignature
		Must(s.Tokens.Revoke(ctx, acl.Operator, producer.ID, false))
		r.revoke(old.KeyID, project.Keep{})
		Must(r.Resume(ctx, acl.Operator, "void", rec.ID))

		why := r.blocked(id)
		r.attempted(r.only(r.publish(plain)), 1)
		if health := r.endpoint(rec).Health; !strings.Contains(why, "not kept") || len(rec.got()) != 1 || !health.LastFailureAt.IsZero() {
			t.Errorf("blocked as %q, with %d requests and %+v", why, len(rec.got()), health)
		}

		r.revoke(old.KeyID, project.Keep{All: true})
		copied := r.entry(r.carried(id, 1))
		if copied.Actor != producer.ID || copied.CopyOf != old.Sig || r.attempted(id, 1).Blocked != "" {
			t.Errorf("the copy is %+v", copied)
		}
	})
}

func TestOnlyAnAdminSignsAVoidSnapshotAgainAndOnlyOnce(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		admin, _ := s.Token(acl.Operator, "void", acl.Admin)
		manager, _ := s.Token(acl.Operator, "void", acl.Endpoints)
		ctx, r := t.Context(), start(t, s)
		rec, other := r.receiver(400, spec(t, `{"retryLimit":5}`)), r.receiver(400, noRetries)
		given := r.publish(withSnapshot)
		id, sibling := r.list(queue.Filter{EndpointID: rec.ID})[0].ID, r.await(1, queue.Failed)[0].ID
		r.attempted(id, 1)
		r.revoke(given.SnapshotSignature.KeyID, project.Keep{})

		for _, dry := range []bool{true, false} {
			got := Must(r.Replay(ctx, manager, "void", other.ID, queue.Replay{Since: sinceEver.Since, DryRun: dry}))
			if failed := r.list(queue.Filter{Status: queue.Failed}); got != (queue.Replayed{Deliveries: 1, Blocked: 1}) || dry != (len(failed) == 1) {
				t.Errorf("dry run %t: %+v, leaving %+v", dry, got, failed)
			}
		}
		r.blocked(sibling)
		tenant := admin
		tenant.Tenant = "acme"
		for _, caller := range []acl.Caller{manager, tenant} {
			_, err := r.Retry(ctx, caller, "void", id, true)
			Refused(t, err, acl.MissingScope)
			_, err = r.Replay(ctx, caller, "void", other.ID, queue.Replay{Since: sinceEver.Since, SignAgain: true})
			Refused(t, err, acl.MissingScope)
		}

		Must(r.Retry(ctx, admin, "void", id, true))
		fresh := r.carried(id, 2)
		audited := slices.ContainsFunc(r.records("delivery.retried"), func(a store.Record) bool { return a.Actor == admin.ID && a.Detail["signedAgain"] == "true" })
		if e := r.entry(fresh); e.Actor != admin.ID || e.CopyOf != "" || !audited || r.carried(sibling, 2) != fresh {
			t.Errorf("the entry is %+v; audited: %t", e, audited)
		}

		// The admin's word was for the first signature alone.
		r.revoke(fresh.KeyID, project.Keep{})
		Must(r.Retry(ctx, manager, "void", id, false))
		r.blocked(id)
		got := Must(r.Replay(ctx, admin, "void", rec.ID, queue.Replay{Since: sinceEver.Since, SignAgain: true}))
		if got != (queue.Replayed{Deliveries: 1, SignedAgain: 1}) || !r.entry(r.carried(id, 3)).Standing.Stands() {
			t.Errorf("%+v", got)
		}
	})
}

func TestNoCopyIsMadeWhileTheLedgerIsOff(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, r := t.Context(), start(t, s)
		setMode := func(mode keyring.LedgerMode) {
			Must(r.replica.Projects.Update(ctx, acl.Operator, "void", keyring.PolicyChange{Ledger: &mode}))
		}
		r.receiver(200, noRetries)
		id := r.only(r.publish(withSnapshot))
		old := r.carried(id, 1)
		r.revoke(old.KeyID, project.Keep{All: true})
		setMode(keyring.Off)
		Must(r.Retry(ctx, acl.Operator, "void", id, false))
		if why := r.blocked(id); !strings.Contains(why, "ledger is off") {
			t.Error(why)
		}
		setMode(keyring.Require)
		if e := r.entry(r.carried(id, 2)); e.CopyOf != old.Sig {
			t.Errorf("%+v", e)
		}
	})
}

func TestVoidingASignatureWithdrawsItsCopiesAndTheirs(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, r := t.Context(), start(t, s)
		r.receiver(200, noRetries)
		id := r.only(r.publish(withSnapshot))
		chain := []wire.Signature{r.carried(id, 1)}
		for i := range 2 {
			r.revoke(chain[i].KeyID, project.Keep{All: true})
			Must(r.Retry(ctx, acl.Operator, "void", id, false))
			chain = append(chain, r.carried(id, i+2))
		}
		bystander := r.publish(`{"type":"a","document":{"snapshotBytes":"aG8="}}`).SnapshotSignature

		nothing := project.Keep{Nothing: true}
		if n := Must(r.replica.Projects.PreviewRevocation(ctx, acl.Operator, "void", chain[0].KeyID, nothing)).Copies; n != 2 {
			t.Errorf("the preview counts %d copies, want 2", n)
		}
		r.revoke(chain[0].KeyID, nothing)
		for i, sig := range chain {
			if got := r.entry(sig).Standing; got != ledger.Voided {
				t.Errorf("signature %d is %s", i, got)
			}
		}
		if got := r.entry(bystander).Standing; got != ledger.StillKept {
			t.Errorf("an honest signature by the last copy's key is %s", got)
		}
		Must(r.Retry(ctx, acl.Operator, "void", id, false))
		r.blocked(id)
	})
}

func TestEachChangeToWhatIsKeptIsAnnouncedOnce(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r := start(t, s)
		r.receiver(200, spec(t, `{"eventTypes":["voidkeys.key.revoked"]}`))
		keyID := r.publish(withSnapshot).SnapshotSignature.KeyID
		r.revoke(keyID, project.Keep{All: true})
		r.revoke(keyID, project.Keep{Nothing: true})
		r.revoke(keyID, project.Keep{All: true})
		changes := len(r.records("key.kept")) // the first came with the revocation, and finishing may add one
		r.await(changes, queue.Delivered)
		r.settle()
		if n := len(r.list(queue.Filter{EventType: "voidkeys.key.revoked"})); n != changes || changes < 3 {
			t.Errorf("%d announcements of %+v", n, r.records("key.kept"))
		}
	})
}
