// Package logsink keeps a log that is full, closed or unread from stopping the process.
//
// Writing a line only queues it. Whoever must not go on without their lines, as the signer must
// not, calls Require, which waits a short while for them to be written.
package logsink

import (
	"bytes"
	"errors"
	"io"
	"sync"
	"time"
)

const (
	// stallAfter is how long a line may wait to be written before the log counts as stalled.
	stallAfter = 1500 * time.Millisecond
	// maxHeld is how much is queued during a stall, to be written when it ends. The rest is lost.
	maxHeld = 1 << 20
)

// ErrStalled means that the log has not taken its lines in time.
var ErrStalled = errors.New("nothing is reading it, or not fast enough")

// Sink is an io.Writer of whole lines that never blocks. It keeps them in order.
type Sink struct {
	out io.Writer
	cut bool // the last write ended within a line; only drain uses it

	mu      sync.Mutex
	writing *batch // nil when all has been written
	next    *batch // gathers while the other is being written
	held    int    // bytes queued during this stall
	lost    int64  // lines, ever
	failure error  // why the last of them was lost
}

// batch is the lines of one write.
type batch struct {
	text   []byte
	opened time.Time
	done   chan struct{}
}

// New returns a sink that writes to out.
func New(out io.Writer) *Sink { return &Sink{out: out} }

func (s *Sink) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stalled() {
		if s.held+len(line) > maxHeld {
			s.lose(line, ErrStalled)
			return 0, ErrStalled
		}
		s.held += len(line)
	}
	if s.next == nil {
		s.next = &batch{opened: time.Now(), done: make(chan struct{})}
	}
	s.next.text = append(s.next.text, line...)
	if s.writing == nil {
		s.writing, s.next = s.next, nil
		go s.drain(s.writing)
	}
	return len(line), nil
}

func (s *Sink) stalled() bool { return s.writing != nil && time.Since(s.writing.opened) > stallAfter }

func (s *Sink) lose(text []byte, cause error) {
	s.lost += int64(max(1, bytes.Count(text, []byte("\n"))))
	s.failure = cause
}

// drain writes batches until none is left.
func (s *Sink) drain(b *batch) {
	for b != nil {
		unwritten, err := s.write(b.text)
		s.mu.Lock()
		if err != nil {
			s.lose(unwritten, err)
		}
		close(b.done)
		b = s.next
		s.writing, s.next, s.held = b, nil, 0
		s.mu.Unlock()
	}
}

// write first ends a line that a full disk cut short, so that the next can be parsed.
func (s *Sink) write(text []byte) (unwritten []byte, err error) {
	if s.cut {
		if _, err := s.out.Write([]byte("\n")); err != nil {
			return text, err
		}
	}
	n, err := s.out.Write(text)
	s.cut = err != nil && n > 0 && text[n-1] != '\n'
	return text[n:], err
}

// Flush waits until every line so far has been written or lost. It gives up on a log that is stalled.
func (s *Sink) Flush() error {
	s.mu.Lock()
	last, stalled := s.next, s.stalled()
	if last == nil {
		last = s.writing
	}
	s.mu.Unlock()
	switch {
	case last == nil:
		return nil
	case stalled:
		return ErrStalled
	}
	timeout := time.NewTimer(stallAfter)
	defer timeout.Stop()
	select {
	case <-last.done:
		return nil
	case <-timeout.C:
		return ErrStalled
	}
}

// confirm returns nil only if all that write queues has been written. During a stall it does not call write.
func (s *Sink) confirm(write func() error) error {
	s.mu.Lock()
	lost, stalled := s.lost, s.stalled()
	s.mu.Unlock()
	if stalled {
		return ErrStalled
	}
	if err := write(); err != nil {
		return err
	}
	if err := s.Flush(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lost != lost {
		return s.failure
	}
	return nil
}

// Flushing returns a writer that flushes after each write, for text that must keep its place among
// what the process prints elsewhere.
func (s *Sink) Flushing() io.Writer { return flushing{s} }

type flushing struct{ sink *Sink }

func (f flushing) Write(text []byte) (int, error) {
	n, err := f.sink.Write(text)
	return n, errors.Join(err, f.sink.Flush())
}
