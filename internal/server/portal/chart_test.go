package portal

import (
	"slices"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/ledger"
)

func TestChartLabelsRoundTimes(t *testing.T) {
	now := time.Date(2026, 12, 29, 15, 50, 30, 0, time.UTC)
	for age, want := range map[time.Duration][]string{
		12 * time.Minute: {"15:40", "15:45"},
		20 * time.Hour:   {"29 Dec", "06:00", "12:00"},
		99 * day:         {"30 Nov", "7 Dec", "14 Dec", "21 Dec", "28 Dec"},
	} {
		p := periodsOf(ledger.Filter{}, now.Add(-age), now)
		var got []string
		for _, tick := range newChart(p, ledger.Tally{Totals: make([]int64, len(p.bounds)-1)}).Ticks {
			got = append(got, tick.Label)
		}
		if !slices.Equal(got, want) {
			t.Errorf("a project that is %s old has the labels %q, want %q", age, got, want)
		}
	}
}
