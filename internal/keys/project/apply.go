package project

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/store"
)

// maxRaces bounds the retries of one operation. Each lost race is another caller's success.
const maxRaces = 20

// operation is a change to a ring.
type operation struct {
	plan func(keyring.Ring, time.Time) (keyring.Outcome, error)
	// withoutKey, if set, is the plan to follow when KMS does not wrap the new key within replacementWait.
	withoutKey func(keyring.Ring, time.Time) (keyring.Outcome, error)

	rotation   Mode          // set for a rotation
	clockError time.Duration // taken off this host's clock, for an operation that may rewind the ring
}

// replacementWait is how long a revocation waits for KMS before it goes ahead with no fresh key.
const replacementWait = 2 * time.Second

// apply plans the operation twice: outside the transaction to learn which key to wrap, and inside
// it for the ring and the time that count.
func (ps *Projects) apply(ctx context.Context, caller acl.Caller, name string, op operation) (Result, error) {
	var unreplaced error
	for range maxRaces {
		p, err := ps.read(ctx, name)
		if err != nil {
			return Result{}, err
		}
		now := ps.store.Now().Add(-op.clockError)
		outcome, err := op.plan(p.Ring, now)
		if err != nil || len(outcome.Changes) == 0 {
			return Result{Project: p, At: now}, err
		}
		m, err := ps.mintFor(ctx, op, outcome)
		if err != nil && op.withoutKey == nil {
			return Result{}, err
		}
		if err != nil {
			ps.store.Log().Warn("revoking without a fresh key; the next rotation will make one", "project", name, "error", err)
			op.plan, unreplaced = op.withoutKey, err
		}
		result, err := ps.commit(ctx, caller, name, op, m)
		if !errors.Is(err, errRaced) {
			result.Unreplaced = unreplaced
			return result.onceStarted(), err
		}
	}
	return Result{}, errRaced
}

// onceStarted waits for a key that was to start at once, and was given the next second because another had
// started in this one. The caller expects it to sign when the call returns.
func (r Result) onceStarted() Result {
	for _, change := range r.Changes {
		k := change.Key
		if wait := k.ValidFrom.Sub(r.At); k.Unannounced && k.RevokedAt.IsZero() && wait > 0 && wait <= time.Second {
			time.Sleep(wait)
			r.At = k.ValidFrom
		}
	}
	return r
}

// mintFor wraps a key if the outcome needs one.
func (ps *Projects) mintFor(ctx context.Context, op operation, outcome keyring.Outcome) (material, error) {
	fresh, needed := outcome.Fresh()
	if !needed {
		return material{}, nil
	}
	if op.withoutKey != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, replacementWait)
		defer cancel()
	}
	wrapper, err := ps.wrapper(ctx)
	if err != nil {
		return material{}, err
	}
	return mint(ctx, wrapper, outcome.Ring.Project, fresh.ID)
}

// commit is the commit point. A crash before it leaves the ring as it was, and nothing published.
func (ps *Projects) commit(ctx context.Context, caller acl.Caller, name string, op operation, m material) (result Result, err error) {
	err = ps.store.Change(ctx, caller, func(c *store.Change) error {
		p, err := ps.loadVetted(c.Tx, name)
		if err != nil {
			return err
		}
		c.At = c.At.Add(-op.clockError)
		if op.rotation != "" { // a revocation never waits for a clock to be set
			if err := c.CheckClock(); err != nil {
				return err
			}
		}
		outcome, err := op.plan(p.Ring, c.At)
		if err != nil {
			return err
		}
		if len(outcome.Changes) == 0 {
			return errRaced
		}
		if fresh, ok := outcome.Fresh(); ok {
			if fresh.ID != m.keyID {
				return errRaced
			}
			if err := ps.stillWrappedBy(c.Tx, m.wrappedBy); err != nil {
				return err
			}
			outcome = outcome.Fill(m.public, m.wrapped)
		}
		recordChanges(c, p.Ring, outcome)
		recordRotation(c, op.rotation, p.Ring, outcome)
		result = Result{Changes: outcome.Changes, At: c.At}
		result.Project, err = save(c, p, outcome.Ring)
		return err
	})
	if err != nil {
		return Result{}, err
	}
	if slices.ContainsFunc(result.Changes, func(c keyring.Change) bool { return len(c.Key.Wrapped) == 0 && c.Kind != keyring.KeptChanged }) {
		if err := ps.store.DB().Scrub(ctx); err != nil {
			ps.store.Log().Warn("a deleted seed stays, wrapped, in the write-ahead log until its next checkpoint", "error", err)
		}
	}
	return result, nil
}

func (ps *Projects) read(ctx context.Context, name string) (Project, error) {
	return store.Get(ctx, ps.store, func(tx *store.Tx) (Project, error) { return load(tx, name) })
}

// loadVetted needs the write lock. Without it, Vet could mistake a change that has just been
// committed for a rollback.
func (ps *Projects) loadVetted(tx *store.Tx, name string) (Project, error) {
	p, err := load(tx, name)
	if err != nil {
		return Project{}, err
	}
	return p, ps.cache.Vet(&p)
}
