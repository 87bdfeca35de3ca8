package keyring_test

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/keys/keyring"
)

// story is a ring, steps, and the ring they must leave. Items are separated by "; ".
type story struct{ promise, keys, steps, want string }

const (
	lone        = "A 0s 365d"
	withPending = "A 0s 365d; B 365d 730d"
)

func tell(t *testing.T, stories []story) {
	for _, s := range stories {
		t.Run(s.promise, func(t *testing.T) {
			r := ring(strings.Split(s.keys, "; ")...)
			for step := range strings.SplitSeq(s.steps, "; ") {
				r = run(r, step).Ring
			}
			if got := strings.Join(describe(r), "; "); got != s.want {
				t.Errorf("\n got %s\nwant %s", got, s.want)
			}
		})
	}
}

func TestDueCheck(t *testing.T) {
	tell(t, []story{
		{"waits for renew-before", lone, "334d23h59m59s if-due", lone},
		{"adds a successor at the end", lone, "335d if-due", "A 0s 365d; void-2027-05 365d 730d"},
		{"adds only one", lone, "335d if-due; 335d if-due; 364d23h if-due", "A 0s 365d; void-2027-05 365d 730d"},
		{"with exactly a lead left extends nothing", lone, "364d21h if-due", "A 0s 365d; void-2027-05 365d 730d"},
		{"late still gives a full lead", lone, "364d23h if-due", "A 0s 365d2h; void-2027-05 365d2h 730d2h"},
		{"never revives an expired key", lone, "365d if-due", "A 0s 365d; void-2027-05 365d 730d unannounced"},
		{"recovers from years of silence", withPending, "900d if-due", withPending + "; void-2028-11 900d 1265d unannounced"},
		{"keeps a private half for one lead", withPending, "365d if-due; 365d3h if-due", withPending},
		{"then deletes it", withPending, "365d if-due; 365d3h1s if-due", "A 0s 365d keyless; B 365d 730d"},
		{"keeps it as much longer as its end was seen late", withPending, "366d if-due; 367d3h if-due", withPending},
		{"and then deletes it", withPending, "366d if-due; 367d3h1s if-due", "A 0s 365d keyless; B 365d 730d"},
		{"deletes it within renew-before", lone, "900d if-due; 930d3h1s if-due", "A 0s 365d keyless; void-2028-11 900d 1265d unannounced"},
		{"deletes at one go a key that a change saw end", lone, "0s rotate-now; 3h2s if-due", "A 0s 1s keyless; void-2026-05 1s 365d1s unannounced"},
		{"deletes it however often the ring changes", lone, "1d rotate-now; 1d2h rotate-now; 1d4h if-due",
			"A 0s 1d keyless; void-2026-05 1d 1d2h unannounced; void-2026-05-2 1d2h 366d2h unannounced"},
		{"closes a gap before a pending key", "A 0s 365d; B 400d 765d", "335d if-due", withPending},
		{"closes it from both sides when late", "A 0s 365d; B 400d 765d", "364d23h if-due", "A 0s 365d2h; B 365d2h 730d2h"},
	})
}

func TestRotate(t *testing.T) {
	tell(t, []story{
		{"gives a lead of notice", lone, "1d rotate", "A 0s 1d3h; void-2026-05 1d3h 366d3h"},
		{"again does not put the successor off", lone, "1d rotate; 1d1h rotate", "A 0s 1d3h; void-2026-05 1d3h 366d3h"},
		{"brings a pending key forward with its id and one lifetime", lone, "335d if-due; 336d rotate", "A 0s 336d3h; void-2027-05 336d3h 701d3h"},
		{"keeps a sooner plan", withPending, "364d23h rotate", withPending},
		{"extends a key that ends within the lead", lone, "364d23h rotate", "A 0s 365d2h; void-2027-05 365d2h 730d2h"},
		{"starts at once with no active key", lone, "366d rotate", "A 0s 365d; void-2027-05 366d 731d unannounced"},
		{"uses a pending key to end an outage", "A 0s 1d; B 9d 10d", "2d rotate", "A 0s 1d; B 2d 367d unannounced"},
		{"now gives no notice", lone, "1d rotate-now", "A 0s 1d; void-2026-05 1d 366d unannounced"},
		{"now uses the pending key", withPending, "340d rotate-now", "A 0s 340d; B 340d 705d unannounced"},
	})
}

func TestRevoke(t *testing.T) {
	tell(t, []story{
		{"active is replaced at once", lone, "1d revoke A", "A 0s 365d revoked; void-2026-05 1d 366d unannounced"},
		{"active takes the pending key along", withPending, "340d revoke A", "A 0s 365d revoked; B 365d 730d revoked; void-2027-05 340d 705d unannounced"},
		{"active does not fall back on a retired key", withPending, "365d1s revoke-without-kms B", "A 0s 365d; B 365d 730d revoked"},
		{"active does not uncover an older key", "A 0s 365d; B 9d 374d", "10d revoke-without-kms B", "A 0s 9d; B 9d 374d revoked"},
		{"active without KMS is replaced by the next check", lone, "1d revoke-without-kms A; 2d if-due", "A 0s 365d revoked; void-2026-05 2d 367d unannounced"},
		{"pending is replaced in its place", withPending, "340d revoke B", "A 0s 365d; B 365d 730d revoked; void-2027-05 365d 730d"},
		{"pending near its start still gives a lead", withPending, "364d23h revoke B", "A 0s 365d2h; B 365d 730d revoked; void-2027-05 365d2h 730d2h"},
		{"pending without KMS keeps signing up for a lead", withPending, "364d23h revoke-without-kms B", "A 0s 365d2h; B 365d 730d revoked"},
		{"pending without KMS is replaced with notice", withPending, "364d23h revoke-without-kms B; 365d1h if-due", "A 0s 365d4h; B 365d 730d revoked; void-2027-05 365d4h 730d4h"},
		{"retired touches nothing else", withPending, "400d revoke A", "A 0s 365d revoked; B 365d 730d"},
		{"twice adds one key", lone, "1d revoke A; 2d revoke A", "A 0s 365d revoked; void-2026-05 1d 366d unannounced"},
	})
}

func TestRingTime(t *testing.T) {
	tell(t, []story{
		{"is in whole seconds", lone, "1d999ms rotate-now", "A 0s 1d; void-2026-05 1d 366d unannounced"},
		{"leaves no empty window", lone, "0s rotate-now; 0s rotate-now; 0s if-due", "A 0s 1s; void-2026-05 1s 365d1s unannounced"},
		{"leaves no tie with a revoked key", lone, "0s revoke A; 0s if-due; 0s rotate", "A 0s 365d revoked; void-2026-05 1s 365d1s unannounced"},
		{"ignores a clock that steps back", lone, "2d rotate-now; 1d rotate", "A 0s 2d; void-2026-05 2d 2d3h unannounced; void-2026-05-2 2d3h 367d3h"},
		{"keeps a key expired under a slow clock", "Z 0s 1s; A 1s 365d", "365d revoke Z; 364d if-due", "Z 0s 1s revoked; A 1s 365d; void-2027-05 365d 730d unannounced"},
		{"that is years ahead leaves no gap after the active key", lone, "900d if-due; 335d if-due", "A 0s 365d; void-2028-11 365d 730d"},
		{"that is years ahead keeps no retired key", withPending, "900d if-due; 365d if-due; 365d4h if-due",
			"A 0s 365d keyless; B 365d 730d; void-2028-11 900d 1265d unannounced"},
		{"ahead of the clock erases no key in use", lone, "9d rotate-now; 1d if-due", "A 0s 9d; void-2026-06 9d 374d unannounced"},
	})
}

func TestClockThatIsFarAheadForWeeksErasesNoKey(t *testing.T) {
	for _, keys := range []string{lone, withPending} {
		for _, jump := range []string{"395d", "700d", "3650d"} {
			r := ring(strings.Split(keys, "; ")...)
			for hours := range 30 * 24 {
				r = filled(r.RotateIfDue(at(jump).Add(time.Duration(hours) * time.Hour))).Ring
			}
			if active, _ := r.Active(at("340d")); active.ID != "A" {
				t.Errorf("after a jump to %s, the ring is %q", jump, describe(r))
			}
		}
	}
}

func TestPolicyChanges(t *testing.T) {
	const shorten = "1d policy 365d 30d 10s 1s; "
	tell(t, []story{
		{"move no window", withPending, "340d policy 60s 30s 10s 1s; 341d if-due", withPending},
		{"wait out the old lead", lone, shorten + "1d1h rotate", "A 0s 1d3h; void-2026-05 1d3h 366d3h"},
		{"then use the new lead", lone, shorten + "1d3h rotate", "A 0s 1d3h10s; void-2026-05 1d3h10s 366d3h10s"},
		{"wait it out when shortened twice", lone, shorten + "1d1s policy 365d 30d 7s 1s; 1d1m rotate", "A 0s 1d3h; void-2026-05 1d3h 366d3h"},
		{"wait it out in the due check", "A 0s 1d1m", shorten + "1d if-due", "A 0s 1d3h; void-2026-05 1d3h 366d3h"},
		{"wait it out before erasing", "A 0s 1d; B 1d 365d", shorten + "1d2h if-due", "A 0s 1d; B 1d 365d"},
		{"do not delay rotate now", lone, shorten + "1d rotate-now", "A 0s 1d; void-2026-05 1d 366d unannounced"},
		{"use a longer lead at once", lone, "1d policy 90d 30d 1d 1h; 1d rotate", "A 0s 2d; void-2026-05 2d 92d"},
	})
}

func TestKeysWithoutAPrivateHalf(t *testing.T) {
	tell(t, []story{
		{"do not count as active", "X 0s 365d keyless", "1d if-due", "X 0s 365d keyless; void-2026-05 1d 366d unannounced"},
		{"do not count as pending, nor tie", "A 0s 365d; X 365d 730d keyless", "335d if-due", "A 0s 365d1s; X 365d 730d keyless; void-2027-05 365d1s 730d1s"},
		{"keep their windows", "A 0s 365d; X 1d 900d keyless", "2d rotate", "A 0s 2d3h; X 1d 900d keyless; void-2026-05 2d3h 367d3h"},
		{"need no replacement", "A 0s 365d; X 1d 900d keyless", "2d revoke X", "A 0s 365d; X 1d 900d revoked"},
		{"go with the active key if yet to start", "A 0s 365d; X 365d 730d keyless", "1d revoke-without-kms A", "A 0s 365d revoked; X 365d 730d revoked"},
		{"keep their ids", "void-2026-05 0s 1s keyless; void-2026-05-2 1s 2s revoked", "1d rotate", "void-2026-05 0s 1s keyless; void-2026-05-2 1s 2s revoked; void-2026-05-3 1d 366d unannounced"},
	})
}

func TestFirstKeyIsNamedForItsMonthInUTC(t *testing.T) {
	now := time.Date(2026, time.June, 1, 1, 0, 0, 5e8, time.FixedZone("", 2*3600))
	bare := keyring.New("shop", keyring.DefaultPolicy(), now)
	o := filled(bare)
	key, ok := o.Ring.Active(now)
	if !ok || key.ID != "shop-2026-05" || key.ValidFrom.Format(time.RFC3339Nano) != "2026-05-31T23:00:00Z" || !key.CreatedAt.Equal(key.ValidFrom) {
		t.Errorf("the active key is %+v, %v", key, ok)
	}
	if fresh, _ := o.Fresh(); !reflect.DeepEqual(fresh, key) {
		t.Errorf("the change holds %+v, the ring %+v", fresh, key)
	}
	if bare.Ring.Keys[0].Wrapped != nil || bare.Changes[0].Key.Wrapped != nil {
		t.Error("Fill changed the outcome it was given")
	}
}

func TestChangesSayWhatHappened(t *testing.T) {
	for step, want := range map[string][]string{
		"340d if-due":      nil,
		"340d rotate":      {"rescheduled A", "rescheduled B"},
		"340d revoke A":    {"revoked A", "revoked B", "created void-2027-05"},
		"364d23h revoke B": {"revoked B", "rescheduled A", "created void-2027-05"},
		"365d if-due":      {"ended A"},
		"700d if-due":      {"created void-2028-05"},
	} {
		var got []string
		for _, c := range run(ring("A 0s 365d", "B 365d 730d"), step).Changes {
			got = append(got, string(c.Kind)+" "+c.Key.ID)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", step, got, want)
		}
	}
}

func TestRevocationKeepsItsFirstTimeAndReason(t *testing.T) {
	r := run(ring("A 0s 365d", "B 365d 730d"), "340d revoke A").Ring
	again := must(r.Revoke("A", "another", at("341d"), true))
	a, b := again.Ring.Keys[0], again.Ring.Keys[1]
	if len(again.Changes) != 0 || offset(a.RevokedAt) != "340d" || a.Reason != "stolen" || b.Reason != "pending when A was revoked: stolen" {
		t.Errorf("got %+v", again)
	}
	if _, err := r.Revoke("C", "typo", at("341d"), true); !errors.Is(err, keyring.ErrUnknownKey) {
		t.Errorf("revoking an unknown key: %v", err)
	}
}
