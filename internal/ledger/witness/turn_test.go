package witness_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/ledger/witness"
)

func TestReplicasTogetherKeepToTheIntervalAndBackOff(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		r.Freeze()
		a, b := r.asker(), r.asker()
		// requestsIn has two replicas, and one that has just started, look at every tick while the ledger grows.
		requestsIn := func(ticks int, tick time.Duration) int64 {
			before := r.remote.Requests.Load()
			for range ticks {
				r.sign()
				r.after(tick, a, b, r.asker())
				a, b = b, a
			}
			return r.remote.Requests.Load() - before
		}
		refuse := func(retryAfter string) {
			r.remote.Instead.Store(new(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Retry-After", retryAfter)
				w.WriteHeader(http.StatusTooManyRequests)
			})))
		}
		if n := requestsIn(12, witness.DefaultInterval/2); n != 6 {
			t.Errorf("six intervals brought %d requests", n)
		}

		refuse("3600")
		if n := requestsIn(12, 5*time.Minute); n != 1 || !a.Failing() || !b.Failing() {
			t.Errorf("a rest of an hour brought %d requests; the alarms are %v and %v", n, a.Failing(), b.Failing())
		}
		r.remote.Instead.Store(nil)
		if n := requestsIn(2, 5*time.Minute); n != 2 {
			t.Errorf("after the rest there were %d requests", n)
		}

		refuse("")
		if n := requestsIn(16, witness.DefaultInterval); n != 5 { // at 1, 2, 4, 8 and 16 intervals
			t.Errorf("a witness that refuses got %d requests", n)
		}

		r.remote.Instead.Store(nil)
		r.SQL(`UPDATE witness_turns SET next_at = next_at + 365 * 86400000.0`)
		if n := requestsIn(1, time.Second); n != 1 {
			t.Errorf("a turn that a wrong clock put a year ahead allowed %d requests", n)
		}
	})
}
