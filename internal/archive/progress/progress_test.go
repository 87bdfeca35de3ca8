package progress

import (
	"io"
	"strings"
	"testing"
	"time"
)

func TestOnlyALongRunShowsFilesBytesAndTimeLeft(t *testing.T) {
	var screen strings.Builder
	now := time.Unix(0, 0)
	m := &Meter{terminal: &screen, now: func() time.Time { return now }}
	m.Start("Verifying", 4, 4<<20)
	m.File()
	m.Clear()
	if screen.Len() > 0 {
		t.Fatalf("a short run printed %q", screen.String())
	}

	now = now.Add(10 * time.Second)
	_, _ = m.Write(make([]byte, 1<<20))
	m.Clear()
	const line = "Verifying: 1 of 4 files, 1.0 MiB of 4.0 MiB, 30s left"
	if want := "\r" + line + "\r" + strings.Repeat(" ", len(line)) + "\r"; screen.String() != want {
		t.Errorf("got %q, want %q", screen.String(), want)
	}

	m.Start("Signing", 0, 0)
	now = now.Add(time.Minute)
	if _, err := io.WriteString(m, "abc"); err != nil || !strings.HasSuffix(screen.String(), "\rSigning: 0 files, 3 B") {
		t.Errorf("with no totals, got %q and %v", screen.String(), err)
	}
}
