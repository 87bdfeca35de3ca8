package webhook_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

const libel = "the minister took the money, says nobody"

// story has the libel in its members, its document and its snapshot, which is repeated.
func story(id string, repeats int) string {
	snapshot := base64.StdEncoding.EncodeToString([]byte(strings.Repeat(libel, repeats)))
	return fmt.Sprintf(`{"id":%q,"type":"a.b","data":%q,"document":{"title":%[2]q,"snapshotBytes":%q}}`, id, libel, snapshot)
}

func quoteLibel(status int) func(http.ResponseWriter, request) {
	return func(w http.ResponseWriter, _ request) { http.Error(w, libel, status) }
}

// ciphertexts returns what the store holds of an event and of the replies to it.
func (r *rig) ciphertexts(id string) (all [][]byte) {
	for _, text := range Must(db.Strings(r.Store.DB().Direct(r.t.Context()), `SELECT content FROM events WHERE id = $1 AND length(content) > 0
		UNION ALL SELECT replies FROM deliveries WHERE event_id = $1 AND length(replies) > 0`, id)) {
		all = append(all, []byte(text))
	}
	return all
}

// holders names the places that hold any of the secrets. The files come first, since a backup scrubs them.
func (r *rig) holders(secrets ...[]byte) []string {
	found := FilesHolding(r.t, r.Config, secrets...)
	if BackupHolds(r.t.Context(), r.Instance, secrets...) {
		found = append(found, "a new backup")
	}
	return found
}

func TestErasedEventIsGoneFromEveryRouteBackupAndFile(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r, ctx := start(t, s), t.Context()
		healthy, failing := r.receiver(200, endpoint.Spec{}), r.receiver(500, endpoint.Spec{})
		healthy.answer(quoteLibel(200))
		failing.answer(quoteLibel(500))
		receipts := []queue.Receipt{r.publish(story("small", 1)), r.publish(story("large", 2000))}
		r.publish(story("kept", 1))
		for _, d := range r.list(queue.Filter{}) {
			if got := r.attempted(d.ID, 1).Attempts[0].Excerpt; !strings.Contains(got, libel) {
				t.Fatalf("the reply reads %q", got)
			}
		}
		if found := r.holders([]byte(libel)); len(found) > 0 {
			t.Errorf("%v hold plain text", found)
		}

		for _, receipt := range receipts {
			secrets := r.ciphertexts(receipt.ID)
			if found := r.holders(secrets...); len(secrets) != 3 || len(found) < 2 && s.Config.DatabaseURL == "" || len(found) == 0 {
				t.Fatalf("the search finds %d ciphertexts only in %v, so it shows nothing", len(secrets), found)
			}
			if got := Must(r.Erase(ctx, acl.Operator, "void", receipt.ID)); got != (queue.Erasure{ID: receipt.ID, Cancelled: 1, Delivered: 1}) {
				t.Errorf("the erasure is %+v", got)
			}
			if found := r.holders(secrets...); len(found) > 0 {
				t.Errorf("%v still hold the ciphertext of %s", found, receipt.ID)
			}
			for _, d := range r.list(queue.Filter{EventID: receipt.ID}) {
				if !d.Erased || d.Status == queue.Pending || d.Attempts[0].Excerpt != "" {
					t.Errorf("a delivery is %+v", d)
				}
				_, err := r.Body(ctx, acl.Operator, "void", d.ID)
				Refused(t, err, acl.EventErased)
				_, err = r.Retry(ctx, acl.Operator, "void", d.ID, false)
				Refused(t, err, acl.EventErased)
			}
			Must(s.Ledger.Receipt(ctx, "void", receipt.SnapshotSignature.Sig, ledger.Latest))
		}

		listed := Must(r.Events(ctx, acl.Operator, "void", queue.EventFilter{}, db.Page{})).Items
		if listed[0].Erased || !listed[1].Erased || len(r.records(queue.ActionErased)) != 2 || len(r.ciphertexts("kept")) != 3 {
			t.Errorf("the events are %+v", listed)
		}
		if damage := s.Damage(ctx); len(damage) > 0 || strings.Contains(s.Log(), libel) {
			t.Errorf("the log has the text, or there is damage: %v", damage)
		}
	})
}

func TestRetentionLeavesNoCiphertextAndAnErasedIDStaysTaken(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r, ctx := start(t, s), t.Context()
		r.receiver(200, endpoint.Spec{}).answer(quoteLibel(200))
		r.publish(story("erased", 1))
		r.publish(story("expired", 200))
		r.await(2, queue.Delivered)
		Must(r.Erase(ctx, acl.Operator, "void", "erased"))
		secrets := r.ciphertexts("expired")

		s.Advance(31 * 24 * time.Hour)
		bintest.Eventually(t, "the events to leave the list and the files", func() bool {
			listed := Must(r.Events(ctx, acl.Operator, "void", queue.EventFilter{}, db.Page{})).Items
			return len(listed) == 0 && len(FilesHolding(t, s.Config, secrets...)) == 0
		})
		if found := r.holders(secrets...); len(secrets) != 2 || len(found) > 0 {
			t.Errorf("%v hold some of %d ciphertexts", found, len(secrets))
		}
		_, err := r.Publish(ctx, acl.Operator, "void", Must(event.Parse([]byte(`{"id":"erased","type":"a"}`), limits)))
		Refused(t, err, acl.EventErased)
	})
}

func TestAttemptInFlightIsNotRepeatedAfterAnErasureOrACancel(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r, ctx := start(t, s), t.Context()
		other := start(t, s, func(o *queue.Options) { o.Deliver = false })
		ids, proceed := map[string]string{}, make(chan struct{})
		release := sync.OnceFunc(func() { close(proceed) })
		defer release()
		for _, name := range []string{"erased", "cancelled"} {
			rec := r.receiver(500, endpoint.Spec{EventTypes: &[]string{name}})
			rec.answer(func(w http.ResponseWriter, req request) {
				<-proceed
				quoteLibel(500)(w, req)
			})
			ids[name] = r.only(r.publish(fmt.Sprintf(`{"id":%q,"type":%[1]q}`, name)))
			bintest.Eventually(t, "a request", func() bool { return len(rec.got()) == 1 })
		}
		Must(other.Erase(ctx, acl.Operator, "void", "erased"))
		Must(other.Cancel(ctx, acl.Operator, "void", ids["cancelled"]))
		release()

		for name, id := range ids {
			d := r.attempted(id, 1)
			if d.Status != queue.Cancelled || (d.Attempts[0].Excerpt == "") != (name == "erased") {
				t.Errorf("the %s delivery is %+v", name, d)
			}
		}
		if waiting := Must(db.Value[int](s.Store.DB().Direct(ctx), `SELECT count(*) FROM outbox`)); waiting > 0 || len(r.ciphertexts("erased")) > 0 {
			t.Errorf("%d deliveries are due again, or the reply was stored", waiting)
		}
		Must(r.Cancel(ctx, acl.Operator, "void", ids["cancelled"]))
		if records := r.records("delivery.cancelled"); len(records) != 1 {
			t.Errorf("the audit log has %+v", records)
		}
	})
}

func TestReplicaDoesNotSendAnErasedEventFromMemory(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r, ctx := start(t, s), t.Context()
		other := start(t, s, func(o *queue.Options) { o.Deliver = false })
		rec := r.receiver(500, endpoint.Spec{})
		r.settle()
		id := r.attempted(r.only(r.publish(`{"id":"erased","type":"a"}`)), 1).ID
		putBack := s.Keep("deliveries", "outbox") // which stands for a delivery that was leased just before
		Must(other.Erase(ctx, acl.Operator, "void", "erased"))
		putBack()
		s.Advance(time.Hour)
		if d := r.await(1, queue.Cancelled)[0]; d.ID != id || len(rec.got()) != 1 {
			t.Errorf("it was sent %d times: %+v", len(rec.got()), d)
		}
	})
}

func TestErasingWorksInAFullStoreAndOnDamagedRows(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		r, ctx := start(t, s), t.Context()
		r.receiver(200, endpoint.Spec{}).answer(quoteLibel(200))
		id := r.attempted(r.only(r.publish(story("damaged", 1))), 1).ID
		_, err := r.Cancel(ctx, acl.Operator, "void", id)
		Refused(t, err, acl.Conflict, "delivered")
		s.SQL(`UPDATE events SET sig = 'x'`, `UPDATE deliveries SET failures = 9`)

		opts := instance.DefaultRunOptions()
		opts.MaxStoreSize, opts.Delivery.Deliver = 1, false
		full := s.Run(opts)
		Refused(t, full.Store.CheckRoom(), acl.StorageLow)
		Must(full.Webhooks.Erase(ctx, acl.Operator, "void", "damaged"))
		if left, damage := r.ciphertexts("damaged"), s.Damage(ctx); len(left) > 0 || len(damage) > 0 {
			t.Errorf("%d ciphertexts are left, and the damage %v", len(left), damage)
		}
		_, err = r.Erase(ctx, acl.Operator, "void", "unknown")
		Refused(t, err, acl.EventNotFound)
	})
}
