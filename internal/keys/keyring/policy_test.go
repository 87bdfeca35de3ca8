package keyring_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"github.com/voidkeys/voidkeys/internal/keys/keyring"
)

func TestDurationsAcceptDays(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "0d": 0, "45s": 45 * time.Second, "90m": 90 * time.Minute, "500ms": 500 * time.Millisecond,
		"30d": 30 * day, "1d12h": 36 * time.Hour, "1.5d": 36 * time.Hour, " 3h\r\n": 3 * time.Hour,
		"106751d23h47m16.854775807s": math.MaxInt64,
	} {
		if got, err := keyring.ParseDuration(text); err != nil || got != want {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestMalformedNegativeAndOverflowingDurationsAreRefused(t *testing.T) {
	for _, text := range []string{
		"", "d", ".d", "30", "1y", "1w", "30D", "30days", "1d1d", "1d5", "1h1d", "1m1d", "1 d", "1e3d", "-1d", "-1s", "1d-1h", "+1d",
		"106752d", "213504d", "106751d23h47m16.854775808s", "9999999999h", strings.Repeat("9", 1000) + "d",
	} {
		got, err := keyring.ParseDuration(text)
		if err == nil || !strings.Contains(err.Error(), "30d") || len(err.Error()) > 200 {
			t.Errorf("%.40q: got %v, %v; want a short error with an example", text, got, err)
		}
	}
}

func TestDurationsAreWrittenAsPeopleWouldAndReadBack(t *testing.T) {
	for want, d := range map[string]time.Duration{
		"0s": 0, "365d": 365 * day, "1d12h": 36 * time.Hour, "2h5s": 2*time.Hour + 5*time.Second, "1m30s": 90 * time.Second,
	} {
		if got := keyring.FormatDuration(d); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		d := time.Duration(rapid.Int64Min(0).Draw(t, "d"))
		if got, err := keyring.ParseDuration(keyring.FormatDuration(d)); err != nil || got != d {
			t.Fatalf("%v came back as %v, %v", d, got, err)
		}
	})
}

func TestOnlyAPolicyThatReceiversCanFollowIsAccepted(t *testing.T) {
	for text, refusal := range map[string]string{
		"365d 30d 3h 1h":          "",
		"9s 8s 7s 1s":             "",
		"7s 6s 5s 0s":             "",
		"365d 30d 2h5s 1h":        "",
		"365d 30d 2h4s 1h":        "lengthen the lead to 2h5s",
		"30d 30d 3h 1h":           "longer than renew-before (30d)",
		"365d 3h 3h 1h":           "longer than the publish lead (3h)",
		"0s 0s 0s 0s":             "key lifetime (0s)",
		"365d 30d 3h 1500ms":      "keys max-age is 1.5s",
		"36501d 30d 3h 1h":        "key lifetime is 36501d",
		"365d 30d 3h 100000d":     "keys max-age is 100000d", // twice this is negative
		"36500d 30001d 30000d 1h": "",
	} {
		err := policy(text).Validate()
		if (err == nil) != (refusal == "") || err != nil && !strings.Contains(err.Error(), refusal) {
			t.Errorf("%s: got %v, want %q", text, err, refusal)
		}
		if _, setErr := ring().SetPolicy(policy(text), epoch); (setErr == nil) != (err == nil) {
			t.Errorf("%s: SetPolicy says %v, Validate %v", text, setErr, err)
		}
	}
	negative := keyring.DefaultPolicy()
	negative.KeysMaxAge = keyring.Duration(-time.Hour)
	if negative.Validate() == nil {
		t.Error("a negative max-age was accepted")
	}
}

func TestOnlyADrillPolicyWarns(t *testing.T) {
	for text, warns := range map[string]bool{
		"365d 30d 3h 1h": false, "30d 7d 2h 10m": false, "60s 30s 10s 2s": true, "365d 30d 30m 10m": true, "365d 30d 3h 5s": true,
	} {
		if got := policy(text).Warning(); (got != "") != warns {
			t.Errorf("%s: warning is %q", text, got)
		}
	}
}

func TestPolicyChangeKeepsWhatItLeavesOut(t *testing.T) {
	for text, want := range map[string]string{
		`{}`: `{"keyLifetime":"365d","renewBefore":"30d","publishLead":"3h","keysMaxAge":"1h","ledger":"require"}`,
		`{"keyLifetime":"90d","keysMaxAge":"0s"}`:  `{"keyLifetime":"90d","renewBefore":"30d","publishLead":"3h","keysMaxAge":"0s","ledger":"require"}`,
		`{"renewBefore":"48h","publishLead":"4h"}`: `{"keyLifetime":"365d","renewBefore":"2d","publishLead":"4h","keysMaxAge":"1h","ledger":"require"}`,
		`{"ledger":"require"}`:                     `{"keyLifetime":"365d","renewBefore":"30d","publishLead":"3h","keysMaxAge":"1h","ledger":"require"}`,
	} {
		var change keyring.PolicyChange
		if err := json.Unmarshal([]byte(text), &change); err != nil {
			t.Fatal(err)
		}
		if got, err := json.Marshal(change.Apply(keyring.DefaultPolicy())); err != nil || string(got) != want {
			t.Errorf("%s: got %s, %v; want %s", text, got, err, want)
		}
	}
	for _, text := range []string{`{"keyLifetime":365}`, `{"keyLifetime":"1y"}`} {
		if json.Unmarshal([]byte(text), new(keyring.PolicyChange)) == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}
