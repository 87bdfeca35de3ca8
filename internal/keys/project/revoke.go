package project

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
)

const (
	maxReason = 500
	// replacementWait is how long a revocation waits for KMS before it goes ahead with no fresh key.
	replacementWait = 2 * time.Second
	// keepWait is how long a revocation reads the ledger before it goes ahead and keeps nothing.
	keepWait = time.Second
)

// ErrKeyMoved refuses a revocation that was confirmed for another version of the key, since it would now do something else.
var ErrKeyMoved = acl.Refuse(acl.Conflict, "the key's state changed after you opened the page, so nothing was done; read what this form does now, and confirm again")

// KeyVersion is a key's state, and then what it keeps.
func KeyVersion(ring keyring.Ring, key keyring.Key, now time.Time) string {
	kept := "nothing"
	if key.Kept != nil {
		kept = key.Kept.Until.UTC().Format(time.RFC3339Nano)
	}
	return string(ring.State(key, now)) + ", keeping " + kept
}

// CheckReason refuses what cannot be published as the reason for a revocation.
func CheckReason(reason string) error { return acl.RequireText("reason", reason, maxReason) }

// Revocation asks for a key to be revoked, or for a change to what a revoked key keeps.
type Revocation struct {
	KeyID  string
	Reason string // not needed for a key that is revoked already
	Keep   Keep
	// Seen is the KeyVersion that the caller was shown, or only the state with which that begins. Empty stands for any.
	Seen string
}

// Revoke withdraws trust from a key, for good.
func (ps *Projects) Revoke(ctx context.Context, caller acl.Caller, name string, r Revocation) (Result, error) {
	keyID, reason, keep, seen := r.KeyID, r.Reason, r.Keep, r.Seen
	if err := caller.May(acl.Admin, name); err != nil {
		return Result{}, err
	}
	ctx = context.WithoutCancel(ctx) // it goes through even if whoever asked hangs up; each step has its own time limit
	badReason := CheckReason(reason)
	if badReason != nil && keep == (Keep{}) {
		return Result{}, badReason
	}
	_, key, err := ps.findKey(ctx, caller, name, keyID)
	if err != nil {
		return Result{}, err
	}
	clockError, err := ps.store.ClockError(ctx)
	if err != nil {
		return Result{}, err
	}
	trusted := key.RevokedAt.IsZero()
	if badReason != nil && trusted {
		return Result{}, badReason
	}
	lookup := ctx
	if trusted {
		var cancel context.CancelFunc
		lookup, cancel = context.WithTimeout(ctx, keepWait)
		defer cancel()
	}
	kept, unkept := ps.resolve(lookup, key, keep, ps.store.Now().Add(-clockError))
	if unkept != nil && (!trusted || acl.CodeOf(unkept) == acl.InvalidRequest) {
		return Result{}, unkept
	}
	if trusted && kept != nil {
		waitOutSecondOf(kept.Until, ps.store.Now().Add(-clockError))
	}
	result, err := ps.revoke(ctx, caller, name, clockError, func(r keyring.Ring, now time.Time, replace bool) (keyring.Outcome, error) {
		if k, _ := r.Find(keyID); !strings.HasPrefix(KeyVersion(r, k, now), seen) {
			return keyring.Outcome{}, ErrKeyMoved
		}
		if active, signing := r.Active(now); signing && active.Public.Equal(key.Public) {
			r = r.Rewound(now) // its replacement is needed now, whatever time an earlier change wrote
		}
		outcome, err := r.Revoke(keyID, reason, now, replace)
		if err == nil && unkept == nil && keep != (Keep{}) {
			outcome, err = outcome.Keep(keyID, kept, now)
		}
		if err != nil {
			return outcome, acl.Refuse(acl.InvalidRequest, "%v", err)
		}
		return outcome, nil
	})
	if unkept != nil {
		result.Unkept = acl.Refuse(cmp.Or(acl.CodeOf(unkept), acl.StoreUnavailable), "the key is revoked, but none of its signatures is kept, "+
			"because the ledger is damaged or not answering; repeat the revocation once that is put right").Because(unkept)
	}
	return result, err
}

func (ps *Projects) revoke(ctx context.Context, caller acl.Caller, name string, clockError time.Duration,
	plan func(keyring.Ring, time.Time, bool) (keyring.Outcome, error),
) (Result, error) {
	attempt := func(replace bool) (Result, error) {
		ps.store.DB().FreeSpare()
		return ps.apply(ctx, caller, name, operation{
			immediate: true, mintWait: replacementWait, clockError: clockError,
			plan: func(r keyring.Ring, now time.Time) (keyring.Outcome, error) { return plan(r, now, replace) },
		})
	}
	result, err := attempt(true)
	if failed, ok := errors.AsType[mintError](err); ok {
		ps.store.Log().Warn("revoking without a fresh key; the next rotation will make one", "project", name, "error", err)
		result, err = attempt(false)
		result.Unreplaced = failed.error
	}
	return result, err
}

func (ps *Projects) findKey(ctx context.Context, caller acl.Caller, name, keyID string) (Project, keyring.Key, error) {
	p, err := ps.Get(ctx, caller, name)
	if err != nil {
		return p, keyring.Key{}, err
	}
	key, found := p.Ring.Find(keyID)
	if !found {
		err = acl.Refuse(acl.KeyNotFound, "project %q has no key %.100q; its key list has the ids", name, keyID)
	}
	return p, key, err
}
