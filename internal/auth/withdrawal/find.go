package withdrawal

import (
	"cmp"
	"context"
	"slices"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// search is what the ledger and the audit chain say about a request.
type search struct {
	Request
	project   string
	tokens    *token.Revocation
	actors    []wire.Exception
	unmatched []wire.Exception // snapshots of which the project has no entry
	matches   map[string][]ledger.Match
	doubts    project.Doubts
}

// findKeys sets the result's keys. A damaged project does not stop the others, and is returned as damage.
func (w Withdrawals) findKeys(ctx context.Context, caller acl.Caller, name string, r Request, result *Result) (damage, err error) {
	s, err := w.search(ctx, name, r, result.Tokens)
	if err != nil {
		return nil, err
	}
	projects, damaged, err := w.Projects.Reached(ctx, caller)
	if err != nil {
		return nil, err
	}
	if len(r.SHA256) > 0 {
		if _, err := w.Projects.Get(ctx, caller, name); err != nil {
			return nil, err
		}
	}
	for _, p := range projects {
		for _, key := range distinctKeys(p.Ring) {
			if k := s.consider(p, key); len(k.Except) > 0 {
				result.Keys = append(result.Keys, k)
			}
		}
	}
	for _, e := range s.unmatched {
		result.Unmatched = append(result.Unmatched, e.SHA256)
	}
	if r.Actor == "" {
		return nil, nil
	}
	return cmp.Or(damaged...), nil
}

func (w Withdrawals) search(ctx context.Context, name string, r Request, tokens *token.Revocation) (*search, error) {
	s := &search{Request: r, project: name, tokens: tokens, matches: map[string][]ledger.Match{}}
	from, err := w.Ledger.IndexAt(ctx, r.Since)
	if err != nil {
		return nil, err
	}
	ids := actorsOf(tokens)
	if tokens == nil && r.Actor != "" { // its token is lost
		ids = []string{r.Actor}
	}
	for _, id := range ids {
		s.actors = append(s.actors, wire.Exception{Actor: id, From: from})
	}
	var snapshots []wire.Exception
	for _, digest := range r.SHA256 {
		snapshots = append(snapshots, wire.Exception{SHA256: digest})
	}
	snapshots = keyring.Union(snapshots, nil)
	matches, err := w.Ledger.Matches(ctx, slices.Concat(s.actors, snapshots))
	if err != nil {
		return nil, err
	}
	matched := map[wire.Exception]bool{}
	for m := range matches {
		if m.Exception.Actor != "" || m.Project == name {
			s.matches[m.Project] = append(s.matches[m.Project], m)
			matched[m.Exception] = true
		}
	}
	s.unmatched = slices.DeleteFunc(snapshots, func(e wire.Exception) bool { return matched[e] })
	s.doubts, err = w.Projects.Doubts(ctx)
	return s, err
}

// consider returns what the withdrawal does to a key. It has no exceptions if that is nothing.
func (s *search) consider(p *project.Project, key keyring.Key) Key {
	k := keyOf(p, key, nil)
	ids := p.Ring.IDs(key)
	for _, m := range s.matches[p.Name()] {
		if slices.Contains(ids, m.KeyID) {
			k.Except = append(k.Except, m.Exception)
		}
	}
	// What a trusted key signed without an entry can be voided only by revoking it.
	k.Doubts = s.doubts.Of(p.Name(), key)
	for _, doubt := range k.Doubts {
		if !doubt.Grave() || !k.WasTrusted && !key.Unfinished {
			continue
		}
		k.NeedsAcceptLoss = k.WasTrusted && !s.AcceptLoss
		if s.reaches(p.Name()) && !doubt.Until.Before(s.Since) {
			k.Except = append(k.Except, s.actors...)
		}
		if p.Name() == s.project {
			k.Except = append(k.Except, s.unmatched...)
		}
	}
	k.Except = keyring.Union(k.Except, nil)
	return k
}

// reaches reports whether the tokens could sign in a project. No token reaches further than the one that made it.
func (s *search) reaches(name string) bool {
	if s.tokens == nil {
		return s.Actor != "" // a token that is lost may have reached any
	}
	thief := acl.Caller{Project: s.tokens.Token.Project, Scopes: s.tokens.Token.Scopes, Roles: s.tokens.Roles}
	return thief.Can(acl.Sign, name) || thief.Can(acl.Publish, name)
}

// findExceptions returns the keys that have an exception for the request's actor, or in one project for its snapshots.
func (w Withdrawals) findExceptions(ctx context.Context, caller acl.Caller, name string, r Request) (found []Key, err error) {
	projects, _, err := w.Projects.Reached(ctx, caller)
	for _, p := range projects {
		for _, key := range distinctKeys(p.Ring) {
			except := slices.DeleteFunc(slices.Clone(key.Except), func(e wire.Exception) bool {
				if e.SHA256 == "" {
					return e.Actor != r.Actor
				}
				return p.Name() != name || !slices.Contains(r.SHA256, e.SHA256)
			})
			if len(except) > 0 {
				found = append(found, keyOf(p, key, except))
			}
		}
	}
	return found, err
}

func keyOf(p *project.Project, key keyring.Key, except []wire.Exception) Key {
	return Key{Project: p.Name(), KeyID: key.ID, WasTrusted: key.RevokedAt.IsZero(), Except: except, KeysMaxAge: p.Ring.Policy.KeysMaxAge, before: p}
}

// distinctKeys leaves out the further ids of a key that has several, since they change with the first.
func distinctKeys(ring keyring.Ring) []keyring.Key {
	return slices.DeleteFunc(slices.Clone(ring.Keys), func(k keyring.Key) bool { return ring.IDs(k)[0] != k.ID })
}
