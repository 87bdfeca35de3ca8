package instance

import (
	"context"

	"github.com/voidkeys/voidkeys/internal/recovery/doctor"
)

// Examine opens a store and says whether recovery would work.
func Examine(ctx context.Context, c Config, opts doctor.Options) doctor.Report {
	in, err := Open(ctx, c)
	if err != nil {
		return doctor.Unopened(err)
	}
	defer func() { _ = in.Store.DB().Close() }() // in.Close would append the entries that are due
	return doctor.Examine(ctx, doctor.Subject{Store: in.Store, Ledger: in.Ledger, Wrappers: in.Wrappers}, opts)
}
