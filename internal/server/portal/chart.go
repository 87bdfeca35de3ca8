package portal

import (
	"cmp"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/ledger"
)

const (
	maxColumns   = 31
	maxSeries    = 5 // the stylesheet has a colour for each
	widestColumn = 8 // percent
	edge         = 4 // percent at either end, where a label would stick out
	day          = 24 * time.Hour
)

// periods is a span of time in equal steps, but for the first and last, which a filter may cut short.
type periods struct {
	bounds []time.Time
	step
}

type step struct {
	length   time.Duration
	unit     string
	perLabel int // steps between the axis's labels, so that they fit on a phone
}

var steps = []step{
	{time.Minute, "minute", 5}, {5 * time.Minute, "5 minutes", 6}, {15 * time.Minute, "15 minutes", 8}, {time.Hour, "hour", 6}, {6 * time.Hour, "6 hours", 8},
	{day, "day", 7}, {7 * day, "week", 6}, {30 * day, "30 days", 8}, {365 * day, "365 days", 8},
}

// periodsOf covers a filter's times, by default the last 30 days. It leaves out what came before the project, and the future.
func periodsOf(f ledger.Filter, created, now time.Time) periods {
	until := now
	if !f.Until.IsZero() && f.Until.Before(now) {
		until = f.Until
	}
	since := cmp.Or(f.Since, until.Add(-30*day))
	if since.Before(created) {
		since = created
	}
	step := steps[0]
	for _, step = range steps {
		if until.Sub(since)/step.length < maxColumns {
			break
		}
	}
	p := periods{bounds: []time.Time{since.UTC()}, step: step}
	for at := since.Truncate(step.length).Add(step.length); !at.After(until); at = at.Add(step.length) {
		p.bounds = append(p.bounds, at.UTC())
	}
	p.bounds = append(p.bounds, until.UTC().Add(time.Millisecond)) // a filter's end is included
	return p
}

// label names a period if it starts at a round time.
func (p periods) label(period int) string {
	switch start := p.bounds[period]; {
	case !start.Truncate(p.length * time.Duration(p.perLabel)).Equal(start):
		return ""
	case p.length >= 30*day:
		return start.Format("Jan 2006")
	case start.Truncate(day).Equal(start):
		return start.Format("2 Jan")
	default:
		return start.Format("15:04")
	}
}

// chart is signatures over time, in columns that are stacked by token. Lengths are in percent.
type chart struct {
	Unit        string
	From, Until time.Time
	Peak, Total int64
	Series      []series // the busiest tokens, and then all others as one without an Actor
	Blocks      []block
	Ticks       []tick
}

// tick names the start of the column above it.
type tick struct {
	X     float64
	Label string
}

type series struct {
	Actor  string
	Total  int64
	counts []int64
}

type block struct {
	Series              int
	From                time.Time
	Count               int64
	X, Y, Width, Height float64
}

func newChart(p periods, tally ledger.Tally) chart {
	ch := chart{Unit: p.unit, From: p.bounds[0], Until: p.bounds[len(p.bounds)-1], Peak: slices.Max(tally.Totals), Total: sum(tally.Totals), Series: seriesOf(tally)}
	slot := 100 / float64(len(tally.Totals))
	width := min(slot*0.8, widestColumn)
	for period := range tally.Totals {
		top, middle := 100.0, slot*(float64(period)+0.5)
		if label := p.label(period); label != "" && middle > edge && middle < 100-edge {
			ch.Ticks = append(ch.Ticks, tick{middle, label})
		}
		for i, s := range ch.Series {
			if n := s.counts[period]; n > 0 {
				height := 100 * float64(n) / float64(ch.Peak)
				top -= height
				ch.Blocks = append(ch.Blocks, block{i, p.bounds[period], n, middle - width/2, top, width, height})
			}
		}
	}
	return ch
}

func seriesOf(tally ledger.Tally) (all []series) {
	for actor, counts := range tally.ByActor {
		all = append(all, series{actor, sum(counts), counts})
	}
	slices.SortFunc(all, func(a, b series) int { return cmp.Or(cmp.Compare(b.Total, a.Total), cmp.Compare(a.Actor, b.Actor)) })
	all = all[:min(len(all), maxSeries)]
	others := slices.Clone(tally.Totals)
	for _, s := range all {
		for period, n := range s.counts {
			others[period] -= n
		}
	}
	if total := sum(others); total > 0 {
		all = append(all, series{"", total, others})
	}
	return all
}

func sum(counts []int64) (total int64) {
	for _, n := range counts {
		total += n
	}
	return total
}
