package queue

import (
	"context"
	"errors"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// block is why the queue may not sign a snapshot again by itself. Its delivery stays pending, and has no attempt.
type block string

func (b block) Error() string { return string(b) }

const (
	blockVoid       block = "the key that signed its snapshot was revoked, and that signature is not kept"
	blockUnrecorded block = "the key that signed its snapshot was revoked, and the ledger has no entry for that signature"
	blockLedgerOff  block = "the key that signed its snapshot was revoked, and the project's ledger is off, so a new signature could not be withdrawn"
	blockCascaded   block = "its snapshot has no signature, and its publisher was revoked with a cascade"
	blockSeal       block = "its snapshot begins as the seal of an archive does, so it is never signed"
)

// blockedWait is how long a blocked delivery rests, unless wakeBlocked comes first.
const blockedWait = 15 * time.Minute

// isTrusted reports whether a signature's key is one of the project's, and not revoked.
func (q *Queue) isTrusted(ctx context.Context, project string, sig wire.Signature) (bool, error) {
	p, err := q.view.Project(ctx, project)
	if err != nil {
		return false, err
	}
	key, found := p.Ring.Find(sig.KeyID)
	return found && key.RevokedAt.IsZero(), nil
}

// mayCopy returns a block unless the queue may sign a snapshot in its publisher's name, in place of a signature by
// a revoked key. That signature is zero for an event of format 2 that has had none.
func (q *Queue) mayCopy(ctx context.Context, d *Delivery, old wire.Signature) error {
	if old.Sig == "" {
		if q.stopped.Get(d.publisher) != nil {
			return blockCascaded
		}
		return nil
	}
	p, err := q.view.Project(ctx, d.project)
	if err != nil {
		return err
	}
	entry, err := q.ledger.Find(ctx, d.project, old.Sig)
	switch {
	case acl.CodeOf(err) == acl.NotRecorded:
		return blockUnrecorded
	case err != nil:
		return err
	case !entry.Standing.Stands():
		return blockVoid
	case p.Ring.Policy.Ledger == keyring.Off:
		return blockLedgerOff
	}
	return nil
}

// forecast is what would keep a delivery from being sent now, and the signature that this is about.
type forecast struct {
	block block
	sig   string
}

// forecasts returns, by their events' refs, those of one endpoint's deliveries that would be blocked. It reads the signatures unchecked, to spare
// reading the events' content. The queue asks again, of an authenticated row, before it signs.
func (q *Queue) forecasts(ctx context.Context, of []*Delivery) (map[string]forecast, error) {
	signatures, err := store.Get(ctx, q.store, func(tx *store.Tx) (map[string]wire.Signature, error) { return signaturesOf(tx, of) })
	if err != nil {
		return nil, err
	}
	found := map[string]forecast{}
	for _, d := range of {
		stored, hasSnapshot := signatures[d.eventRef]
		if !hasSnapshot {
			continue
		}
		old, usable, err := q.heldSignature(ctx, d, stored)
		if err == nil && !usable {
			err = q.mayCopy(ctx, d, old)
		}
		if b, blocked := errors.AsType[block](err); blocked {
			found[d.eventRef] = forecast{b, old.Sig}
		} else if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// settleBlocked has a delivery show why it is blocked, and rest.
func (q *Queue) settleBlocked(u *updates, d *Delivery, o *outcome, now time.Time) {
	// wakeBlocked passes over what is leased, so it may have missed this one.
	if o.auditSeq != q.store.AuditSeq() || d.signAs != o.delivery.signAs {
		u.schedule(d, now.Add(pollEvery))
	} else {
		u.schedule(d, now.Add(blockedWait))
	}
	if d.Blocked != string(o.blocked) {
		d.Blocked = string(o.blocked)
		u.save(d)
	}
}

// wakeBlocked makes blocked deliveries due, after a change that may have freed them. The column is project or event_ref.
func wakeBlocked(tx *store.Tx, now time.Time, column, value string) error {
	blocked := `FROM deliveries WHERE blocked <> '' AND ` + column + ` = $1`
	endpointIDs, err := db.Strings(tx, `SELECT DISTINCT endpoint_id `+blocked+` ORDER BY endpoint_id`, value)
	if len(endpointIDs) == 0 || err != nil {
		return err
	}
	if err := holdLanes(tx, endpointIDs...); err != nil {
		return err
	}
	_, err = tx.Exec(`UPDATE outbox SET due_at = $2 WHERE due_at > $2 AND NOT leased AND delivery_id IN (SELECT id `+blocked+`)`, value, now.UnixMilli())
	return err
}
