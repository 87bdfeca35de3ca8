package ops

import (
	"context"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/withdrawal"
)

// Withdraw voids what a token signed, or single snapshots, and keeps every other signature.
var Withdraw = declare(Declaration{
	Name: "withdraw", Method: "POST", Path: inProject + "/withdrawals", Scope: acl.Admin, Urgent: true,
	Usage: `send {"actor":"tok_…","since":"2027-01-31T00:00:00Z"} or {"sha256":["…"]}, and if wanted "reason", "acceptLoss" and "dryRun"`,
}, func(ctx context.Context, c *Call, in withdrawal.Request) (withdrawal.Result, error) {
	withdraw := func() (withdrawal.Result, error) { return c.Withdrawals().Withdraw(ctx, c.Caller, c.Project, in) }
	if in.DryRun {
		return inTurn(ctx, withdraw)
	}
	return withdraw()
})

// UndoWithdrawal makes withdrawn signatures stand again. It has no route, so that no stolen token can do that.
var UndoWithdrawal = declare(Declaration{
	Name: "undoWithdrawal", Scope: acl.Admin,
}, func(ctx context.Context, c *Call, in withdrawal.Request) (withdrawal.Result, error) {
	return c.Withdrawals().Undo(ctx, c.Caller, c.Project, in)
})

// Withdrawals returns those of the store.
func (b *Backend) Withdrawals() withdrawal.Withdrawals {
	return withdrawal.Withdrawals{Tokens: b.Tokens, Sessions: b.Sessions, Projects: b.Projects, Ledger: b.Ledger.Ledger, Now: b.Store.Now}
}
