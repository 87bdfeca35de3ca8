package project

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/store"
)

// Mode is a kind of rotation.
type Mode string

// The modes.
const (
	IfDue      Mode = "if-due"      // the scheduled job
	WithNotice Mode = "with-notice" // the successor starts one lead from now
	Now        Mode = "now"         // the successor starts at once
)

// Result is a project after an operation on its ring.
type Result struct {
	Project Project
	Changes []keyring.Change // none if there was nothing to do
	At      time.Time
	// Unreplaced is why a revocation could not make the key that should have taken over.
	Unreplaced error
	// Unkept is why a revocation could not keep what it was asked to.
	Unkept error
}

// Rotate rotates a project's key.
func (ps *Projects) Rotate(ctx context.Context, caller acl.Caller, name string, mode Mode) (Result, error) {
	scope, rotate := acl.Rotate, keyring.Ring.Rotate
	switch mode {
	case IfDue:
		rotate = keyring.Ring.RotateIfDue
	case Now:
		scope, rotate = acl.Admin, rotateNow
	case WithNotice:
	}
	if err := caller.May(scope, name); err != nil {
		return Result{}, err
	}
	op := operation{
		rotation: mode,
		plan:     func(r keyring.Ring, now time.Time) (keyring.Outcome, error) { return rotate(r, now), nil },
	}
	if mode == Now {
		clockError, err := ps.store.ClockError(ctx)
		if err != nil {
			return Result{}, err
		}
		op.clockError = min(clockError, 0) // a slow clock is corrected, and a fast one is refused
	}
	return ps.apply(ctx, caller, name, op)
}

// rotateNow is also the way back to the schedule, when a host with a fast clock has dated the ring ahead.
func rotateNow(r keyring.Ring, now time.Time) keyring.Outcome { return r.Rewound(now).RotateNow(now) }

// RotateAllDue runs the due check on every project within the caller's reach. One project's failure does not keep
// the others from their rotation, so there may be results beside an error.
func (ps *Projects) RotateAllDue(ctx context.Context, caller acl.Caller) (results []Result, err error) {
	if err := caller.MaySomewhere(acl.Rotate); err != nil {
		return nil, err
	}
	rows, err := store.Get(ctx, ps.store, func(tx *store.Tx) ([]Row, error) { return projects.Unverified(tx, `ORDER BY name`) })
	if err != nil {
		return nil, err
	}
	var failures []error
	for _, row := range rows {
		if !caller.Can(acl.Rotate, row.Value.Name()) {
			continue
		}
		result, err := ps.Rotate(ctx, caller, row.Value.Name(), IfDue)
		if err == nil {
			results = append(results, result)
			continue
		}
		failures = append(failures, fmt.Errorf("project %.64q: %w", row.Value.Name(), err))
		if IsOutage(err) {
			break
		}
	}
	return results, errors.Join(failures...)
}

// IsOutage reports whether an error would meet every project alike, each after its own timeout.
func IsOutage(err error) bool {
	code := acl.CodeOf(err)
	return code == acl.StoreUnavailable || code == acl.StorageLow || code == acl.KMSUnavailable
}
