// Package progress shows how far a long run over files has come, on one line of a terminal.
package progress

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
)

const (
	// quiet is how long a step runs before it is shown, so that a short run prints nothing.
	quiet = time.Second
	pace  = 200 * time.Millisecond
)

// A Meter counts files and bytes. It is safe for concurrent use, and a nil Meter does nothing.
type Meter struct {
	terminal io.Writer
	now      func() time.Time

	mu          sync.Mutex
	step        string
	done, total amount
	began, due  time.Time
	width       int // of the line that is on the screen
}

type amount struct{ files, bytes int64 }

// New returns a Meter that draws on a terminal.
func New(terminal io.Writer) *Meter { return &Meter{terminal: terminal, now: time.Now} }

// Start begins a step, such as "Verifying". A total that is not known is 0.
func (m *Meter) Start(step string, files, bytes int64) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.erase()
	m.step, m.done, m.total = step, amount{}, amount{files, bytes}
	m.began = m.now()
	m.due = m.began.Add(quiet)
}

// File counts one file as done.
func (m *Meter) File() { m.count(amount{files: 1}) }

// Write counts bytes as done.
func (m *Meter) Write(p []byte) (int, error) {
	m.count(amount{bytes: int64(len(p))})
	return len(p), nil
}

// Clear takes the line off the screen. Call it before anything else is written, and at the end.
func (m *Meter) Clear() {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.erase()
}

// erase uses spaces, since not every terminal knows escape sequences.
func (m *Meter) erase() {
	if m.width > 0 {
		_, _ = fmt.Fprint(m.terminal, "\r", strings.Repeat(" ", m.width), "\r")
	}
	m.width = 0
}

func (m *Meter) count(more amount) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.done.files += more.files
	m.done.bytes += more.bytes
	now := m.now()
	if m.step == "" || now.Before(m.due) {
		return
	}
	m.due = now.Add(pace)
	line := m.line(now.Sub(m.began))
	m.width = max(m.width, len(line))
	_, _ = fmt.Fprintf(m.terminal, "\r%-*s", m.width, line)
}

func (m *Meter) line(elapsed time.Duration) string {
	line := m.step + ": " + outOf(m.done.files, m.total.files, humanize.Comma) + " files"
	if m.done.bytes > 0 || m.total.bytes > 0 {
		line += ", " + outOf(m.done.bytes, m.total.bytes, size)
	}
	if share := m.share(); share > 0 && share < 1 {
		left := time.Duration(float64(elapsed) * (1 - share) / share)
		line += fmt.Sprintf(", %s left", max(left.Round(time.Second), time.Second))
	}
	return line
}

// share is how much of the step is done, or 0 if that is not known.
func (m *Meter) share() float64 {
	// A file weighs some bytes more than it has, since opening and signing it take time too.
	const perFile = 64 << 10
	var done, total float64
	if m.total.files > 0 {
		done, total = float64(m.done.files)*perFile, float64(m.total.files)*perFile
	}
	if m.total.bytes > 0 {
		done += float64(m.done.bytes)
		total += float64(m.total.bytes)
	}
	return done / max(total, 1)
}

func outOf(done, total int64, format func(int64) string) string {
	if total == 0 {
		return format(done)
	}
	return format(done) + " of " + format(total)
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }
