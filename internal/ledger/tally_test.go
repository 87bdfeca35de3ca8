package ledger_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/ledger"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

func TestTallyEqualsACountOfTheEntries(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		random, recorder, start := rand.New(rand.NewPCG(1, 2)), s.Replica().Ledger, s.Now().Truncate(time.Millisecond)
		for round := range 12 {
			signatures := made(round*1000, round*1000+random.IntN(700)+1)
			for i := range signatures {
				signatures[i].Project = []string{"void", "void", "other"}[random.IntN(3)]
				signatures[i].Actor = fmt.Sprint("tok_", random.IntN(3+3*(11-round))) // more than a tally tells apart, in the end
			}
			check(t, recorder.Commit(t.Context(), Unchecked(signatures)))
			s.Advance(3 * time.Hour)
		}
		// These span a midnight, whenever the test runs. The key list that is recorded after it is no signature.
		hours := []int{3, 6, 15, 18, 33}
		all := slices.DeleteFunc(entries(t, s.Ledger), func(e ledger.Entry) bool { return e.Type != "snapshot" })
		var bounds []time.Time
		for _, hour := range hours {
			bounds = append(bounds, start.Add(time.Duration(hour)*time.Hour))
		}
		count := func(actor string) []int64 {
			counts := make([]int64, len(bounds)-1)
			for _, e := range all {
				for i := range counts {
					if e.Project == "void" && (actor == "" || actor == e.Actor) && !e.Time().Before(bounds[i]) && e.Time().Before(bounds[i+1]) {
						counts[i]++
					}
				}
			}
			return counts
		}
		for only, actors := range map[string]int{"": 24, "tok_1": 1} {
			tally := Must(s.Ledger.Tally(t.Context(), acl.Operator, "void", "", only, bounds))
			if want := count(only); !slices.Equal(tally.Totals, want) || len(tally.ByActor) != actors {
				t.Errorf("for %q: the totals are %d, of %d actors; want %d", only, tally.Totals, len(tally.ByActor), want)
			}
			for actor, got := range tally.ByActor {
				if want := count(actor); !slices.Equal(got, want) {
					t.Errorf("%s has %d, want %d", actor, got, want)
				}
			}
		}
	})
}
