package ops_test

import (
	"context"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/withdrawal"
	"github.com/voidkeys/voidkeys/internal/ops"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// It is not parallel, since the turns belong to the process.
func TestDryRunsTakeTurnsAndAWithdrawalNeedsNone(t *testing.T) {
	w := newWorld(t)
	void := ops.Target{Store: &w.backend, Project: "void"}
	defer ops.TakeEveryTurn()()

	request := withdrawal.Request{Actor: w.ids["tokens"], Since: time.Unix(1, 0), DryRun: true}
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	_, err := ops.Withdraw.Do(ctx, void, request)
	Refused(t, err, acl.Busy, "other dry runs")

	request.DryRun = false
	if Must(ops.Withdraw.Do(t.Context(), void, request)).Tokens.Token.RevokedAt.IsZero() {
		t.Error("the token is not revoked")
	}
}
