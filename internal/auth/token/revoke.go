package token

import (
	"context"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/store"
)

// Creation is something that a token made, as listed when that token is revoked.
type Creation struct {
	Kind    string `json:"kind"` // token, project, endpoint or deliveries
	ID      string `json:"id"`
	Name    string `json:"name"`
	Project string `json:"project"`
	Stopped bool   `json:"stopped"` // it is revoked, paused or cancelled now
}

// Publications points to the list of the events that a token published in a project.
type Publications struct {
	Project string `json:"project"`
	Actor   string `json:"actor"`
	URL     string `json:"url"`
}

// A Tracer adds to a revocation what a token made beside tokens and projects. With stop, it also stops
// those things, as part of the change.
type Tracer func(c *store.Change, r *Revocation, tokenID string, stop bool) error

// Revocation is a revoked token and what it made, directly or through tokens that it made.
type Revocation struct {
	Token     Token          `json:"token"`           // a person is described as one too
	Roles     []acl.Role     `json:"roles,omitempty"` // all that a person has ever had
	Created   []Creation     `json:"created"`
	Published []Publications `json:"published"`
}

// HasLive reports whether the token made anything that a cascade would still stop.
func (r Revocation) HasLive() bool {
	return slices.ContainsFunc(r.Created, func(made Creation) bool { return made.Kind != "project" && !made.Stopped })
}

// Revoke ends a token for good. With cascade it also stops what the token made. Revoking again is
// harmless, so the operator can read the list first and cascade afterwards.
func (ts *Tokens) Revoke(ctx context.Context, caller acl.Caller, id string, cascade bool) (Revocation, error) {
	if err := caller.MaySomewhere(acl.Admin); err != nil {
		return Revocation{}, err
	}
	ctx = store.ForRevocation(ctx)
	ts.store.DB().FreeSpare()
	var result Revocation
	err := ts.store.Change(ctx, caller, func(c *store.Change) error {
		t, err := load(c.Tx, caller, id)
		if err != nil {
			return err
		}
		if err := revoke(c, &t, nil); err != nil {
			return err
		}
		result.Token = t
		return ts.AddCreations(c, &result, cascade)
	})
	return result, err
}

// Trace returns a token and what it made, as Revoke does, and changes nothing.
func (ts *Tokens) Trace(ctx context.Context, caller acl.Caller, id string) (result Revocation, err error) {
	if err := caller.MaySomewhere(acl.Admin); err != nil {
		return result, err
	}
	err = ts.store.Read(ctx, func(tx *store.Tx) error {
		result.Token, err = load(tx, caller, id)
		if err != nil {
			return err
		}
		suspension, err := store.ReadSuspension(tx)
		if err != nil {
			return err
		}
		result.Token = result.Token.under(suspension, ts.store.Now())
		return ts.AddCreations(&store.Change{Tx: tx, Caller: caller}, &result, false)
	})
	return result, err
}

func load(tx *store.Tx, caller acl.Caller, id string) (Token, error) {
	t, found, err := table.One(tx, `WHERE id = $1`, id)
	if err == nil && (!found || !caller.Can(acl.Admin, t.Project)) {
		// The id is not repeated: it may be a token's secret, pasted by mistake.
		return Token{}, acl.Refuse(acl.TokenNotFound, "no token within your reach has this id; list the tokens to find it (ids start with tok_)")
	}
	return t, err
}

func revoke(c *store.Change, t *Token, detail store.Detail) error {
	if !t.RevokedAt.IsZero() {
		return nil
	}
	t.RevokedAt, t.changed = c.At.Truncate(time.Second), c.Serial
	c.Record(t.Project, "token.revoked", t.ID, detail)
	return table.Save(c.Tx, t)
}

// AddCreations adds to a revocation what its token or person made. With stop it also stops those things, and without it only reads.
func (ts *Tokens) AddCreations(c *store.Change, r *Revocation, stop bool) error {
	root := r.Token.ID
	for queue := []string{root}; len(queue) > 0; queue = queue[1:] {
		children, err := table.Select(c.Tx, `WHERE created_by = $1 ORDER BY created_serial`, queue[0])
		if err != nil {
			return err
		}
		for _, child := range children {
			t := child.Value
			if t.ID == root || !c.Caller.Can(acl.Admin, t.Project) { // only a damaged row leads to either
				continue
			}
			if child.Err != nil {
				// It is not accepted as it stands, and must neither block the revocation nor shelter what it made.
				if acl.CheckText("id", t.ID, maxName) == nil {
					queue = append(queue, t.ID)
				}
				continue
			}
			if stop {
				if err := revoke(c, &t, store.Detail{"cascadeFrom": root}); err != nil {
					return err
				}
			}
			r.Created = append(r.Created, Creation{Kind: "token", ID: t.ID, Name: t.Name, Project: t.Project, Stopped: !t.RevokedAt.IsZero()})
			queue = append(queue, t.ID)
		}
		projects, err := project.CreatedBy(c.Tx, queue[0])
		if err != nil {
			return err
		}
		for _, name := range projects { // nothing stops a project: receivers may depend on its keys
			r.Created = append(r.Created, Creation{Kind: "project", ID: name, Name: name, Project: name})
		}
		if err := ts.trace(c, r, queue[0], stop); err != nil {
			return err
		}
	}
	return nil
}
