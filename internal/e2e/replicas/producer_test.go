package replicas

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
)

const inProject = "/api/projects/void"

// signed is a signature as a caller got it. That of a webhook has only its key's id.
type signed struct {
	bintest.Signature
	snapshot []byte
	replied  time.Time
}

// A way is one kind of request that is answered with signatures.
type way struct {
	path      string
	snapshots int
	body      func(snapshots [][]byte) any
}

var (
	bySigning    = way{"/sign", 1, func(s [][]byte) any { return s[0] }}
	byBatch      = way{"/sign/batch", 3, func(s [][]byte) any { return map[string]any{"snapshots": s} }}
	byWebhook    = way{"/sign/webhook", 1, bySigning.body}
	byPublishing = way{"/events", 1, func(s [][]byte) any {
		return map[string]any{"type": "document.usable", "document": map[string]any{"snapshotBytes": s[0]}}
	}}

	recordedWays = []way{bySigning, byBatch, byPublishing}
	everyWay     = []way{bySigning, byBatch, byPublishing, byWebhook}
)

var serial atomic.Int64

// ask has new snapshots signed. It returns no signature after a refusal, and a status of 0 if there was no reply.
func (w way) ask(t *testing.T, c *bintest.Client) (got []signed, reply bintest.Reply) {
	return w.askIn(t, c, "void")
}

func (w way) askIn(t *testing.T, c *bintest.Client, project string) (got []signed, reply bintest.Reply) {
	snapshots := make([][]byte, w.snapshots)
	for i := range snapshots {
		snapshots[i] = fmt.Append(nil, "snapshot ", serial.Add(1))
	}
	reply, err := c.Try(http.MethodPost, "/api/projects/"+project+w.path, w.body(snapshots))
	replied := time.Now()
	if err != nil {
		return nil, bintest.Reply{}
	}
	if reply.Status >= http.StatusMultipleChoices {
		return nil, reply
	}
	signatures := signaturesIn(reply.Body)
	if len(signatures) != len(snapshots) {
		t.Errorf("%s lacks signatures: %s", w.path, reply.Body)
		return nil, reply
	}
	for i, signature := range signatures {
		got = append(got, signed{signature, snapshots[i], replied})
	}
	return got, reply
}

func signaturesIn(reply []byte) []bintest.Signature {
	var body struct {
		bintest.Signature
		Batch     []bintest.Signature `json:"signatures"`
		Published *bintest.Signature  `json:"snapshotSignature"`
		Headers   map[string]string   `json:"headers"`
	}
	switch err := json.Unmarshal(reply, &body); {
	case err != nil:
		return nil
	case body.Sig != nil:
		return []bintest.Signature{body.Signature}
	case body.Published != nil:
		return []bintest.Signature{*body.Published}
	case body.Headers != nil:
		return []bintest.Signature{{KeyID: body.Headers["X-Quorvyn-Key-Id"]}}
	}
	return body.Batch
}

// repeat runs a step over and over in each of some goroutines, until stop is called or the test fails or ends.
func repeat(t *testing.T, goroutines int, step func(goroutine int)) (stop func()) {
	var done atomic.Bool
	var running sync.WaitGroup
	for i := range goroutines {
		running.Go(func() {
			for !done.Load() && !t.Failed() {
				step(i)
			}
		})
	}
	stop = func() {
		done.Store(true)
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// grows waits until a count has risen by some steps, and ends a test that has failed meanwhile.
func grows(t *testing.T, what string, count *atomic.Int64, steps int64) {
	t.Helper()
	want := count.Load() + steps
	bintest.Eventually(t, what, func() bool { return count.Load() >= want || t.Failed() })
	if t.Failed() {
		t.FailNow()
	}
}
