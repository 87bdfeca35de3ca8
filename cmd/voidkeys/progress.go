package main

import (
	"fmt"
	"time"

	"github.com/voidkeys/voidkeys/internal/archive/progress"
	"github.com/voidkeys/voidkeys/internal/ledger"
)

// How often progress is shown on a terminal, where it overwrites itself, and in a log, where it does not.
const (
	terminalPace = 100 * time.Millisecond
	logPace      = 2 * time.Second
)

// progress shows how far long work has come. Call done before anything else is written.
func (c *console) progress() (tell ledger.Progress, done func()) {
	shownAt, open := time.Now(), "" // the step whose line has yet to be ended
	done = func() {
		if open != "" {
			c.note("")
		}
		open = ""
	}
	return func(step string, count, total int64) {
		line := fmt.Sprintf("%s: %d", step, count)
		if total > 0 {
			line += fmt.Sprintf(" of %d", total)
		}
		switch waited := time.Since(shownAt); {
		case c.watched && (waited >= terminalPace || count == total):
			if open != step {
				done()
			}
			open, shownAt = step, time.Now()
			_, _ = fmt.Fprint(c.err, "\r", line)
		case waited >= logPace:
			shownAt = time.Now()
			c.note("%s", line)
		}
	}, done
}

// meter shows the progress of a run over files. It is nil, and so silent, unless a person is watching.
func (c *console) meter() *progress.Meter {
	if !c.watched {
		return nil
	}
	return progress.New(c.err)
}
