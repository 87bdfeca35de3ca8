package project

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/store"
)

const (
	maxReason = 500
	// keepWait is how long a revocation reads the ledger before it goes ahead and keeps nothing.
	keepWait = time.Second
)

// ErrKeyMoved refuses a revocation that was confirmed for another version of the key, since it would now do something else.
var ErrKeyMoved = acl.Refuse(acl.Conflict, "the key's state changed after you opened the page, so nothing was done; read what this form does now, and confirm again")

// errKeepingMoved has a revocation start again, since what it worked out from the key no longer holds.
var errKeepingMoved = acl.Refuse(acl.Conflict, "other changes to the key kept coming first; try again")

// KeyVersion is a key's state, and then what it keeps.
func KeyVersion(ring keyring.Ring, key keyring.Key, now time.Time) string {
	return string(ring.State(key, now)) + ", keeping " + DescribeKeeping(key.Keeping)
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

// Revoke withdraws trust from a key, for good, and sets what it keeps in the same change. It needs neither KMS
// nor the ledger. Without them the key is revoked all the same, and the result says what is left to do.
func (ps *Projects) Revoke(ctx context.Context, caller acl.Caller, name string, request Revocation) (Result, error) {
	ctx = store.ForRevocation(ctx) // each step has its own time limit
	result, err := ps.revokePastDamage(ctx, caller, name, request)
	if err != nil || result.Unkept != nil || request.Keep.IsZero() {
		return result, err
	}
	if err := cmp.Or(ps.finishKeeping(ctx, caller, request, &result), ps.keepSuccessors(ctx, caller, request, &result)); err != nil {
		result.Unkept = unkept(err, "the signatures that were being recorded just then may not be kept yet")
		return result, nil
	}
	if err := ps.withdrawCopies(ctx, caller, &result); err != nil {
		result.Unkept = unkept(err, "the queue's copies of what was voided may still stand")
	}
	return result, nil
}

func unkept(cause error, but string) error {
	if acl.CodeOf(cause) == acl.LossNotAccepted {
		return cause
	}
	return acl.Refuse(cmp.Or(acl.CodeOf(cause), acl.StoreUnavailable),
		"the key is revoked, but %s, because the ledger is damaged or not answering; repeat the request once that is put right", but).Because(cause)
}

// revoke makes one change.
func (ps *Projects) revoke(ctx context.Context, caller acl.Caller, name string, request Revocation) (Result, error) {
	for range maxRaces {
		r, err := ps.checkRevocation(ctx, caller, name, request)
		if err != nil {
			return Result{}, err
		}
		unread := ps.findKept(ctx, r)
		if unread != nil && (!r.urgent() || acl.CodeOf(unread) == acl.InvalidRequest) {
			return Result{}, unread
		}
		result, err := ps.commitRevocation(ctx, caller, r)
		if unread != nil {
			result.Unkept = unkept(unread, "none of its signatures is kept")
		}
		if !errors.Is(err, errKeepingMoved) {
			return result, err
		}
	}
	return Result{}, errKeepingMoved
}

// revocation is a Revocation that has been checked.
type revocation struct {
	Revocation
	ring       keyring.Ring // as it was then
	key        keyring.Key
	clockError time.Duration
	keeping    *keyring.Keeping // nil to leave it as it is
}

func (r *revocation) wasRevoked() bool { return !r.key.RevokedAt.IsZero() }

// urgent reports whether the key itself may be in a thief's hands. In a withdrawal it is not.
func (r *revocation) urgent() bool { return !r.wasRevoked() && !r.Keep.withdraws() }

func (ps *Projects) checkRevocation(ctx context.Context, caller acl.Caller, name string, request Revocation) (r *revocation, err error) {
	badReason := CheckReason(request.Reason)
	if badReason != nil && request.Keep.IsZero() {
		return nil, badReason
	}
	p, key, err := ps.findKey(ctx, caller, name, request.KeyID)
	if err != nil {
		return nil, err
	}
	r = &revocation{Revocation: request, ring: p.Ring, key: key}
	if len(r.Keep.Undo) > 0 && caller.IsToken() {
		return nil, acl.Refuse(acl.MissingScope, "no token can undo a withdrawal; run the command on the store")
	}
	if badReason != nil && !r.wasRevoked() {
		return nil, badReason
	}
	r.clockError, err = ps.store.ClockError(ctx)
	return r, err
}

// findKept asks the ledger for the tree to keep. An urgent revocation does not wait long for that.
func (ps *Projects) findKept(ctx context.Context, r *revocation) error {
	if r.Keep.IsZero() {
		return nil
	}
	if r.urgent() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, keepWait)
		defer cancel()
	}
	keeping, err := ps.keeping(ctx, r.ring, r.key, r.Keep, ps.store.Now().Add(-r.clockError))
	withdrawnAlready := r.Keep.withdraws() && keeping.Equal(r.key.Keeping)
	if err == nil && !withdrawnAlready {
		r.keeping = &keeping
	}
	return err
}

func (ps *Projects) commitRevocation(ctx context.Context, caller acl.Caller, r *revocation) (Result, error) {
	ps.store.DB().FreeSpare()
	return ps.apply(ctx, caller, r.ring.Project, operation{plan: r.withFreshKey, withoutKey: r.withoutKey, clockError: r.clockError})
}

func (r *revocation) withFreshKey(ring keyring.Ring, now time.Time) (keyring.Outcome, error) {
	return r.plan(ring, now, true)
}

func (r *revocation) withoutKey(ring keyring.Ring, now time.Time) (keyring.Outcome, error) {
	return r.plan(ring, now, false)
}

func (r *revocation) plan(ring keyring.Ring, now time.Time, replace bool) (keyring.Outcome, error) {
	k, _ := ring.Find(r.KeyID)
	if !strings.HasPrefix(KeyVersion(ring, k, now), r.Seen) {
		return keyring.Outcome{}, ErrKeyMoved
	}
	if r.keeping != nil && (!k.RevokedAt.Equal(r.key.RevokedAt) || !k.Equal(r.key.Keeping)) {
		return keyring.Outcome{}, errKeepingMoved
	}
	if active, signing := ring.Active(now); signing && active.Public.Equal(r.key.Public) {
		ring = ring.Rewound(now) // its replacement is needed now, whatever time an earlier change wrote
	}
	outcome, err := ring.Revoke(r.KeyID, r.Reason, now, replace)
	if err == nil && r.keeping != nil {
		outcome, err = outcome.Keep(r.KeyID, *r.keeping, now)
	}
	if err != nil {
		return outcome, acl.Refuse(acl.InvalidRequest, "%v", err)
	}
	return outcome, nil
}

// findKey tells a project or a key that is lost from one that never was.
func (ps *Projects) findKey(ctx context.Context, caller acl.Caller, name, keyID string) (Project, keyring.Key, error) {
	p, err := ps.Get(ctx, caller, name)
	key, found := p.Ring.Find(keyID)
	if err == nil && !found {
		err = acl.Refuse(acl.KeyNotFound, "project %q has no key %.100q; its key list has the ids", name, keyID)
	}
	if code := acl.CodeOf(err); code == acl.ProjectNotFound || code == acl.KeyNotFound {
		err = cmp.Or(ps.damageTo(ctx, name), err)
	}
	return p, key, err
}
