package keyring_test

import (
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/keys/keyring"
)

func TestRingIsOverdueFromHalfOfRenewBeforeUntilItHasASuccessor(t *testing.T) {
	const day = 24 * time.Hour
	began := time.Date(2026, 5, 29, 0, 0, 0, 0, time.UTC)
	alone := filled(keyring.New("void", keyring.DefaultPolicy(), began)).Ring
	renewed := filled(alone.RotateIfDue(began.Add(351 * day))).Ring
	jumped := filled(alone.RotateIfDue(began.Add(900 * day))).Ring
	for _, c := range []struct {
		ring keyring.Ring
		age  time.Duration
		want bool
	}{
		{alone, 350*day - time.Second, false},
		{alone, 350 * day, true},
		{alone, 365 * day, true}, // no key is active
		{renewed, 351 * day, false},
		{renewed, 365 * day, false},
		{jumped, 350 * day, true}, // a wrong clock made a key that starts too late
	} {
		if got := c.ring.Overdue(began.Add(c.age)); got != c.want {
			t.Errorf("with %d keys, after %s: got %t", len(c.ring.Keys), c.age, got)
		}
	}
}
