package portal

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// moment is a time as pages show it.
type moment struct{ ISO, UTC, Hint string }

func when(t, now time.Time) *moment {
	if t.IsZero() {
		return nil
	}
	return &moment{ISO: t.UTC().Format(time.RFC3339), UTC: t.UTC().Format(time.DateTime) + " UTC", Hint: relative(t.Sub(now))}
}

func (m *moment) String() string { return m.UTC + " (" + m.Hint + ")" }

// exact writes a time to the millisecond, which is how the ledger has it.
func exact(t time.Time) string { return t.UTC().Format(time.DateTime+".999") + " UTC" }

func relative(d time.Duration) string {
	var amount string
	switch size := d.Abs().Round(time.Second); {
	case size < time.Second:
		return "now"
	case size < 2*time.Minute:
		amount = fmt.Sprintf("%.0f s", size.Seconds())
	case size < 2*time.Hour:
		amount = fmt.Sprintf("%.0f min", size.Minutes())
	case size < 48*time.Hour:
		amount = fmt.Sprintf("%.0f h", size.Hours())
	default:
		amount = fmt.Sprintf("%.0f days", size.Hours()/24)
	}
	if d < 0 {
		return amount + " ago"
	}
	return "in " + amount
}

func count(n int64, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return humanize.Comma(n) + " " + many
}

// place is an endpoint's URL without the usual scheme. The query stays, since it may be all that tells two apart.
func place(address string) string { return strings.TrimPrefix(address, "https://") }
