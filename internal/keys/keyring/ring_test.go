package keyring_test

import (
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/keys/keyring"
)

func TestStatesChangeAtTheBoundaryWithNoWrite(t *testing.T) {
	r := ring("B 2d 4d", "A 1d 3d", "X 3d 9d keyless", "R 3d 9d revoked", "C 5d 6d")
	for _, tc := range []struct{ now, active, pending, states, steady string }{
		{"1d", "A", "B", "pending active retired revoked pending", "1d 2d"},
		{"1d23h59m59.999s", "A", "B", "pending active retired revoked pending", "1d 2d"},
		{"2d", "B", "C", "active retired retired revoked pending", "2d 3d"},
		{"3d1h", "B", "C", "active retired retired revoked pending", "3d 4d"},
		{"4d", "", "C", "retired retired retired revoked pending", "4d 5d"},
		{"5d", "C", "", "retired retired retired revoked active", "5d 6d"},
	} {
		now := at(tc.now)
		if got, ok := r.Active(now); got.ID != tc.active || ok != (tc.active != "") {
			t.Errorf("at %s %q is active, want %q", tc.now, got.ID, tc.active)
		}
		if got, ok := r.Pending(now); got.ID != tc.pending || ok != (tc.pending != "") {
			t.Errorf("at %s %q is pending, want %q", tc.now, got.ID, tc.pending)
		}
		var states []string
		for _, k := range r.Keys {
			states = append(states, string(r.State(k, now)))
		}
		if got := strings.Join(states, " "); got != tc.states {
			t.Errorf("at %s the states are %s, want %s", tc.now, got, tc.states)
		}
		if from, until := r.Steady(now); offset(from)+" "+offset(until) != tc.steady {
			t.Errorf("at %s steady from %s until %s, want %s", tc.now, offset(from), offset(until), tc.steady)
		}
	}
	if from, _ := r.Steady(epoch); !from.IsZero() {
		t.Errorf("before the first key, steady from %v", from)
	}
	if _, until := r.Steady(at("6d")); until.Year() != 9999 {
		t.Errorf("after the last key, steady until %v", until)
	}
}

func TestSlowReplicaPausesAfterARevocation(t *testing.T) {
	r := run(ring(lone), "1d revoke A").Ring
	if key, ok := r.Active(at("23h59m59s")); ok {
		t.Errorf("%s signs outside its window or after its revocation", key.ID)
	}
	if _, ok := r.Active(at("1d")); !ok {
		t.Error("signing did not resume")
	}
}

func TestNextRotationIsWhenTheNextKeyTakesOver(t *testing.T) {
	for _, tc := range []struct{ keys, now, want string }{
		{lone, "1d", "365d"}, {lone, "364d23h", "365d2h"}, {lone, "400d", "400d"}, {withPending, "364d23h", "365d"},
	} {
		if got := offset(ring(strings.Split(tc.keys, "; ")...).NextRotation(at(tc.now))); got != tc.want {
			t.Errorf("%s at %s: got %s, want %s", tc.keys, tc.now, got, tc.want)
		}
	}
}

func TestRingThatForgetsDoesNotFollow(t *testing.T) {
	earlier := ring("A 0s 1d revoked", "B 1d 2d")
	swapped := ring("A 0s 1d revoked", "B 1d 2d")
	swapped.Keys[1].Public = []byte("another")
	for want, r := range map[string]keyring.Ring{
		`"B" was published and is now missing`: ring("A 0s 1d revoked"),
		`"B" was published with another`:       swapped,
		`"A" was revoked and is now trusted`:   ring("A 0s 1d", "B 1d 2d"),
	} {
		if err := r.Follows(earlier); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if err := ring("C 2d 3d", "B 1d 9d revoked", "A 0s 1d revoked").Follows(earlier); err != nil {
		t.Error(err)
	}
}

func tenYearOldRing() keyring.Ring {
	r := ring(lone)
	for now := epoch; now.Before(at("3660d")); now = now.Add(day) {
		r = filled(r.RotateIfDue(now)).Ring
	}
	return r
}

func TestSigningAndAnIdleDueCheckDoNotAllocate(t *testing.T) {
	r, now := tenYearOldRing(), at("3660d")
	allocations := testing.AllocsPerRun(100, func() {
		if _, ok := r.Active(now); !ok || len(r.RotateIfDue(now).Changes) != 0 {
			t.Fatal("the ring is not idle")
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func BenchmarkIdleDueCheck(b *testing.B) {
	r, now := tenYearOldRing(), at("3660d")
	for b.Loop() {
		r.RotateIfDue(now)
	}
}
