package instance

import (
	"context"
	"errors"

	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
	"github.com/voidkeys/voidkeys/internal/recovery/repair"
	"github.com/voidkeys/voidkeys/internal/recovery/report"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

// RepairLedger mends the ledger in place, and then brings its index and its mirror up to date.
func (in *Instance) RepairLedger(ctx context.Context, opts repair.Options) (report.Report, error) {
	ctx, cancel := db.WithLongTimeout(ctx)
	defer cancel()
	result, behind, err := repair.Run(ctx, repair.Target{Store: in.Store, Ledger: in.Ledger, Projects: in.Projects, Tokens: in.Tokens}, opts)
	if err != nil || !behind {
		return result, err
	}
	in.catchUpLedger()
	in.clearEvents(ctx)
	if err := in.Ledger.Index(ctx); err != nil {
		result.Warn("The ledger's index is left for a server to build: %v.", err)
	}
	if opts.Mirror == nil {
		return result, nil
	}
	if _, err := opts.Mirror.StoreHeader(ctx); errors.Is(err, mirror.ErrNotSaved) {
		return result, nil // an export is handed to others, and must not gain a copy of the store
	}
	if err := in.UpdateMirror(ctx, *opts.Mirror); err != nil {
		result.Warn("The mirror was not brought up to date: %v.", err)
	}
	return result, nil
}
