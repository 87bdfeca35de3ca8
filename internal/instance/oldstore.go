package instance

import (
	"context"
	"errors"
	"math"

	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
	"github.com/voidkeys/voidkeys/internal/recovery/rebuild"
	"github.com/voidkeys/voidkeys/internal/store"
)

// readOldStore shows a plan the store that its mirror has saved: first as of the trusted tree, and then the latest.
func (c Config) readOldStore(ctx context.Context, plan *rebuild.Plan, kmsKeys []string) (discard func(), err error) {
	c.KMSKeys = kmsKeys
	then, err := c.copySaved(ctx, plan.Mirror, plan.Audit.Seq)
	if err != nil {
		return nil, err
	}
	if err := plan.ReadOldStore(ctx, then.Store); err != nil {
		then.discard()
		return nil, err
	}
	latest, err := c.copySaved(ctx, plan.Mirror, math.MaxInt64)
	if err == nil {
		defer latest.discard()
		err = errors.Join(latest.missing, plan.DropDeleted(ctx, latest.Store))
	}
	if err != nil {
		plan.Warn("Not all of the mirror's later changes can be read, so an endpoint that was deleted later may be back, paused: %v.", err)
	}
	return then.discard, nil
}

// savedCopy is a store that a mirror has saved.
type savedCopy struct {
	*store.Store
	missing error // why it may lack changes, or nil
	discard func()
}

// copySaved loads a mirror's rows, up to an audit record, into a temporary database.
func (c Config) copySaved(ctx context.Context, place mirror.Place, auditSeq int64) (_ *savedCopy, err error) {
	header, err := place.StoreHeader(ctx)
	if err != nil {
		return nil, err
	}
	key, wrappers, err := c.unwrapKey(ctx, header)
	if err != nil {
		return nil, err
	}
	saved, err := place.SavedAsOf(ctx, key, auditSeq)
	if err != nil {
		return nil, err
	}
	d, discard, err := temporaryDB(ctx, "the mirror", saved.Schema, saved.Rows(ctx))
	if err != nil {
		return nil, err
	}
	return &savedCopy{c.assemble(d, key, wrappers, header).Store, saved.Missing, discard}, nil
}
