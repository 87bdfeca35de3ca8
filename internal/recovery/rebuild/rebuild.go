// Package rebuild makes a new store from the mirror of one whose wrapping key is lost, or whose secrets were stolen.
//
// One tree of the old ledger is trusted: the mirror's, if the pinned ledger key signed it, or after a theft that of a
// checkpoint which was saved out of the thief's reach. Whatever adds trust comes from within that tree:
//
//	entries      give its root
//	key lists    are named by its keys entries, as are the exceptions that they do not show
//	audit log    ends in the head of its last audit entry, and gives the policies, and revocations that no list has yet
//	endpoints    must agree with that audit log, and are paused all the same
//
// All else in the mirror is only a claim, and can only take trust away.
package rebuild

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
	"github.com/voidkeys/voidkeys/internal/recovery/report"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/wrap"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// Request says what to rebuild from.
type Request struct {
	Mirror mirror.Place
	// Ledger has the trusted tree. If that is a saved checkpoint's, there was a theft.
	Ledger     *ledger.Adoption
	LedgerName string // empty to have one made

	// Lists has the operator's own copies, by project. One is used where the trusted tree names no list.
	Lists map[string]wire.KeyList
	// AcceptLoss takes the mirror's word there instead, although a thief could write it, and so revokes every key.
	AcceptLoss bool
	// Decline has the ids of the keys whose later revocations and withdrawals do not apply, or DeclineAll.
	Decline []string
}

// Plan is a rebuild that has been worked out and not yet made.
type Plan struct {
	Request
	ledger.Contents

	projects []project.Salvage
	drafts   []project.Draft
	later    []Later
	old      *oldStore // nil without the old wrapping key

	unvouched   []string // projects whose list is only the mirror's word
	namesNoList bool     // the trusted tree does not say which projects there are
	report      report.Report
}

// New reads the trusted tree. ReadOldStore may come next, and Decide must.
func New(r Request) (*Plan, error) {
	if err := ledger.CheckName(r.LedgerName); err != nil {
		return nil, err
	}
	contents, err := r.Ledger.Contents()
	if err == nil && contents.Tree.N == 0 {
		err = errors.New("the checkpoint is of an empty ledger, so it vouches for nothing; give a later one")
	}
	return &Plan{Request: r, Contents: contents}, err
}

// Theft reports whether all that came after the trusted tree may be a thief's.
func (p *Plan) Theft() bool { return p.Ledger.Saved != nil }

// Decide works out what becomes of every key.
func (p *Plan) Decide(ctx context.Context) error {
	known, err := p.readLists(ctx)
	if err != nil {
		return err
	}
	owned := map[string]bool{}
	for _, k := range known {
		for _, key := range k.trusted {
			owned[string(key.Was.Public)] = true
		}
	}
	for _, k := range known {
		s := project.Salvage{Name: k.name, Policy: p.policy(k.name), Keys: k.trusted}
		if p.Theft() {
			p.revokeReached(&s)
		}
		for _, claimed := range k.claims {
			p.addLaterKeys(&s, claimed, owned)
		}
		if p.old != nil {
			p.applyAudited(&s, slices.Concat(k.trusted, slices.Concat(k.claims...)))
		}
		for _, claimed := range k.claims {
			p.narrow(&s, claimed)
		}
		p.projects = append(p.projects, s)
	}
	return p.checkDeclined()
}

func (p *Plan) policy(name string) keyring.Policy {
	policy := keyring.DefaultPolicy()
	if p.old != nil {
		policy = cmp.Or(p.old.policies[name], policy)
	}
	if p.Theft() {
		policy.Ledger = keyring.Require
	}
	return policy
}

// Prepare wraps each project's fresh key.
func (p *Plan) Prepare(ctx context.Context, wrapper wrap.Wrapper, now time.Time) error {
	for _, s := range p.projects {
		draft, err := s.Prepare(ctx, wrapper, now)
		if err != nil {
			return fmt.Errorf("project %s: %w", s.Name, err)
		}
		p.drafts = append(p.drafts, draft)
	}
	return nil
}

// Apply fills a new store, in the change that makes it.
func (p *Plan) Apply(ctx context.Context, c *store.Change, projects *project.Projects) (report.Report, error) {
	adopted, err := ledger.Adopt(c.Tx, p.LedgerName, p.Ledger)
	if err != nil {
		return p.report, err
	}
	detail := p.detail(adopted)
	c.Record(acl.AllProjects, store.ActionRebuilt, "store", detail)
	p.report.Did("The ledger's %d entries, up to %s.", adopted.Size, report.Time(p.LastAt))
	for i, s := range p.projects {
		if err := nextSerial(c); err != nil {
			return p.report, err
		}
		made, err := projects.InsertSalvage(ctx, c, s, p.drafts[i])
		if err != nil {
			return p.report, fmt.Errorf("project %s: %w", s.Name, err)
		}
		p.describe(s, made)
	}
	if p.old != nil {
		if err := p.carry(ctx, c); err != nil {
			return p.report, err
		}
	}
	unprovable, err := project.FindUnprovable(c.Tx)
	for _, u := range unprovable {
		p.report.Warn("The revoked %s.", u)
	}
	p.describeLater()
	conclude(&p.report, detail, c.At)
	return p.report, err
}

// nextSerial gives the next project or endpoint a serial of its own, since lists are paged by them.
func nextSerial(c *store.Change) error { return c.Resume(c.Serial) }
