package main

import (
	"testing"
	"time"
)

func TestOnlyABusyServerWithASmallHeapCollectsLessOften(t *testing.T) {
	for _, c := range []struct {
		live uint64
		gap  time.Duration
		want int
	}{
		{4 << 20, time.Minute, 100},
		{8 << 20, time.Millisecond, 200},
		{0, time.Millisecond, 300},
		{64 << 20, time.Millisecond, 100},
	} {
		if got := collectorPercent(c.live, c.gap); got != c.want {
			t.Errorf("%d bytes live, %s since the last collection: %d%%, want %d%%", c.live, c.gap, got, c.want)
		}
	}
}
