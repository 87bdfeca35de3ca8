// Package report is how every command that recovers from a disaster ends: with what was recovered, what was lost
// and between which times, and what to do next.
package report

import (
	"fmt"
	"time"

	"github.com/voidkeys/voidkeys/internal/store"
)

// Report is made of whole sentences.
type Report struct {
	DryRun    bool
	Recovered []string
	Lost      []Loss
	Warnings  []string
	Next      []string // in the order in which to do them
}

// Loss is something that is gone. Without times, What says all that is known.
type Loss struct {
	What        string // such as "Any signatures made"
	From, Until time.Time
}

func (l Loss) String() string {
	if l.Until.IsZero() {
		return l.What
	}
	return fmt.Sprintf("%s between %s and %s.", l.What, Time(l.From), Time(l.Until))
}

// Time writes a time as a report does.
func Time(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// Did adds something that was recovered.
func (r *Report) Did(format string, args ...any) {
	r.Recovered = append(r.Recovered, fmt.Sprintf(format, args...))
}

// Lose adds something that is gone, and has no times.
func (r *Report) Lose(format string, args ...any) {
	r.Lost = append(r.Lost, Loss{What: fmt.Sprintf(format, args...)})
}

// LoseBetween adds something that is gone if it happened between two times.
func (r *Report) LoseBetween(what string, from, until time.Time) {
	r.Lost = append(r.Lost, Loss{what, from, until})
}

// Warn adds something that the operator should know.
func (r *Report) Warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

// Then adds a step for the operator.
func (r *Report) Then(format string, args ...any) {
	r.Next = append(r.Next, fmt.Sprintf(format, args...))
}

// Lines returns the report as a person reads it.
func (r Report) Lines() (lines []string) {
	section := func(title string, items ...string) {
		if len(items) > 0 {
			lines = append(lines, title)
		}
		for _, item := range items {
			lines = append(lines, "  "+item)
		}
	}
	var lost, next []string
	for _, loss := range r.Lost {
		lost = append(lost, loss.String())
	}
	if lost == nil {
		lost = []string{"Nothing."}
	}
	for i, step := range r.Next {
		next = append(next, fmt.Sprintf("%d. %s", i+1, step))
	}
	section("Recovered:", r.Recovered...)
	section("Warnings:", r.Warnings...)
	section("Lost:", lost...)
	section("Next:", next...)
	if r.DryRun {
		lines = append(lines, "This was a dry run, and nothing was kept.")
	}
	return lines
}

// NoteLostEntries adds to an audit record's detail that the ledger may lack the signatures of a time. A withdrawal
// then says that its counts are in doubt. A zero until stands for the time of the record.
func NoteLostEntries(detail store.Detail, from, until time.Time) {
	detail[store.DetailLostFrom] = Time(from)
	if !until.IsZero() {
		detail[store.DetailLostUntil] = Time(until)
	}
}
