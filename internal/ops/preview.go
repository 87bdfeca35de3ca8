package ops

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/voidkeys/voidkeys/internal/acl"
)

const (
	previewsAtOnce = 2
	previewWait    = 5 * time.Second
)

var previewTurns = semaphore.NewWeighted(previewsAtOnce)

// inTurn runs the dry run of an urgent operation. No other limit holds those, and they read much of the
// ledger, so a flood of them would take the processors and connections that a real revocation needs.
func inTurn[Out any](ctx context.Context, preview func() (Out, error)) (out Out, err error) {
	wait, cancel := context.WithTimeout(ctx, previewWait)
	defer cancel()
	if err := previewTurns.Acquire(wait, 1); err != nil {
		return out, acl.Refuse(acl.Busy, "other dry runs are counting signatures; retry shortly, or go ahead without one")
	}
	defer previewTurns.Release(1)
	return preview()
}
