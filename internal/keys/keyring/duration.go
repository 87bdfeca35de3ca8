package keyring

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"
)

const day = 24 * time.Hour

// Duration is a time.Duration that is read and written with days, as in "30d" or "1d12h".
type Duration time.Duration

// String is FormatDuration.
func (d Duration) String() string { return FormatDuration(time.Duration(d)) }

// MarshalText is FormatDuration.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText is ParseDuration.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := ParseDuration(string(text))
	if err != nil {
		return err
	}
	*d = Duration(parsed)
	return nil
}

// ParseDuration reads what time.ParseDuration reads, after an optional number of 24-hour days.
// It refuses a sign, since nothing here waits for less than no time.
func ParseDuration(text string) (time.Duration, error) {
	days, rest, hasDays := strings.Cut(strings.TrimSpace(text), "d")
	if !hasDays {
		days, rest = "0", days
	} else if rest == "" {
		rest = "0"
	}
	// Days are parsed as hours, then scaled.
	hours, daysErr := time.ParseDuration(days + "h")
	extra, restErr := time.ParseDuration(rest)
	malformed := daysErr != nil || restErr != nil || strings.Trim(days, "0123456789.") != "" || strings.ContainsAny(text, "+-")
	if malformed || hasOverlongTerm(rest) || hours > (math.MaxInt64-extra)/24 {
		return 0, fmt.Errorf("%.40q is not a duration between 0s and 292 years; write one like 30d, 1d12h, 90m or 45s", text)
	}
	return 24*hours + extra, nil
}

var term = regexp.MustCompile(`[\d.]+[^\d.]+`)

// hasOverlongTerm finds the terms of 2^63 ns, of which time.ParseDuration adds two up to nothing.
func hasOverlongTerm(text string) bool {
	return slices.ContainsFunc(term.FindAllString(text, -1), func(one string) bool {
		_, err := time.ParseDuration(one)
		return err != nil
	})
}

// FormatDuration writes d in its largest units and leaves out the empty ones: "365d", "1h30m".
func FormatDuration(d time.Duration) string {
	if d <= 0 {
		return d.String()
	}
	var text string
	for _, unit := range []struct {
		size time.Duration
		name string
	}{{day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}} {
		if d >= unit.size {
			text += fmt.Sprintf("%d%s", int64(d/unit.size), unit.name)
			d %= unit.size
		}
	}
	if d > 0 {
		text += d.String()
	}
	return text
}
