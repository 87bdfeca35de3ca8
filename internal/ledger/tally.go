package ledger

import (
	"context"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
)

// maxTallied bounds the actors that a tally tells apart, since each costs a look into every summary.
const maxTallied = 24

// Tally counts signatures in periods of time that follow one another.
type Tally struct {
	Totals []int64 // for each period
	// ByActor has the same for each of the actors that signed most recently. Totals may include others.
	ByActor map[string][]int64
}

// Tally counts a project's signatures from each of some rising times up to the next. An empty keyID or actor
// matches any. It reads a bundle's entries only if the bundle spans two periods, or has an actor that is new to it.
func (l *Ledger) Tally(ctx context.Context, caller acl.Caller, project, keyID, actor string, bounds []time.Time) (Tally, error) {
	if err := caller.May(acl.Read, project); err != nil {
		return Tally{}, err
	}
	t := tallier{
		Tally:  Tally{Totals: make([]int64, len(bounds)-1), ByActor: map[string][]int64{}},
		wanted: selector{project: project, keyID: keyID, actor: actor}, actors: map[string]term{},
	}
	t.term = t.wanted.term()
	for _, bound := range bounds {
		t.bounds = append(t.bounds, formatTime(bound))
	}
	w := walk{to: toEnd, backward: true, of: typeSnapshot, settle: t.settle, visit: each(t.addEntry)}
	err := w.run(l.callersReader(ctx))
	return t.Tally, err
}

type tallier struct {
	Tally
	wanted selector
	term   term
	bounds []string
	actors map[string]term // of those in ByActor
}

// period returns the period that holds a time: -1 before the first, and len(t.Totals) after the last.
func (t *tallier) period(at string) int {
	return sort.Search(len(t.bounds), func(i int) bool { return t.bounds[i] > at }) - 1
}

func (t *tallier) counted(period int) bool { return period >= 0 && period < len(t.Totals) }

// settle counts a span that lies within one period. It counts nothing if the span has an actor that only its entries can name.
func (t *tallier) settle(s *summary) bool {
	period, total := t.period(s.lastAt), s.count(t.term)
	if total > 0 && t.period(s.firstAt) != period {
		return false
	}
	if total == 0 || !t.counted(period) {
		return true
	}
	if len(t.actors) < maxTallied && total > s.count(slices.Collect(maps.Values(t.actors))...) {
		return false
	}
	t.Totals[period] += total
	for actor, own := range t.actors {
		t.ByActor[actor][period] += s.count(own)
	}
	return true
}

func (t *tallier) addEntry(e Listed) error {
	period := t.period(e.At)
	if !t.wanted.matches(&e.Entry) || !t.counted(period) {
		return nil
	}
	t.Totals[period]++
	if t.ByActor[e.Actor] == nil {
		if len(t.actors) == maxTallied {
			return nil
		}
		own := t.wanted
		own.actor = e.Actor
		t.ByActor[e.Actor], t.actors[e.Actor] = make([]int64, len(t.Totals)), own.term()
	}
	t.ByActor[e.Actor][period]++
	return nil
}
