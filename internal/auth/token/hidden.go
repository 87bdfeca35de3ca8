package token

import (
	"context"
	"slices"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store"
)

// AddHidden adds to a revocation the tokens that only the audit chain leads to: those whose rows are damaged or
// gone, and what they made. With stop it revokes those that can still be used.
// It reads the whole chain, so it is no part of Revoke.
func (ts *Tokens) AddHidden(ctx context.Context, caller acl.Caller, r *Revocation, stop bool) error {
	records, err := store.Get(ctx, ts.store, func(tx *store.Tx) ([]store.Record, error) { return store.RecordsOf(tx, 0, "token.created") })
	if err != nil {
		return err
	}
	family := map[string]bool{r.Token.ID: true}
	for _, record := range records { // a token's record comes after that of its maker
		if !family[record.Actor] || !caller.Can(acl.Admin, record.Project) {
			continue
		}
		family[record.Subject] = true
		if slices.ContainsFunc(r.Created, func(made Creation) bool { return made.ID == record.Subject }) {
			continue
		}
		if err := ts.addHidden(ctx, caller, r, record, stop); err != nil {
			return err
		}
	}
	return nil
}

func (ts *Tokens) addHidden(ctx context.Context, caller acl.Caller, r *Revocation, created store.Record, stop bool) (err error) {
	var found Revocation
	if stop {
		found, err = ts.Revoke(ctx, caller, created.Subject, true)
	} else {
		found, err = ts.Trace(ctx, caller, created.Subject)
	}
	unusable := acl.CodeOf(err) == acl.IntegrityFailure || acl.CodeOf(err) == acl.TokenNotFound
	if err != nil && !unusable {
		return err
	}
	stopped := unusable || !found.Token.RevokedAt.IsZero()
	r.Created = append(r.Created, Creation{Kind: "token", ID: created.Subject, Name: created.Detail["name"], Project: created.Project, Stopped: stopped})
	r.Created = append(r.Created, found.Created...)
	r.Published = append(r.Published, found.Published...)
	return nil
}
