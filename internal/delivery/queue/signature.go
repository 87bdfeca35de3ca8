package queue

import (
	"context"
	"database/sql"
	"errors"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/signer"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/wire"
)

var (
	errStopped     = errors.New(stoppedReason)
	errSignedTwice = errors.New("the event got another signature meanwhile")
)

// signatureOf returns the signature that a delivery of an event with a snapshot carries. That is the one that
// the event has, unless its key is revoked. The error is a block if the queue may not replace it.
func (q *Queue) signatureOf(ctx context.Context, d *Delivery, ev *event.Stored) (wire.Signature, error) {
	if sig, usable, err := q.heldSignature(ctx, d, ev.Signature()); usable || err != nil {
		return sig, err
	}
	// The event in memory may be from before another delivery had it signed again.
	current, err := store.Get(ctx, q.store, func(tx *store.Tx) (event.Stored, error) { return loadEvent(tx, ev.Ref, "") })
	if err != nil {
		return wire.Signature{}, err
	}
	old, usable, err := q.heldSignature(ctx, d, current.Signature())
	if usable || err != nil {
		return old, err
	}
	err = q.mayCopy(ctx, d, old)
	if err == nil {
		return q.signCopy(ctx, d, &current, old)
	}
	if _, blocked := errors.AsType[block](err); blocked && d.signAs != "" && d.replaces == old.Sig {
		return q.signAsAdmin(ctx, d, &current)
	}
	return wire.Signature{}, err
}

// heldSignature returns a delivery's signature, given its event's, and whether it can be sent as it is.
// Format 2 signed at each attempt, so there a signature of the last attempt stands in, once its key is revoked.
func (q *Queue) heldSignature(ctx context.Context, d *Delivery, stored wire.Signature) (sig wire.Signature, usable bool, err error) {
	if stored.Sig != "" {
		usable, err = q.isTrusted(ctx, d.project, stored)
		return stored, usable, err
	}
	if err := d.readAttempts(); err != nil || len(d.Attempts) == 0 {
		return wire.Signature{}, false, err
	}
	last := d.Attempts[len(d.Attempts)-1].variant.Signature
	if trusted, err := q.isTrusted(ctx, d.project, last); trusted || err != nil {
		return wire.Signature{}, false, err
	}
	return last, false, nil
}

// signCopy signs in the publisher's name. The entry names the old signature, and so is withdrawn if that ever is.
func (q *Queue) signCopy(ctx context.Context, d *Delivery, ev *event.Stored, old wire.Signature) (wire.Signature, error) {
	return q.sign(ctx, d, ev, d.publisher, func(ctx context.Context, made signer.Made) error {
		switch {
		case old.Sig == "":
		case len(made.Entries) == 0:
			return blockLedgerOff
		default:
			made.Entries[0].Signatures[0].CopyOf = old.Sig
		}
		// Asked here, the answer holds until the append: the ledger refuses that if the project has changed since.
		return q.mayCopy(ctx, d, old)
	})
}

// signAsAdmin makes a signature that owes nothing to the old one. The event's other deliveries then carry it too.
func (q *Queue) signAsAdmin(ctx context.Context, d *Delivery, ev *event.Stored) (wire.Signature, error) {
	sig, err := q.sign(ctx, d, ev, d.signAs, func(context.Context, signer.Made) error { return nil })
	if err != nil {
		return sig, err
	}
	return sig, q.store.Write(ctx, func(tx *store.Tx) error { return wakeBlocked(tx, q.now(), "event_ref", ev.Ref) })
}

// sign gives an event a signature by the active key, in one commit with its entry, unless vet refuses.
func (q *Queue) sign(ctx context.Context, d *Delivery, ev *event.Stored, actor string, vet func(context.Context, signer.Made) error) (wire.Signature, error) {
	caller, snapshots := acl.QueueFor(actor, ev.Project), []wire.Snapshot{wire.SnapshotOf(ev.Snapshot)}
	signatures, err := q.signer.Sign(ctx, caller, ev.Project, snapshots, func(ctx context.Context, made signer.Made) error {
		// Each would hold a connection while it waits for the append lock, and leave none for a revocation.
		if q.signingAgain.Acquire(ctx, 1) != nil {
			return ledger.ErrSlow
		}
		defer q.signingAgain.Release(1)
		if q.isStopped(d) {
			return errStopped
		}
		if err := vet(ctx, made); err != nil {
			return err
		}
		return q.ledger.Write(ctx, func(tx *store.Tx) ([]ledger.Request, error) { return replaceSignature(tx, ev, made) })
	})
	if acl.CodeOf(err) == acl.SealAsSnapshot { // in an event that was accepted under format 2
		return wire.Signature{}, blockSeal
	}
	if err != nil {
		return wire.Signature{}, err
	}
	return signatures[0], nil
}

// replaceSignature stores an event's new signature, and returns what the ledger must record with that.
func replaceSignature(tx *store.Tx, ev *event.Stored, made signer.Made) ([]ledger.Request, error) {
	stored, err := loadEvent(tx, ev.Ref, tx.ForUpdate())
	fresh := made.Signatures[0]
	switch {
	case err != nil:
		return nil, err
	case stored.Signature() == fresh: // for another delivery
		return nil, nil
	case stored.Sig != ev.Sig:
		return nil, errSignedTwice
	}
	stored.KeyID, stored.Sig = fresh.KeyID, fresh.Sig
	return made.Entries, events.Save(tx, &stored)
}

// signaturesOf returns, by ref and unchecked, the signatures of those of the deliveries' events that have a snapshot.
func signaturesOf(tx *store.Tx, of []*Delivery) (map[string]wire.Signature, error) {
	if len(of) == 0 {
		return nil, nil
	}
	tx.ByIndex()
	byRef := map[string]wire.Signature{}
	in, args := tx.In(eventRefs(of))
	return byRef, tx.Each(func(rows *sql.Rows) error {
		var ev event.Stored
		if rows.Scan(&ev.Ref, &ev.KeyID, &ev.Sig) == nil {
			byRef[ev.Ref] = ev.Signature()
		}
		return nil
	}, `SELECT ref, key_id, sig FROM events WHERE (has_snapshot OR length(snapshot) > 0) AND ref `+in, args...)
}
