package portal

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/ops"
)

// countWait bounds a count of signatures. A revocation or a withdrawal can go ahead without it.
const countWait = 2 * time.Second

// thoroughWait is countWait for someone who has asked for a count that takes longer.
const thoroughWait = 10 * time.Second

const unreplaced = "no new key could be made to replace a revoked one; check KMS, then rotate"

// preview is run for a dry run, which it gives up in time. Its count is brief, unless the address asks for more.
func preview[In, Out any](c *call, op *ops.Op[In, Out], dryRun In) (Out, error) {
	ctx, wait := ledger.Briefly(c.ctx()), countWait
	if c.form.Has("thorough") {
		ctx, wait = c.ctx(), thoroughWait
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(c.portal.countWait, wait))
	defer cancel()
	return op.Run(ctx, &c.op, dryRun)
}

// uncountable reports whether the ledger may lack so much that a count of what is voided would mislead.
func uncountable(doubts []project.Doubt) bool {
	return slices.ContainsFunc(doubts, project.Doubt.Grave)
}

// lossOf returns a warning about the signatures that no count includes, or "".
func lossOf(doubts []project.Doubt) string {
	if len(doubts) == 0 {
		return ""
	}
	worst := max(slices.IndexFunc(doubts, project.Doubt.Grave), 0)
	return "any signature that the ledger lacks is void, and is not counted: " + doubts[worst].String()
}
