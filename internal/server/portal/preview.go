package portal

import (
	"context"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ops"
)

// countWait bounds a count of signatures. A revocation or a withdrawal can go ahead without it.
const countWait = 2 * time.Second

const unreplaced = "no new key could be made to replace a revoked one; check KMS, then rotate"

// preview is run for a dry run, which it gives up after countWait.
func preview[In, Out any](c *call, op *ops.Op[In, Out], dryRun In) (Out, error) {
	ctx, cancel := context.WithTimeout(c.ctx(), countWait)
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
