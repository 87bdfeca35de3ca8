package bench

import (
	"flag"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
)

var soakFor = flag.Duration("soak", 10*time.Minute, "how long BenchmarkSoak runs")

// BenchmarkSoak signs at a steady rate while the server rotates every few seconds. A receiver that
// keeps the key list for all of its max-age, and never fetches it early, verifies each signature.
func BenchmarkSoak(b *testing.B) {
	const (
		perSecond = 500
		maxAge    = time.Second
		base      = "/api/projects/drill"
	)
	site := bintest.New(b)
	r, s := newReport(b), startService(b, site)
	site.Run("project", "create", "drill", "--key-lifetime", "20s", "--renew-before", "12s", "--publish-lead", "7s", "--keys-max-age", maxAge.String()).OK()
	producer := s.producer("drill")

	var list bintest.KeyList
	var fetched time.Time
	var memory []float64
	signers, signatures := map[string]bool{}, 0
	pace := time.Tick(time.Second / perSecond)
	for began := time.Now(); time.Since(began) < *soakFor; <-pace {
		if time.Since(fetched) >= maxAge {
			fetched = time.Now()
			producer.Get(base + "/keys").Want(http.StatusOK).Decode(&list)
			memory = append(memory, ownMB(s.PID()))
		}
		snapshot := randomSnapshots(1, kib<<(signatures%5))[0]
		var signature bintest.Signature
		producer.Post(base+"/sign", snapshot).Want(http.StatusOK).Decode(&signature)
		if err := list.Verify(snapshot, signature); err != nil {
			b.Fatal(err)
		}
		signers[signature.KeyID] = true
		signatures++
	}
	// A signature that is under way when the keys change is dropped and made again, and both are logged.
	lines, changes := s.logged("signed snapshot"), s.logged("audit")
	if lines < signatures || lines > signatures+changes {
		b.Fatalf("the log has %d lines for %d signatures and %d changes", lines, signatures, changes)
	}

	// The first fifth is left out: the heap is still finding its size.
	fifth := len(memory) / 5
	early, late := median(memory[fifth:2*fifth+1]), median(memory[4*fifth:])
	r.figure("signatures, all verified", float64(signatures))
	r.figure("signatures made again", float64(lines-signatures))
	r.atLeast("handovers to a new key", float64(len(signers)-1), 1)
	r.figure("own memory in the second fifth, MB", early)
	r.figure("own memory in the last fifth, MB", late)
	r.atMost("last ÷ second", late/early, 1.05)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
