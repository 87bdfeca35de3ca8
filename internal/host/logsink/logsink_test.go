package logsink

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// disk takes bytes until its room is used up, each write after a delay.
type disk struct {
	bytes.Buffer
	room  int
	delay time.Duration
}

func (d *disk) Write(text []byte) (int, error) {
	time.Sleep(d.delay)
	n, _ := d.Buffer.Write(text[:min(len(text), d.room)])
	d.room -= n
	if n < len(text) {
		return n, syscall.ENOSPC
	}
	return n, nil
}

func logTo(out io.Writer) *slog.Logger {
	return New(out).Logger(func(w io.Writer) slog.Handler { return slog.NewTextHandler(w, nil) }).With("a", 1)
}

func line(message string) slog.Record { return slog.Record{Message: message} }

func TestRequireSucceedsOnlyForLinesThatWereWritten(t *testing.T) {
	const whole = "level=INFO msg=x a=1\n"
	d := &disk{room: 2*len(whole) + 5}
	log := logTo(d)
	for i, want := range []error{nil, nil, syscall.ENOSPC, syscall.ENOSPC} {
		if err := Require(t.Context(), log, line("x")); !errors.Is(err, want) {
			t.Errorf("line %d: got %v, want %v", i, err, want)
		}
	}
	d.room = 100
	if err := Require(t.Context(), log, line("x")); err != nil {
		t.Errorf("with room again: %v", err)
	}
	if want := whole + whole + "level\n" + whole; d.String() != want || Lost(log) != 2 {
		t.Errorf("lost %d lines and wrote %q, want 2 and %q", Lost(log), d, want)
	}
}

func TestStallHoldsNobodyAndKeepsTheFirstLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &disk{room: 10 * maxHeld, delay: time.Hour}
		log, began := logTo(d), time.Now()
		if err := Require(t.Context(), log, line("first")); !errors.Is(err, ErrStalled) {
			t.Errorf("got %v", err)
		}
		time.Sleep(time.Millisecond)
		if err := Require(t.Context(), log, line("refused")); !errors.Is(err, ErrStalled) {
			t.Errorf("got %v", err)
		}
		log.Info("revoked")
		for range 10 {
			log.Info(strings.Repeat("x", maxHeld/4))
		}
		if waited := time.Since(began); waited > 2*time.Second {
			t.Errorf("waited for %s", waited)
		}

		time.Sleep(3 * time.Hour)
		lost := Lost(log)
		if got := d.String(); !strings.Contains(got, "revoked") || strings.Contains(got, "refused") || lost != 7 {
			t.Errorf("lost %d lines, and wrote %.200q", lost, got)
		}
	})
}
