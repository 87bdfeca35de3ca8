package project

import (
	"cmp"
	"context"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/host/wait"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/wrap"
)

// Spec asks for a project.
type Spec struct {
	Name   string               `json:"name"`
	Policy keyring.PolicyChange `json:"policy"` // over the default policy
	Adopt  *Adoption            `json:"-"`      // nil to start with a new key
}

// Check refuses a Spec that no store would take at now.
func (s Spec) Check(now time.Time) error {
	if err := CheckName(s.Name); err != nil {
		return err
	}
	if err := s.policy().Validate(); err != nil {
		return invalidPolicy(err)
	}
	_, err := s.plan(now)
	return err
}

func (s Spec) plan(now time.Time) (keyring.Outcome, error) {
	if s.Adopt != nil {
		return s.Adopt.plan(s.Name, s.policy(), now)
	}
	return keyring.New(s.Name, s.policy(), now), nil
}

func (s Spec) policy() keyring.Policy { return s.Policy.Apply(keyring.DefaultPolicy()) }

func invalidPolicy(err error) error { return acl.Refuse(acl.InvalidPolicy, "%v", err) }

// Draft is a project whose first key is wrapped and not yet stored.
type Draft struct {
	outcome   keyring.Outcome
	wrappedBy string
}

// Prepare does the slow part of creating a project from a Spec that has passed Check.
func Prepare(ctx context.Context, wrapper wrap.Wrapper, spec Spec, now time.Time) (Draft, error) {
	outcome, err := spec.plan(now)
	if err != nil {
		return Draft{}, err
	}
	var m material
	if first, _ := outcome.Fresh(); first.Public == nil {
		m, err = mint(ctx, wrapper, spec.Name, first.ID)
	} else {
		m, err = wrapKey(ctx, wrapper, spec.Name, first.ID, spec.Adopt.private())
	}
	if err != nil {
		return Draft{}, err
	}
	return Draft{outcome.Fill(m.public, m.wrapped), m.wrappedBy}, nil
}

// Create makes a project, whose first key signs at once.
func (ps *Projects) Create(ctx context.Context, caller acl.Caller, spec Spec) (made Project, err error) {
	if err := caller.May(acl.Admin, acl.AllProjects); err != nil {
		return Project{}, err
	}
	if err := spec.Check(ps.store.Now()); err != nil {
		return Project{}, err
	}
	if err := ps.requireKeptTrees(ctx, spec.Adopt); err != nil {
		return Project{}, err
	}
	wrapper, err := ps.wrapper(ctx)
	if err != nil {
		return Project{}, err
	}
	draft, err := Prepare(ctx, wrapper, spec, ps.store.Now())
	if err != nil {
		return Project{}, err
	}
	err = ps.store.Change(ctx, caller, func(c *store.Change) error {
		made, err = ps.Insert(c, draft)
		return err
	})
	return made, err
}

// Insert stores a draft as part of a change.
func (ps *Projects) Insert(c *store.Change, draft Draft) (Project, error) {
	if err := c.CheckClock(); err != nil {
		return Project{}, err
	}
	ring := draft.outcome.Ring
	// Keys count too: if only a project's own row is lost, a fresh start would overwrite them.
	taken, err := db.Value[int](c.Tx,
		`SELECT (SELECT count(*) FROM projects WHERE name = $1) + (SELECT count(*) FROM keys WHERE project = $1)`, ring.Project)
	if err != nil {
		return Project{}, err
	}
	if taken > 0 {
		return Project{}, acl.Refuse(acl.ProjectExists, "project %q exists already; choose another name", ring.Project)
	}
	if err := requireOwnKeys(c.Tx, ring); err != nil {
		return Project{}, err
	}
	p := Project{Ring: keyring.Ring{Project: ring.Project}, CreatedAt: c.At.Truncate(time.Second), CreatedBy: c.Caller.ID, created: c.Serial}
	if err := ps.cache.Vet(&p); err != nil {
		return Project{}, err
	}
	if err := ps.stillWrappedBy(c.Tx, draft.wrappedBy); err != nil {
		return Project{}, err
	}
	c.Record(ring.Project, "project.created", ring.Project, policyDetail(ring.Policy))
	recordChanges(c, keyring.Ring{}, draft.outcome)
	return save(c, p, ring)
}

// replicaDelay is the time within which every replica that reaches the database has seen a change.
const replicaDelay = 2 * time.Second

// Update changes a project's policy. Keys that exist keep their windows.
//
// A replica whose ledger is off signs from memory. So if this turns the ledger on, it waits until they all know.
func (ps *Projects) Update(ctx context.Context, caller acl.Caller, name string, change keyring.PolicyChange) (p Project, err error) {
	if err := caller.May(acl.Admin, name); err != nil {
		return Project{}, err
	}
	var turnedOn bool
	err = ps.store.Change(ctx, caller, func(c *store.Change) error {
		p, err = ps.loadVetted(c.Tx, name)
		if err != nil {
			return err
		}
		policy := change.Apply(p.Ring.Policy)
		if policy == p.Ring.Policy {
			return nil
		}
		if err := c.CheckClock(); err != nil {
			return err
		}
		ring, err := p.Ring.SetPolicy(policy, c.At)
		if err != nil {
			return invalidPolicy(err)
		}
		detail := policyDetail(policy)
		if policy.Ledger == keyring.Off && p.Ring.Policy.Ledger != keyring.Off {
			detail[LedgerTurnedOff] = "true"
		}
		turnedOn = policy.Ledger != keyring.Off && p.Ring.Policy.Ledger == keyring.Off
		c.Record(name, "project.updated", name, detail)
		p, err = save(c, p, ring)
		return err
	})
	if err == nil && turnedOn {
		wait.For(ctx, replicaDelay)
	}
	return p, err
}

func policyDetail(p keyring.Policy) store.Detail {
	return store.Detail{
		"keyLifetime": p.KeyLifetime.String(), "renewBefore": p.RenewBefore.String(),
		"publishLead": p.PublishLead.String(), "keysMaxAge": p.KeysMaxAge.String(), "ledger": p.Ledger.String(),
	}
}

// PolicyIn returns the policy in the detail of a project.created or project.updated record.
func PolicyIn(detail store.Detail) (p keyring.Policy, err error) {
	if ledgerWasOff(detail) {
		p.Ledger = keyring.Off
	}
	read := func(name string, into *keyring.Duration) error { return into.UnmarshalText([]byte(detail[name])) }
	err = cmp.Or(read("keyLifetime", &p.KeyLifetime), read("renewBefore", &p.RenewBefore), read("publishLead", &p.PublishLead), read("keysMaxAge", &p.KeysMaxAge))
	return p, cmp.Or(err, p.Validate())
}
