package project

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// AwaitAppends returns once the ledger has every signature that it will ever get from the keys and tokens that are revoked.
func (ps *Projects) AwaitAppends(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, ledger.Patience)
	defer cancel()
	return ps.ledger.CatchUp(ctx)
}

// finishKeeping adds to a key's tree the signatures that were being recorded while it was revoked. If someone else
// has chosen another tree meanwhile, theirs stays.
func (ps *Projects) finishKeeping(ctx context.Context, caller acl.Caller, request Revocation, result *Result) error {
	set, _ := result.Project.Ring.Find(request.KeyID)
	if !set.Unfinished && request.Keep.Until == nil {
		return nil
	}
	if err := ps.AwaitAppends(ctx); err != nil {
		return err
	}
	request.Seen, request.Keep = "", Keep{Until: request.Keep.Until, All: set.Unfinished}
	for range maxRaces {
		r, err := ps.checkRevocation(ctx, caller, result.Project.Name(), request)
		if err != nil {
			return err
		}
		if superseded := r.key.Unfinished != set.Unfinished || !set.Unfinished && !r.key.Tree().Equal(set.Tree()); superseded {
			return nil
		}
		if err := ps.findKept(ctx, r); err != nil {
			return err
		}
		r.keeping.Unfinished = false
		if r.keeping.Equal(r.key.Keeping) {
			return nil
		}
		finished, err := ps.commitRevocation(ctx, caller, r)
		if err == nil {
			result.add(finished)
		}
		if !errors.Is(err, errKeepingMoved) {
			return err
		}
	}
	return errKeepingMoved
}

// withdrawCopies withdraws what the queue signed in place of signatures that are void now, and the copies of those in turn.
func (ps *Projects) withdrawCopies(ctx context.Context, caller acl.Caller, result *Result) error {
	for range 2*len(result.Project.Ring.Keys) + maxRaces { // a copy has a later key than its original, and a key may take two rounds
		// The queue looked at each original before this change, so its copy is either recorded by now or never will be.
		if err := ps.AwaitAppends(ctx); err != nil {
			return err
		}
		copies, err := ps.ledger.StrayCopies(ctx, result.Project.Name(), result.Project.publishedKeys())
		if err != nil || len(copies) == 0 {
			return err
		}
		byKey := map[string][]wire.Exception{}
		for _, c := range copies {
			byKey[c.KeyID] = append(byKey[c.KeyID], wire.Exception{SHA256: c.SHA256})
		}
		for _, id := range slices.Sorted(maps.Keys(byKey)) {
			if err := ps.withdrawCopiesBy(ctx, caller, id, byKey[id], result); err != nil {
				return err
			}
		}
	}
	return errKeepingMoved
}

// withdrawCopiesBy only stops a key whose entries may still be coming, and leaves its copies to the next round. A caller
// may be having the same bytes signed just now, and that honest signature is the same as the copy.
func (ps *Projects) withdrawCopiesBy(ctx context.Context, caller acl.Caller, keyID string, except []wire.Exception, result *Result) error {
	name := result.Project.Name()
	key, _ := result.Project.Ring.Find(keyID)
	doubts, err := ps.Doubts(ctx)
	if err != nil {
		return err
	}
	if key.RevokedAt.IsZero() && slices.ContainsFunc(doubts.Of(name, key), Doubt.Grave) {
		return acl.Refuse(acl.LossNotAccepted, "the change is made, but the queue has signed %d of the voided snapshots again with key %s, which also has "+
			`signatures that the ledger lacks; to void both, run "voidkeys withdraw --accept-loss --sha256 %s"`, len(except), keyID, except[0].SHA256)
	}
	request := Revocation{KeyID: keyID, Reason: "copies of void signatures were withdrawn", Keep: Keep{Except: except}}
	if key.RevokedAt.IsZero() || key.Unfinished {
		request.Keep = Keep{exceptLater: true}
	}
	withdrawn, err := ps.revoke(ctx, caller, name, request)
	if err != nil {
		return err
	}
	err = cmp.Or(ps.finishKeeping(ctx, caller, request, &withdrawn), ps.keepSuccessors(ctx, caller, request, &withdrawn))
	result.add(withdrawn)
	return err
}

// add takes in a later step of one operation. Of what a key keeps, only the last word is reported.
func (r *Result) add(later Result) {
	outdated := func(c keyring.Change) bool {
		return c.Kind == keyring.KeptChanged && slices.ContainsFunc(later.Changes, func(next keyring.Change) bool { return next.Key.ID == c.Key.ID })
	}
	r.Changes = append(slices.DeleteFunc(r.Changes, outdated), later.Changes...)
	r.Project, r.Unreplaced = later.Project, cmp.Or(r.Unreplaced, later.Unreplaced)
}
