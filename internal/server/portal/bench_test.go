package portal_test

import (
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// BenchmarkPages renders pages of a store with 100,000 deliveries to 10 endpoints, and a million signatures
// by 8 tokens over 28 days. Nine endpoints are paused, which is the costly case, since the pages count what waits.
func BenchmarkPages(b *testing.B) {
	for _, database := range []string{"sqlite", "postgres"} {
		b.Run(database, func(b *testing.B) {
			c := instance.Config{DataDir: filepath.Join(b.TempDir(), "data")}
			if database == "postgres" {
				c.DatabaseURL = pgtest.URL(b)
			}
			r := start(b, New(b, c))
			sig := r.million()
			e := r.backlog()
			v, d := r.as("*", acl.Admin), r.deliveries(queue.Delivered)[0]
			for _, page := range [][2]string{
				{"keys", "/keys"}, {"endpoints", "/endpoints"}, {"endpoint", "/endpoints/" + e.ID},
				{"deliveries", "/deliveries"}, {"none-failed", "/deliveries?status=failed"}, {"of-endpoint", "/deliveries?endpointId=" + e.ID},
				{"of-event", "/deliveries?eventId=" + d.EventID}, {"delivery", "/deliveries/" + d.ID}, {"tokens", "/tokens"}, {"audit", "/audit"},
				{"of-no-type", "/deliveries?eventType=rare"}, {"of-tenant", "/deliveries?tenantId=*"},
				{"events", "/events"}, {"events-unmatched", "/events?unmatched=on"}, {"events-of-no-tenant", "/events?tenantId=rare"},
				{"signatures", "/signatures"}, {"signatures-of-key", "/signatures?keyId=" + r.activeKey()},
				{"signatures-of-no-snapshot", "/signatures?sha256=" + strings.Repeat("f", 64)},
				{"signature", "/signatures/check?signature=" + url.QueryEscape(sig)},
				{"revoke", "/keys/" + r.activeKey() + "/revoke?distrust=from&from=" + r.Now().UTC().Add(-9*24*time.Hour).Format("2006-01-02T15:04")},
			} {
				b.Run(page[0], func(b *testing.B) {
					for b.Loop() {
						if status := v.get(void + page[1]).Code; status != http.StatusOK {
							b.Fatal(status)
						}
					}
				})
			}
		})
	}
}

// BenchmarkSessionEnd reports the longest that a session outlived its token, on another replica than
// the one that revoked it.
func BenchmarkSessionEnd(b *testing.B) {
	r := start(b, New(b, instance.Config{DataDir: b.TempDir(), DatabaseURL: pgtest.URL(b)}))
	var longest time.Duration
	for b.Loop() {
		caller, presented := r.Token(acl.Operator, "void", acl.Read)
		v := r.signIn(presented)
		Must(r.Tokens.Revoke(b.Context(), acl.Operator, caller.ID, false))
		revoked := time.Now()
		for v.get(void+"/keys").Code == http.StatusOK {
			time.Sleep(5 * time.Millisecond)
		}
		longest = max(longest, time.Since(revoked))
	}
	b.ReportMetric(longest.Seconds(), "s-longest")
}

// million records that many signatures, and returns one of them.
func (r *replica) million() string {
	batch, key := make([]ledger.Signature, 1000), r.activeKey()
	for round := range 1000 {
		for i := range batch {
			random := sha512.Sum512(fmt.Append(nil, round, i))
			batch[i] = ledger.Signature{
				Project: "void", KeyID: key, Actor: fmt.Sprint("tok_", random[0]%8),
				SHA256: hex.EncodeToString(random[:32]), Sig: base64.StdEncoding.EncodeToString(random[:]),
			}
		}
		Must(0, r.ledger.Commit(r.t.Context(), Unchecked(batch)))
		r.Advance(40 * time.Minute)
	}
	return batch[0].Sig
}

// backlog returns one of the paused endpoints.
func (r *replica) backlog() (paused endpoint.Endpoint) {
	live := r.endpoint(http.StatusOK)
	for range 9 {
		paused = Must(r.webhooks.Pause(r.t.Context(), acl.Operator, "void", r.endpoint(http.StatusOK).ID))
	}
	var producers sync.WaitGroup
	for range 50 {
		producers.Go(func() {
			for range 200 {
				if err := r.publish(`{"type":"document.usable"}`); err != nil {
					r.t.Error(err)
					return
				}
			}
		})
	}
	producers.Wait()
	for Must(r.webhooks.Endpoint(r.t.Context(), acl.Operator, "void", live.ID)).Health.Waiting > 0 {
		time.Sleep(100 * time.Millisecond)
	}
	return paused
}
