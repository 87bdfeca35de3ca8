package live

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/store"
)

type endedUses struct{ revoked, expired atomic.Int64 }

// EndedUses returns how often this process has been shown a token that was revoked, and one that had expired.
func (v *View) EndedUses() (revoked, expired int64) {
	return v.ended.revoked.Load(), v.ended.expired.Load()
}

// callerOf returns whom a token stands for, to someone who has proved that they hold it.
func (v *View) callerOf(ctx context.Context, t *token.Token, workload string) (acl.Caller, error) {
	caller, err := t.Caller(v.Now())
	if err != nil && !errors.Is(err, token.ErrSuspended) {
		v.noteEndedUse(ctx, t, workload)
	}
	return caller, err
}

// callerOfAccess is callerOf for the holder of an access token.
func (v *View) callerOfAccess(ctx context.Context, access token.Access) (acl.Caller, error) {
	t, err := v.tokenByID(ctx, access.TokenID)
	if err != nil {
		return acl.Caller{}, err
	}
	now := v.Now()
	caller, err := t.Caller(now)
	if !now.Before(access.Until) {
		caller, err = acl.Caller{}, token.ErrAccessEnded
	}
	if err != nil && !errors.Is(err, token.ErrSuspended) {
		v.noteEndedUse(ctx, t, access.Workload)
	}
	caller.Until, caller.Workload = access.Until, access.Workload
	return caller, err
}

// NoteLateRefusal is for a caller who was let in, and whose token the database then refused. That is what a thief
// meets on a replica that has not yet heard of the revocation, and it counts like any other use of the token.
func (v *View) NoteLateRefusal(ctx context.Context, caller acl.Caller) {
	_ = v.store.CatchUp(ctx) // failing that, memory may know already
	if t := v.tokens.CachedByID(caller.ID); t != nil {
		_, _ = v.callerOf(ctx, t, caller.Workload) // which notes the use
	}
}

// noteEndedUse counts and logs the use of a token that has ended, or of an access token that has.
func (v *View) noteEndedUse(ctx context.Context, t *token.Token, workload string) {
	uses, message := &v.ended.expired, "an expired token was used"
	if !t.RevokedAt.IsZero() {
		uses, message = &v.ended.revoked, "a revoked token was used"
	}
	uses.Add(1)
	origin := store.OriginOf(ctx, acl.Caller{ID: t.ID, Workload: workload})
	v.refusals.WarnContext(ctx, message, "token", t.ID, "name", t.Name, "project", t.Project, origin.Attr())
}
