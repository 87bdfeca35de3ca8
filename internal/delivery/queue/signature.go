package queue

import (
	"context"
	"errors"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/signer"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// signatureOf returns the signature that a delivery of an event with a snapshot carries. That is the one that
// its publisher was given, unless the key has been revoked since.
func (q *Queue) signatureOf(ctx context.Context, caller acl.Caller, ev *loadedEvent) (wire.Signature, error) {
	p, err := q.view.Project(ctx, ev.Project)
	if err != nil {
		return wire.Signature{}, err
	}
	if key, found := p.Ring.Find(ev.KeyID); found && key.RevokedAt.IsZero() {
		return ev.Signature(), nil
	}
	return q.signAgain(ctx, caller, ev.Stored)
}

var errStopped = errors.New(stoppedReason)

// signAgain gives an event a signature by the active key, in one commit with its entry.
func (q *Queue) signAgain(ctx context.Context, caller acl.Caller, ev *event.Stored) (wire.Signature, error) {
	signatures, err := q.signer.Sign(ctx, caller, ev.Project, []wire.Snapshot{wire.SnapshotOf(ev.Snapshot)}, func(ctx context.Context, made signer.Made) error {
		// Each would hold a connection while it waits for the append lock, and leave none for a revocation.
		if q.signingAgain.Acquire(ctx, 1) != nil {
			return ledger.ErrSlow
		}
		defer q.signingAgain.Release(1)
		if q.stopped.Get(caller.ID) != nil {
			return errStopped
		}
		fresh := made.Signatures[0]
		return q.ledger.Write(ctx, func(tx *store.Tx) ([]ledger.Request, error) {
			stored, found, err := events.One(tx, `WHERE ref = $1`+tx.ForUpdate(), ev.Ref)
			switch {
			case err != nil:
				return nil, err
			case !found:
				return nil, errors.New("the event has passed its retention")
			case stored.Signature() == fresh: // for another delivery
				return nil, nil
			}
			stored.KeyID, stored.Sig = fresh.KeyID, fresh.Sig
			return made.Entries, events.Save(tx, &stored)
		})
	})
	if err != nil {
		return wire.Signature{}, err
	}
	return signatures[0], nil
}
