package portal

import (
	"math"
	"time"
)

const (
	timelineMargin = 4 // percent, at each end
	narrowestBar   = 1 // percent, so that a key of a few seconds still shows
)

// timeline places keys' windows and the present on one axis, in percent of its width.
type timeline struct {
	From, Until time.Time
	Today       float64
	Bars        []bar
}

type bar struct {
	Key      shownKey
	X, Width float64
}

func newTimeline(keys []shownKey, now time.Time) timeline {
	t := timeline{From: now.UTC(), Until: now.UTC().Add(time.Second)}
	for _, k := range keys {
		if k.ValidFrom.Before(t.From) {
			t.From = k.ValidFrom
		}
		if k.ValidUntil.After(t.Until) {
			t.Until = k.ValidUntil
		}
	}
	// In seconds, since an adopted key's window may be longer than a Duration can hold.
	x := func(at time.Time) float64 {
		share := float64(at.Unix()-t.From.Unix()) / float64(t.Until.Unix()-t.From.Unix())
		return timelineMargin + math.Round(share*(100-2*timelineMargin)*8)/8
	}
	t.Today = x(now)
	for _, k := range keys {
		b := bar{Key: k, X: x(k.ValidFrom), Width: max(x(k.ValidUntil)-x(k.ValidFrom), narrowestBar)}
		if !k.ValidUntil.After(now) { // widening must not carry an ended window past today
			b.X = x(k.ValidUntil) - b.Width
		}
		t.Bars = append(t.Bars, b)
	}
	return t
}

// End is where the bar stops.
func (b bar) End() float64 { return b.X + b.Width }
