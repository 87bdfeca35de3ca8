package ledger

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/store"
)

// auditBatch is the most audit entries in one append. If more records than that lack one, the newest get
// theirs, and cover the older through the chain.
const auditBatch = 256

// Request is the signatures of one call, which have one project and one actor.
type Request struct {
	Signatures []Signature
	// Checked is the store's Serial, as it was before the caller found the key and the token fit to sign.
	Checked int64
}

// ErrStale refuses a request whose project or token has changed since it was checked. Nothing was
// recorded. The caller must catch up with the store, and check and sign again.
var ErrStale = errors.New("the project or the token changed while the signature was being made")

// tip is the ledger and the store as an append found them under the lock.
type tip struct {
	*view
	position store.Position
	at       time.Time // by the wall clock, which was compared with the database's then

	asked string  // a project whose key list someone has asked for, or ""
	lists listRun // what the append does about key lists

	joined  bool  // the append has taken in requests that may have begun after position was read
	swapped int64 // 1 once appendIfUnchanged has taken effect
}

// lock takes the append lock, and reads all that most appends need in the same round trip.
func (l *Ledger) lock(tx *store.Tx) (*tip, error) {
	t := new(tip)
	var theirClock time.Time
	tx.Hurry()
	o := l.askView(tx, tx.ForUpdate())
	// These come after the lock, so they see every revocation that was committed before it was had.
	store.AskPosition(tx, &t.position)
	tx.AskClock(&theirClock)
	stray := askStray(tx)
	v, err := o.open()
	if err != nil {
		return nil, err
	}
	t.view, t.at = v, l.store.Now().Round(0)
	if err := v.refuseStray(*stray); err != nil || theirClock.IsZero() {
		return t, err
	}
	// One entry from a fast clock would hold every later one at its time, and a revocation could then keep none of them.
	return t, l.store.CheckLead(t.at.Sub(theirClock), "append to the ledger")
}

// staleTest returns a function that tells which of some requests are stale.
func (t *tip) staleTest(requests []Request) (isStale func(Request) bool, err error) {
	oldest := t.position.Serial
	for _, r := range requests {
		oldest = min(oldest, r.Checked)
	}
	var changed map[string]int64
	if oldest < t.position.Serial {
		changed, err = store.ChangedSince(t.tx, oldest)
	}
	return func(r Request) bool {
		s := r.Signatures[0]
		return changed[s.Project] > r.Checked || changed[s.Actor] > r.Checked
	}, err
}

// record appends an entry for each audit record that lacks one, then those of the key lists that are due, and then those
// of some requests, none of which is stale. So no entry of a key or a token comes after that of its revocation.
// It returns the requests' entries.
func (l *Ledger) record(t *tip, requests []Request) (leaves []leaf, err error) {
	var records []store.AuditHead
	if last := t.position.AuditSeq(); last > t.head.auditSeq {
		records, err = store.AuditHeads(t.tx, t.head.auditSeq, last, auditBatch)
		if err != nil {
			return nil, err
		}
	}
	t.lists, err = l.lister.run(t, requests, t.head.size+int64(len(records)))
	if err != nil {
		return nil, err
	}
	leaves, err = t.newLeaves(t.at, records, t.lists.entries, requests)
	if err != nil {
		return nil, err
	}
	signatures := leaves[len(records)+len(t.lists.entries):]
	if t.joined {
		return signatures, t.appendOrRollBack(leaves)
	}
	return signatures, t.append(leaves)
}

// appendOrRollBack is appendIfUnchanged for a transaction that may have written key lists, which must not outlive their entries.
func (t *tip) appendOrRollBack(leaves []leaf) error {
	err := t.appendIfUnchanged(leaves, true)
	if err != nil || len(t.lists.entries) == 0 {
		return err
	}
	if err := t.tx.Flush(); err != nil || t.swapped == 1 {
		return err
	}
	return errOvertaken
}

// appendIfUnchanged is an append that takes effect only if the head and the store's serial are still as the tip has them.
func (t *tip) appendIfUnchanged(leaves []leaf, withLastTile bool) error {
	was := heads.MAC(t.tx.Key, &t.head)
	g, err := t.grow(leaves, withLastTile)
	if err != nil {
		return err
	}
	t.swapped = 0
	if err := heads.Swap(t.tx, &t.head, was, &t.swapped, store.AtSerial, t.position.Serial); err != nil {
		return err
	}
	return t.save(g)
}

func (t *tip) newLeaves(now time.Time, records []store.AuditHead, lists []Entry, requests []Request) (leaves []leaf, err error) {
	at := t.head.nextAt(now)
	add := func(e Entry) {
		l, bad := newLeaf(e)
		leaves, err = append(leaves, l), cmp.Or(err, bad)
	}
	for _, r := range records {
		add(Entry{Type: typeAudit, At: at, Seq: r.Seq, Head: hex.EncodeToString(r.MAC)})
	}
	for _, e := range lists {
		add(e)
	}
	for _, r := range requests {
		leaves = slices.Grow(leaves, max(len(requests), len(r.Signatures)))
		for _, s := range r.Signatures {
			add(Entry{Type: typeSnapshot, At: at, Signature: s})
		}
	}
	return leaves, err
}

// Write runs fn, and records the requests that it returns in the same transaction, so that other rows and their
// entries are committed together or not at all. fn may be run again. If it returns none, the ledger is left alone.
func (l *Ledger) Write(ctx context.Context, fn func(*store.Tx) ([]Request, error)) error {
	var t *tip
	var fnErr error
	err := l.transact(ctx, func() error {
		err := l.store.Write(ctx, func(tx *store.Tx) (err error) {
			var requests []Request
			requests, fnErr = fn(tx)
			if fnErr != nil || len(requests) == 0 {
				return fnErr
			}
			t, err = l.lock(tx)
			if err != nil {
				return err
			}
			return l.recordUnlessStale(t, requests)
		})
		if fnErr != nil {
			return nil // damage to the caller's rows is not the ledger's, and must not stop signing
		}
		return err
	})
	err = cmp.Or(fnErr, err)
	if err == nil && t != nil {
		l.noteAppended(&t.head)
		l.lister.committed(t.lists)
	}
	return err
}

func (l *Ledger) recordUnlessStale(t *tip, requests []Request) error {
	isStale, err := t.staleTest(requests)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(requests, isStale) {
		return ErrStale
	}
	_, err = l.record(t, requests)
	return err
}

// appendLocked is one append under the lock. choose is called once that is held, and returns the requests to
// record. It may be called again. After an error they may have been recorded all the same.
func (l *Ledger) appendLocked(ctx context.Context, choose func(*tip) ([]Request, error)) (t *tip, leaves []leaf, err error) {
	err = l.transact(ctx, func() error {
		err := l.store.Write(ctx, func(tx *store.Tx) error {
			t, err = l.lock(tx)
			if err != nil {
				return err
			}
			requests, err := choose(t)
			if err == nil {
				leaves, err = l.record(t, requests)
			}
			return err
		})
		if err == nil && t.joined && t.swapped == 0 {
			return errOvertaken
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	l.noteAppended(&t.head)
	l.lister.committed(t.lists)
	return t, leaves, nil
}

func noRequests(*tip) ([]Request, error) { return nil, nil }

// CatchUp appends an entry for each audit record and each key list that lacks one, and writes nothing if there is none.
// When it returns, no signature can be recorded any more that a change before the call forbids.
// A command calls it after its changes. If it fails, the next append by any process makes up for it.
func (l *Ledger) CatchUp(ctx context.Context) error {
	var due bool
	err := l.read(ctx, func(v *view) error {
		lacking, err := store.AuditHeads(v.tx, v.head.auditSeq, math.MaxInt64, 1)
		if due = len(lacking) > 0; due || err != nil {
			return err
		}
		due, err = l.lister.anyDue(v)
		return err
	})
	if err != nil || !due {
		return err
	}
	t, _, err := l.appendLocked(ctx, noRequests)
	if err != nil {
		return err
	}
	// A revocation may be waiting, and does not fail for the lists of other projects.
	for err == nil && t.lists.more {
		t, _, err = l.appendLocked(ctx, noRequests)
	}
	return nil
}
