package keyring_test

import (
	"math/big"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/keys/keyring"
)

var (
	durationTerm = regexp.MustCompile(`([\d.]+)([^\d.]*)`)
	unitSizes    = map[string]time.Duration{
		"d": day, "h": time.Hour, "m": time.Minute, "s": time.Second, "ms": time.Millisecond,
		"us": time.Microsecond, "µs": time.Microsecond, "μs": time.Microsecond, "ns": time.Nanosecond,
	}
)

func FuzzDurationIsTheSumOfItsTerms(f *testing.F) {
	for _, seed := range []string{
		"0", "30d", " 1d12h\r\n", "1.5d", "1h2d", "-1s", "1m0.5µs", "106751d23h47m16.854775807s", "106752d",
		"9223372036854775808ns9223372036854775808ns",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := keyring.ParseDuration(text)
		if err != nil {
			return
		}
		terms := durationTerm.FindAllStringSubmatch(strings.TrimSpace(text), -1)
		off := big.NewRat(int64(got), 1)
		for _, term := range terms {
			count, ok := new(big.Rat).SetString(term[1])
			if !ok || unitSizes[term[2]] == 0 && count.Sign() != 0 {
				t.Fatalf("%q is accepted as a term", term[0])
			}
			off.Sub(off, count.Mul(count, big.NewRat(int64(unitSizes[term[2]]), 1)))
		}
		// A fraction is cut to whole nanoseconds, and that of a day before it is scaled from hours.
		if got < 0 || off.Abs(off).Cmp(big.NewRat(int64(25+len(terms)), 1)) > 0 {
			t.Errorf("got %v, which is off by %s ns", got, off.FloatString(0))
		}
		written := keyring.FormatDuration(got)
		if again, err := keyring.ParseDuration(written); err != nil || again != got {
			t.Errorf("%v is written as %q, and read back as %v (%v)", got, written, again, err)
		}
	})
}
