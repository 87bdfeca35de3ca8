package instance

import (
	"context"
	"errors"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/recovery/doctor"
	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
	"github.com/voidkeys/voidkeys/internal/recovery/rollback"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

// CheckPast refuses a store that has been rolled back, in part or, if it has a mirror, as a whole. A mirror
// that shows nothing either way is no error, and unusable says why.
func (in *Instance) CheckPast(ctx context.Context, place *mirror.Place) (unusable, err error) {
	unusable, err = in.checkMirror(ctx, place)
	if err == nil {
		_, err = rollback.Check(ctx, in.Store, in.Ledger)
	}
	return unusable, err
}

func (in *Instance) checkMirror(ctx context.Context, place *mirror.Place) (unusable, err error) {
	if place == nil {
		return nil, nil
	}
	return place.Check(ctx, in.Ledger)
}

// ProjectDamage names each project that fails authentication, which the checks for a rollback pass over.
func (in *Instance) ProjectDamage(ctx context.Context) error {
	found, err := store.Get(ctx, in.Store, project.Damage)
	return errors.Join(append(found, err)...)
}

// Damage checks the whole store, and returns what is wrong with it.
func (in *Instance) Damage(ctx context.Context) []error {
	found := in.rowDamage(ctx)
	if _, err := in.Ledger.Verify(ctx, acl.Operator, func(_, _ int64) {}); err != nil {
		found = append(found, err)
	}
	return found
}

// rowDamage returns an error for each project that fails authentication, for the first bad rows of
// the other tables and of the audit log, for rows that were put back, and for a check that could not be finished.
func (in *Instance) rowDamage(ctx context.Context) (found []error) {
	ctx, cancel := db.WithLongTimeout(ctx)
	defer cancel()
	found = doctor.DamagedRows(ctx, in.Store)
	_, err := in.Store.VerifyAudit(ctx, acl.Operator)
	if err == nil {
		_, err = rollback.Check(ctx, in.Store, in.Ledger)
	}
	if err != nil {
		found = append(found, err)
	}
	return found
}

// keyDamage returns why the store's key lists cannot be trusted, or nil.
func (in *Instance) keyDamage(ctx context.Context) error {
	_, rolledBack := rollback.Check(ctx, in.Store, in.Ledger)
	return errors.Join(in.ProjectDamage(ctx), rolledBack)
}
