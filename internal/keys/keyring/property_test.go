package keyring_test

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/voidkeys/voidkeys/internal/keys/keyring"
)

// TestMain makes the property tests repeatable. The same flags on the command line override these.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "300", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

// anyPolicy draws from drills to years, often at the very edge of what is allowed.
func anyPolicy(t *rapid.T) keyring.Policy {
	pick := func(label string, choices ...time.Duration) keyring.Duration {
		return keyring.Duration(rapid.SampledFrom(choices).Draw(t, label))
	}
	var p keyring.Policy
	p.KeysMaxAge = pick("max-age", time.Hour, time.Second, 0, time.Minute, day)
	p.PublishLead = 2*p.KeysMaxAge + pick("lead margin", 5*time.Second, time.Hour)
	p.RenewBefore = p.PublishLead + pick("renewal margin", 30*day, time.Second, time.Hour)
	p.KeyLifetime = p.RenewBefore + pick("lifetime margin", 335*day, time.Second, time.Minute, day)
	return p
}

func TestReceiversThatNeverRefetchEarlyMeetOnlyKeysTheyKnow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		start := newWorld
		if rapid.Bool().Draw(t, "adopted") {
			start = adoptedWorld
		}
		w := start(t, anyPolicy(t))
		backup := w.ring
		t.Repeat(map[string]func(*rapid.T){
			"due check":  func(*rapid.T) { w.dueCheck() },
			"rotate":     func(*rapid.T) { w.apply(w.ring.Rotate(w.clock), !w.signable()) },
			"rotate now": func(*rapid.T) { w.apply(w.ring.RotateNow(w.clock), true) },
			"revoke": func(t *rapid.T) {
				// Counted from the newest key, since rapid favours small numbers.
				age := rapid.IntRange(0, len(w.ring.Keys)-1).Draw(t, "age")
				w.revoke(w.ring.Keys[len(w.ring.Keys)-1-age].ID, rapid.Bool().Draw(t, "KMS answers"))
			},
			"change policy": func(t *rapid.T) { w.setPolicy(anyPolicy(t)) },
			"job runs": func(t *rapid.T) {
				w.runJob(rapid.IntRange(1, 20).Draw(t, "runs"), time.Duration(w.ring.Policy.RenewBefore-w.ring.Policy.PublishLead))
			},
			"job is dead": func(t *rapid.T) {
				w.pass(rapid.SampledFrom([]time.Duration{300 * time.Millisecond, time.Second, time.Minute, day, 400 * day}).Draw(t, "for"))
			},
			"job is dead until near a boundary": func(t *rapid.T) {
				lead := time.Duration(w.ring.Policy.PublishLead)
				short := rapid.SampledFrom([]time.Duration{time.Second, 0, time.Millisecond, lead / 2, lead}).Draw(t, "short by")
				if next, ok := w.nextBoundary(); ok {
					w.pass(next.Sub(w.clock) - short)
				}
			},
			"clock steps back": func(t *rapid.T) {
				w.clock = w.clock.Add(-rapid.SampledFrom([]time.Duration{time.Second, time.Minute, 5 * time.Hour}).Draw(t, "by"))
				w.observe()
			},
			"back up": func(*rapid.T) { backup = w.ring },
			"restore": func(*rapid.T) { w.restore(backup); backup = w.ring },
			"restore lists a key without its private half": func(t *rapid.T) {
				from := w.ring.NextRotation(w.clock).Add(rapid.SampledFrom([]time.Duration{0, -time.Second, -day}).Draw(t, "start"))
				w.adopt(keyring.Key{ID: fmt.Sprint("restored-", len(w.ring.Keys)), ValidFrom: from, ValidUntil: from.Add(365 * day)})
			},
		})

		// Whatever came before, a job that runs brings years of rotations that nobody notices.
		w.setPolicy(keyring.DefaultPolicy())
		w.pass(w.ringTime().Sub(w.clock))
		w.runJob(3*365/20, 20*day)
		w.verifySignatures()
	})
}
