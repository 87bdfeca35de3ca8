// Package resume ends the suspension that follows a restore or a repair, on an operator's word.
package resume

import (
	"context"
	"slices"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/store"
)

// Choice names, by id, the held endpoints that are not to come back as they were.
type Choice struct{ Pause, Delete []string }

// Plan is what resuming would do. The operator reads it, and then it is applied.
type Plan struct {
	store.Suspension
	Tokens    []token.Token       // that will work again
	Endpoints []endpoint.Endpoint // that are held, each with the status that it will have

	choice Choice
}

// Prepare changes nothing. The plan is not Active if the store is not suspended.
func Prepare(ctx context.Context, s *store.Store, choice Choice) (Plan, error) {
	return store.Get(ctx, s, func(tx *store.Tx) (p Plan, err error) {
		p.Suspension, err = store.ReadSuspension(tx)
		if err != nil {
			return p, err
		}
		p.Tokens, err = token.Suspended(tx, p.Suspension, s.Now())
		if err != nil {
			return p, err
		}
		p.Endpoints, err = endpoint.Held(tx, p.Suspension)
		if err != nil {
			return p, err
		}
		return p, p.choose(choice)
	})
}

func (p *Plan) choose(choice Choice) error {
	p.choice = choice
	for _, id := range slices.Concat(choice.Pause, choice.Delete) {
		i := slices.IndexFunc(p.Endpoints, func(e endpoint.Endpoint) bool { return e.ID == id })
		if i < 0 {
			return acl.Refuse(acl.EndpointNotFound, `no held endpoint has the id %.64q, so nothing was done; "voidkeys resume --dry-run" lists them`, id)
		}
		p.Endpoints[i].Status = endpoint.Paused
		if slices.Contains(choice.Delete, id) {
			p.Endpoints[i].Status = endpoint.Deleted
		}
	}
	return nil
}

// Apply pauses and deletes what was chosen and ends the suspension, all in one change.
func (p Plan) Apply(ctx context.Context, s *store.Store) error {
	return s.Change(ctx, acl.Operator, func(c *store.Change) error {
		present, err := store.ReadSuspension(c.Tx)
		if err != nil {
			return err
		}
		if !present.Active() || present.Serial != p.Serial {
			return acl.Refuse(acl.Conflict, "the store was resumed or suspended again meanwhile, so nothing was done; run the command again")
		}
		for _, e := range p.Endpoints {
			if err := p.stop(c, e.Project, e.ID); err != nil {
				return err
			}
		}
		return store.EndSuspension(c)
	})
}

// stop pauses or deletes an endpoint, if that was chosen.
func (p Plan) stop(c *store.Change, project, id string) error {
	deleted := slices.Contains(p.choice.Delete, id)
	if !deleted && !slices.Contains(p.choice.Pause, id) {
		return nil
	}
	e, err := endpoint.Load(c.Tx, c.Caller, project, id)
	if err != nil {
		return err
	}
	if deleted {
		return e.Delete(c)
	}
	return e.Pause(c, endpoint.PausedByHand)
}
