package project

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
)

const (
	maxReason = 500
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

// Revoke withdraws trust from a key, for good, and sets what it keeps in the same change. It needs neither KMS
// nor the ledger. Without them the key is revoked all the same, and the result says what is left to do.
func (ps *Projects) Revoke(ctx context.Context, caller acl.Caller, name string, request Revocation) (Result, error) {
	ctx = context.WithoutCancel(ctx) // it goes through even if whoever asked hangs up; each step has its own time limit
	r, err := ps.checkRevocation(ctx, caller, name, request)
	if err != nil {
		return Result{}, err
	}
	unkept := ps.findKept(ctx, r)
	if unkept != nil && (r.wasRevoked() || acl.CodeOf(unkept) == acl.InvalidRequest) {
		return Result{}, unkept
	}
	result, err := ps.commitRevocation(ctx, caller, r)
	if unkept != nil {
		result.Unkept = acl.Refuse(cmp.Or(acl.CodeOf(unkept), acl.StoreUnavailable), "the key is revoked, but none of its signatures is kept, "+
			"because the ledger is damaged or not answering; repeat the revocation once that is put right").Because(unkept)
	}
	return result, err
}

// revocation is a Revocation that has been checked.
type revocation struct {
	Revocation
	project    string
	key        keyring.Key // as it was then
	clockError time.Duration
	keeping    *keyring.Keeping // nil to leave it as it is
}

func (r *revocation) wasRevoked() bool { return !r.key.RevokedAt.IsZero() }

func (ps *Projects) checkRevocation(ctx context.Context, caller acl.Caller, name string, request Revocation) (r *revocation, err error) {
	r = &revocation{Revocation: request, project: name}
	_, r.key, err = ps.findKey(ctx, caller, name, r.KeyID)
	if err != nil {
		return nil, err
	}
	if err := CheckReason(r.Reason); err != nil && (!r.wasRevoked() || r.Keep == Keep{}) {
		return nil, err
	}
	r.clockError, err = ps.store.ClockError(ctx)
	return r, err
}

// findKept asks the ledger for the tree to keep. A key that is still trusted does not wait long for that.
func (ps *Projects) findKept(ctx context.Context, r *revocation) error {
	if r.Keep == (Keep{}) {
		return nil
	}
	if !r.wasRevoked() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, keepWait)
		defer cancel()
	}
	kept, err := ps.resolve(ctx, r.key, r.Keep, ps.store.Now().Add(-r.clockError))
	if err == nil {
		r.keeping = &keyring.Keeping{Kept: kept}
	}
	return err
}

func (ps *Projects) commitRevocation(ctx context.Context, caller acl.Caller, r *revocation) (Result, error) {
	ps.store.DB().FreeSpare()
	return ps.apply(ctx, caller, r.project, operation{plan: r.withFreshKey, withoutKey: r.withoutKey, clockError: r.clockError})
}

func (r *revocation) withFreshKey(ring keyring.Ring, now time.Time) (keyring.Outcome, error) {
	return r.plan(ring, now, true)
}

func (r *revocation) withoutKey(ring keyring.Ring, now time.Time) (keyring.Outcome, error) {
	return r.plan(ring, now, false)
}

func (r *revocation) plan(ring keyring.Ring, now time.Time, replace bool) (keyring.Outcome, error) {
	if k, _ := ring.Find(r.KeyID); !strings.HasPrefix(KeyVersion(ring, k, now), r.Seen) {
		return keyring.Outcome{}, ErrKeyMoved
	}
	if active, signing := ring.Active(now); signing && active.Public.Equal(r.key.Public) {
		ring = ring.Rewound(now) // its replacement is needed now, whatever time an earlier change wrote
	}
	outcome, err := ring.Revoke(r.KeyID, r.Reason, now, replace)
	if err == nil && r.keeping != nil {
		outcome, err = outcome.Keep(r.KeyID, r.keeping.Kept, now)
	}
	if err != nil {
		return outcome, acl.Refuse(acl.InvalidRequest, "%v", err)
	}
	return outcome, nil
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
