package main

import (
	"fmt"
	"time"
)

// How often progress is shown on a terminal, where it overwrites itself, and in a log, where it does not.
const (
	terminalPace = 100 * time.Millisecond
	logPace      = 2 * time.Second
)

// progress shows how far long work has come. The total is 0 if it is not known.
func (c *console) progress(step string, count, total int64) {
	line := fmt.Sprintf("%s: %d", step, count)
	if total > 0 {
		line += fmt.Sprintf(" of %d", total)
	}
	switch waited := time.Since(c.shownAt); {
	case c.watched && (waited >= terminalPace || count == total):
		if c.step != step {
			c.endProgress()
		}
		c.step, c.shownAt = step, time.Now()
		_, _ = fmt.Fprint(c.err, "\r", line)
	case waited >= logPace:
		c.shownAt = time.Now()
		c.note("%s", line)
	}
}

// endProgress leaves the cursor at the start of an empty line.
func (c *console) endProgress() {
	if c.step != "" {
		_, _ = fmt.Fprintln(c.err)
	}
	c.step = ""
	c.meter.Clear()
}
