// Package withdrawal voids what a leaked token signed, or single snapshots, and keeps every other signature.
//
// Receivers trust all that a listed key has signed. So a withdrawal revokes each key that made such a signature,
// and has it keep the whole ledger, with exceptions. The order is what keeps every honest signature:
//
//  1. Revoke the token, and all that it made. Nothing comes before this.
//  2. Let the appends that are under way end. The ledger now has all that the tokens will ever sign.
//  3. Find the keys. Revoke each in one change with its exceptions, the tree so far and a mark that it is unfinished.
//  4. Let appends end again, then fix the key's tree and clear the mark.
//
// A withdrawal that is cut short at any point is finished by running it again.
package withdrawal

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/session"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// maxSnapshots is the most hashes in one request.
const maxSnapshots = 10_000

// Request says what to withdraw: an actor's signatures since a time, some snapshots, or both.
type Request struct {
	Actor  string    `json:"actor,omitzero"` // a token's or a person's id; it counts in every project that they reach
	Since  time.Time `json:"since,omitzero"`
	SHA256 Digests   `json:"sha256,omitempty"` // these count in one project
	Reason string    `json:"reason,omitzero"`  // published with each key that is revoked
	// AcceptLoss also revokes keys that may have signatures which the ledger lacks. Those are then void.
	AcceptLoss bool `json:"acceptLoss,omitzero"`
	DryRun     bool `json:"dryRun,omitzero"`
}

// Digests is the SHA-256 of each of some snapshots, in hex.
type Digests []string

// UnmarshalJSONFrom reads an array, or one digest by itself.
func (d *Digests) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '"' {
		return json.UnmarshalDecode(dec, (*[]string)(d))
	}
	*d = Digests{""}
	return json.UnmarshalDecode(dec, &(*d)[0])
}

// Result is what a withdrawal did, or would do.
type Result struct {
	Tokens *token.Revocation `json:"tokens,omitzero"`
	Keys   []Key             `json:"keys"`
	// Unmatched has the snapshots of which the project has no entry. They are withdrawn only from keys that need AcceptLoss.
	Unmatched []string `json:"unmatched,omitempty"`
}

// Key is one key that a withdrawal touches.
type Key struct {
	Project    string           `json:"project"`
	KeyID      string           `json:"keyId"`
	WasTrusted bool             `json:"wasTrusted"` // so this withdrawal is what revokes it
	Except     []wire.Exception `json:"except"`     // that are added, or taken back by Undo
	// NeedsAcceptLoss says that the key is left as it is without AcceptLoss.
	NeedsAcceptLoss bool `json:"needsAcceptLoss,omitzero"`
	// Unreplaced says that the key is revoked, and that no fresh one could be made. The next rotation makes it.
	Unreplaced bool `json:"unreplaced,omitzero"`
	// KeysMaxAge is how long receivers may go on with the key list that they have.
	KeysMaxAge keyring.Duration `json:"keysMaxAge"`
	project.Preview

	before *project.Project
}

// Withdrawals is those of one store.
type Withdrawals struct {
	Tokens   *token.Tokens
	Sessions *session.Sessions
	Projects *project.Projects
	Ledger   *ledger.Ledger
	Now      func() time.Time
}

// Withdraw does all that it can before it reports a failure, so an error does not mean that nothing was done.
func (w Withdrawals) Withdraw(ctx context.Context, caller acl.Caller, name string, r Request) (result Result, err error) {
	if err := cmp.Or(caller.May(acl.Admin, name), r.check(), r.checkSince(w.Now())); err != nil {
		return result, err
	}
	if !r.DryRun {
		ctx = store.ForRevocation(ctx)
	}
	result.Tokens, err = w.stopTokens(ctx, caller, r)
	if acl.CodeOf(err) == acl.TokenNotFound && w.isLostActor(ctx, caller, r.Actor) {
		result.Tokens, err = nil, nil
	}
	if err != nil {
		return result, err
	}
	if slices.Contains(actorsOf(result.Tokens), caller.ID) && !r.DryRun {
		caller = caller.Admitted()
	}
	err = w.withdrawKeys(ctx, caller, name, r, &result)
	if err != nil && result.Tokens != nil && !r.DryRun {
		refusal := acl.RefusalOf(err)
		err = acl.Refuse(refusal.Code, "the token and all that it made are revoked, but the withdrawal is not finished: %s", refusal.Detail).Because(refusal.Cause)
	}
	return result, err
}

func (r *Request) check() error {
	r.Reason = cmp.Or(r.Reason, "some signatures were withdrawn")
	switch {
	case r.Actor == "" && len(r.SHA256) == 0:
		return acl.Invalid("actor", "say what to withdraw: a token's or a person's id as the actor, or a snapshot's SHA-256")
	case len(r.SHA256) > maxSnapshots:
		return acl.Invalid("sha256", "a withdrawal takes up to %d snapshots; split it", maxSnapshots)
	}
	r.SHA256 = slices.Clone(r.SHA256)
	for i, digest := range r.SHA256 {
		r.SHA256[i] = strings.ToLower(strings.TrimSpace(digest))
		if !wire.ValidDigest(r.SHA256[i]) {
			return acl.Invalid("sha256", "sha256 must be 64 hexadecimal digits, as sha256sum prints them")
		}
	}
	return project.CheckReason(r.Reason)
}

func (r *Request) checkSince(now time.Time) error {
	switch {
	case r.Actor == "" && !r.Since.IsZero():
		return acl.Invalid("since", "since goes only with an actor; a snapshot is withdrawn whenever it was signed")
	case r.Actor != "" && r.Since.IsZero():
		return acl.Invalid("since", "say since when the token may have been in other hands; if in doubt, give the day on which it was made")
	case r.Since.After(now):
		return acl.Invalid("since", "since is in the future, so nothing would be withdrawn; check its date and its time zone")
	}
	return nil
}

func (w Withdrawals) stopTokens(ctx context.Context, caller acl.Caller, r Request) (*token.Revocation, error) {
	if r.Actor == "" {
		return nil, nil
	}
	if r.DryRun {
		traced, err := w.Sessions.Trace(ctx, caller, r.Actor)
		return &traced, err
	}
	revoked, err := w.Sessions.Revoke(ctx, caller, r.Actor, true)
	return &revoked, err
}

// isLostActor reports whether the ledger has entries by a token that a restore or a rebuild has lost. Nothing says
// how far that token reached, so only a caller that reaches every project may know of it.
func (w Withdrawals) isLostActor(ctx context.Context, caller acl.Caller, actor string) bool {
	if caller.May(acl.Admin, acl.AllProjects) != nil {
		return false
	}
	matches, _ := w.Ledger.Matches(ctx, []wire.Exception{{Actor: actor}}) // after a failure the token stays unknown
	return len(matches) > 0
}

// actorsOf returns the ids of a token and of the tokens that it made.
func actorsOf(r *token.Revocation) (ids []string) {
	if r == nil {
		return nil
	}
	for _, made := range r.Created {
		if made.Kind == "token" {
			ids = append(ids, made.ID)
		}
	}
	return append(ids, r.Token.ID)
}

func (w Withdrawals) withdrawKeys(ctx context.Context, caller acl.Caller, name string, r Request, result *Result) error {
	if result.Tokens != nil {
		if err := w.Tokens.AddHidden(ctx, caller, result.Tokens, !r.DryRun); err != nil {
			return err
		}
	}
	if !r.DryRun {
		if err := w.Projects.AwaitAppends(ctx); err != nil {
			return err
		}
	}
	damage, err := w.findKeys(ctx, caller, name, r, result)
	if err != nil {
		return err
	}
	keep := func(k Key) project.Keep { return project.Keep{Except: k.Except} }
	// The newest key comes first, so the queue's copies fall by the same exceptions as their originals, and one undo restores both.
	return cmp.Or(w.change(ctx, caller, r, result.Keys, slices.Backward(result.Keys), keep), damage, refuseLoss(r, result.Keys))
}

// change changes what some keys keep, and counts afterwards, so that no key waits for another's count.
func (w Withdrawals) change(ctx context.Context, caller acl.Caller, r Request, keys []Key, order iter.Seq2[int, Key], keep func(Key) project.Keep) (err error) {
	changed := make([]project.Result, len(keys))
	for i, k := range order {
		if r.DryRun || k.NeedsAcceptLoss {
			continue
		}
		var failure error
		changed[i], failure = w.Projects.Revoke(ctx, caller, k.Project, project.Revocation{KeyID: k.KeyID, Reason: r.Reason, Keep: keep(k)})
		keys[i].Unreplaced = changed[i].Unreplaced != nil
		err = cmp.Or(err, failure, changed[i].Unkept)
	}
	if err != nil {
		return err
	}
	previewer, err := w.Projects.Previewer(ctx)
	for i := 0; i < len(keys) && err == nil; i++ {
		k := &keys[i]
		var preview project.Preview
		if after, done := changed[i].Project.Ring.Find(k.KeyID); done {
			before, _ := k.before.Ring.Find(k.KeyID)
			preview, err = previewer.Effect(ctx, *k.before, before, after.Keeping)
		} else {
			preview, err = previewer.Revocation(ctx, caller, k.Project, k.KeyID, keep(*k))
		}
		if err == nil {
			k.Preview = preview
		}
	}
	return err
}

func refuseLoss(r Request, keys []Key) error {
	var left []string
	for _, k := range keys {
		if k.NeedsAcceptLoss {
			grave := k.Doubts[slices.IndexFunc(k.Doubts, project.Doubt.Grave)]
			left = append(left, k.KeyID+" ("+grave.String()+")")
		}
	}
	if r.DryRun || len(left) == 0 {
		return nil
	}
	return acl.Refuse(acl.LossNotAccepted, "these keys are still trusted, because revoking them also voids the honest signatures that the ledger lacks: %s; "+
		"to revoke them all the same, repeat the withdrawal with --accept-loss", strings.Join(left, ", "))
}

// Undo takes back the exceptions for an actor or some snapshots. Their keys stay revoked, and so does the token.
func (w Withdrawals) Undo(ctx context.Context, caller acl.Caller, name string, r Request) (result Result, err error) {
	if err := cmp.Or(caller.May(acl.Admin, name), r.check()); err != nil {
		return result, err
	}
	result.Keys, err = w.findExceptions(ctx, caller, name, r)
	if err != nil {
		return result, err
	}
	if len(result.Keys) == 0 {
		return result, acl.Refuse(acl.NotFound, "no key has an exception for that actor or snapshot, so there is nothing to undo")
	}
	return result, w.change(ctx, caller, r, result.Keys, slices.All(result.Keys), func(k Key) project.Keep { return project.Keep{Undo: k.Except} })
}
