package bench

import (
	"bytes"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/server/api"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
)

// underAFlood revokes the active key while the largest snapshots arrive faster than they can be signed.
func underAFlood(b *testing.B) {
	const (
		clients = 200
		tokens  = 4 // one alone may take only half of the budget
		half    = 4 * time.Second
	)
	limits, site := api.DefaultLimits(), bintest.New(b)
	r, s := newReport(b), startService(b, site)
	admin, snapshot := s.Client(site.AdminToken()), randomSnapshots(1, int(limits.Snapshot))[0]
	stolen := admin.Sign([]byte("x")).KeyID
	before, idle := admin.Keys(), residentMB(b, s.PID())

	var replies sync.Map // each distinct signature, as its reply
	var signed, busy atomic.Int64
	var stop atomic.Bool
	var flood sync.WaitGroup
	defer flood.Wait()
	defer stop.Store(true)
	for range tokens {
		producer := s.producer(project.Default)
		for range clients / tokens {
			flood.Go(func() {
				for !stop.Load() {
					reply, err := producer.Try(http.MethodPost, "/api/sign", snapshot)
					switch {
					case err == nil && reply.Status == http.StatusOK:
						signed.Add(1)
						replies.Store(string(reply.Body), reply)
					case err == nil && reply.Status == http.StatusServiceUnavailable && bytes.Contains(reply.Body, []byte("memory")):
						busy.Add(1)
					default:
						b.Errorf("neither signed nor asked to retry: %d %s %v", reply.Status, reply.Body, err)
						return
					}
				}
			})
		}
	}

	time.Sleep(half)
	asked := time.Now()
	admin.Post(fmt.Sprintf("/api/projects/%s/keys/%s/revoke", project.Default, stolen), `{"reason":"a drill"}`).Want(http.StatusOK)
	took := time.Since(asked)
	if admin.Sign([]byte("x")).KeyID == stolen {
		b.Error("the revoked key still signs")
	}
	time.Sleep(half)
	stop.Store(true)
	flood.Wait()

	both := bintest.KeyList{Keys: append(before.Keys, admin.Keys().Keys...)}
	for _, reply := range replies.Range {
		var signature bintest.Signature
		reply.(bintest.Reply).Decode(&signature)
		if err := both.Verify(snapshot, signature); err != nil {
			b.Error(err)
		}
	}
	r.figure("snapshots signed", float64(signed.Load()))
	r.figure("requests asked to retry", float64(busy.Load()))
	r.figure("revocation, ms", took.Seconds()*1000)
	r.figure("peak memory, MB", peakMB(s.PID()))
	r.atMost("peak memory above idle, MB", peakMB(s.PID())-idle, float64(limits.MemoryBudget)/1e6)
}
