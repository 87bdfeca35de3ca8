package portal_test

import (
	"encoding/base64"
	"encoding/hex"
	"flag"
	"math/rand/v2"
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

var signatures = flag.Int("signatures", 1_000_000, "how many BenchmarkPages records; each takes 400 bytes of disk")

// BenchmarkPages renders pages of a store with 100,000 deliveries to 10 endpoints, and -signatures signatures
// by 8 tokens over 28 days. Nine endpoints are paused, which is the costly case, since the pages count what waits.
func BenchmarkPages(b *testing.B) {
	for _, database := range []string{"sqlite", "postgres"} {
		b.Run(database, func(b *testing.B) {
			c := instance.Config{DataDir: filepath.Join(b.TempDir(), "data")}
			if database == "postgres" {
				c.DatabaseURL = pgtest.URL(b)
			}
			r := start(b, New(b, c))
			since := url.QueryEscape(r.Now().UTC().Format(time.RFC3339))
			forged, busy := r.record(*signatures)
			e := r.backlog()
			v, d := r.as("*", acl.Admin), r.deliveries(queue.Delivered)[0]
			for _, page := range [][2]string{
				{"keys", "/keys"}, {"endpoints", "/endpoints"}, {"endpoint", "/endpoints/" + e.ID},
				{"deliveries", "/deliveries"}, {"none-failed", "/deliveries?status=failed"}, {"of-endpoint", "/deliveries?endpointId=" + e.ID},
				{"of-event", "/deliveries?eventId=" + d.EventID}, {"delivery", "/deliveries/" + d.ID}, {"tokens", "/tokens"}, {"audit", "/audit"},
				{"of-no-type", "/deliveries?eventType=rare"}, {"of-tenant", "/deliveries?tenantId=*"},
				{"events", "/events"}, {"events-unmatched", "/events?unmatched=on"}, {"events-of-no-tenant", "/events?tenantId=rare"},
				{"event", "/events/show?id=" + d.EventID}, {"event-types", "/endpoints/event-types"}, {"paused-tenants", "/endpoints/paused-tenants"},
				{"replay", "/endpoints/" + e.ID + "/replay?include=failed&since=2001-01-01"},
				{"replay-of-all", "/endpoints/" + e.ID + "/replay?include=failed&include=delivered&include=missed&since=2001-01-01"},
				{"signatures", "/signatures"}, {"signatures-of-key", "/signatures?keyId=" + r.activeKey()},
				{"signatures-of-no-snapshot", "/signatures?sha256=" + strings.Repeat("f", 64)},
				{"signature", "/signatures/check?signature=" + url.QueryEscape(forged.Sig)},
				{"signatures-of-snapshot", "/signatures?sha256=" + forged.SHA256}, {"signatures-of-rare-token", "/signatures?actor=" + forged.Actor},
				{"signatures-of-period", "/signatures?actor=" + busy + "&since=" + since + "&until=" + r.Now().UTC().Add(-24*time.Hour).Format("2006-01-02T15:04")},
				{"token", "/tokens/" + busy}, {"withdraw-snapshot", "/signatures/withdraw?sha256=" + forged.SHA256},
				{"withdraw-rare-token", "/tokens/" + forged.Actor + "/withdraw?since=" + since}, {"withdraw-busy-token", "/tokens/" + busy + "/withdraw?since=" + since},
				{"revoke", "/keys/" + r.activeKey() + "/revoke?distrust=from&from=" + r.Now().UTC().Add(-9*24*time.Hour).Format("2006-01-02T15:04")},
			} {
				b.Run(page[0], func(b *testing.B) {
					for b.Loop() {
						if got := v.get(void + page[1]); got.Code != http.StatusOK || strings.Contains(got.Body.String(), "could not be counted") {
							b.Fatal(got.Code, got.Body)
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

// record appends random bytes as signatures, which the ledger does not verify, and waits for its index.
// It returns one of the three that a ninth token made, and one of the eight busy tokens.
func (r *replica) record(count int) (forged ledger.Signature, busy string) {
	var actors []string
	for range 9 {
		caller, _ := r.Token(acl.Operator, "void", acl.Sign)
		actors = append(actors, caller.ID)
	}
	const batchSize = 4000
	random, key, rounds := rand.NewChaCha8([32]byte{}), r.activeKey(), max(count/batchSize, 4)
	for round := range rounds {
		batch := make([]ledger.Signature, batchSize)
		for i := range batch {
			var sig [64]byte
			Must(random.Read(sig[:]))
			batch[i] = ledger.Signature{
				Project: "void", KeyID: key, Actor: actors[sig[63]%8],
				SHA256: hex.EncodeToString(sig[:32]), Sig: base64.StdEncoding.EncodeToString(sig[:]),
			}
		}
		if round == rounds/4 || round == rounds/2 || round == rounds*3/4 {
			batch[0].Actor = actors[8]
			forged = batch[0]
		}
		Must(0, r.ledger.Commit(r.t.Context(), Unchecked(batch)))
		r.Advance(28 * 24 * time.Hour / time.Duration(rounds))
	}
	Must(0, r.ledger.Index(r.t.Context()))
	return forged, actors[0]
}

// backlog returns one of the paused endpoints.
func (r *replica) backlog() (paused endpoint.Endpoint) {
	live := r.endpoint(http.StatusOK)
	for range 9 {
		paused = Must(r.webhooks.Pause(r.t.Context(), acl.Operator, "void", r.endpoint(http.StatusOK).ID, ""))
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
