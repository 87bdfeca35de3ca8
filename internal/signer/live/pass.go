package live

import "time"

const passEvery = time.Minute

// A Pass is one look at every project by some background work. The next is due after a minute, or as
// soon as a project changes, which keeps an idle replica's cost from growing with the store.
// After the zero Pass the next is due at once.
type Pass struct {
	version     int64
	began, next time.Time
}

// BeginPass is called before looking, so that a change during the pass makes the next one due.
func (v *View) BeginPass() Pass {
	now := v.Now().Round(0) // by the wall clock, as keys' windows are
	return Pass{version: v.projects.Cache().Version(), began: now, next: now.Add(passEvery)}
}

// RepeatBy makes the next pass due at t, unless it is due sooner.
func (p *Pass) RepeatBy(t time.Time) {
	if t.Before(p.next) {
		p.next = t
	}
}

// PassDue reports whether it is time for the pass after last.
func (v *View) PassDue(last Pass) bool {
	now := v.Now()
	return v.projects.Cache().Version() != last.version || now.Before(last.began) || !now.Before(last.next)
}
