package bench

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
)

// BenchmarkOrdered sends events with 1,000 order keys to an ordered endpoint and to an unordered one, in turns.
func BenchmarkOrdered(b *testing.B) {
	keyed := func(tenant string) string {
		return fmt.Sprintf(`{"orderKey":"story %d",%s`, rand.IntN(1000), event(tenant)[1:])
	}
	onEachDatabase(b, func(b *testing.B, newDatabase func() string) {
		unordered := score{binary: bintest.Binary(b), event: keyed}
		ordered := unordered
		ordered.ordered = true
		for _, s := range []*score{&ordered, &unordered, &unordered, &ordered} {
			s.run(b, newDatabase(), 1, producers, *turnEvents)
		}
		r := newReport(b)
		r.atLeast("ordered ÷ unordered", ordered.report(r, "ordered")/unordered.report(r, "unordered"), 0.7)
	})
}
