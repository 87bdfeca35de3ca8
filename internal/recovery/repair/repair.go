// Package repair mends a ledger in place, while servers run, and makes up for the changes that were lost with its entries.
//
// Package ledger works out the entries, and writes most of them in short transactions. One change then makes the
// ledger whole, applies the mirror's changes, suspends the store if need be, and records all that. Until that
// change has committed the ledger counts as damaged, so a repair that is killed is simply run again.
package repair

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/host/wait"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
	"github.com/voidkeys/voidkeys/internal/recovery/report"
	"github.com/voidkeys/voidkeys/internal/store"
)

// attempts is how often a repair is planned. Appends stop after the first.
const attempts = 3

// Target is the store that is repaired.
type Target struct {
	Store    *store.Store
	Ledger   *ledger.Ledger
	Projects *project.Projects
	Tokens   *token.Tokens
}

// Options is what the operator gives a repair.
type Options struct {
	Mirror    *mirror.Place // may be nil
	LostSince time.Time     // see ledger.RepairOptions
	DryRun    bool
	// Ask returns nil if the operator agrees to go on.
	Ask      func(question string, facts ...string) error
	Progress ledger.Progress
}

// run is one attempt.
type run struct {
	Target
	Options
	plan    *ledger.Repair
	changes changes

	name    string // of the ledger afterwards
	widened []string
	kept    []project.KeptTree
}

// Run repairs the ledger, and reports whether this run, or one that was killed, has left its index and its mirror behind.
func Run(ctx context.Context, t Target, opts Options) (_ report.Report, behind bool, err error) {
	var agreed ledger.Findings
	for attempt := 1; ; attempt++ {
		r := &run{Target: t, Options: opts}
		if err := r.prepare(ctx); err != nil {
			return report.Report{}, false, err
		}
		if r.plan.Needed() {
			err = r.confirm(agreed)
			if err == nil {
				agreed, err = r.plan.Findings, r.apply(ctx)
			}
		}
		if errors.Is(err, ledger.ErrAppended) && attempt < attempts && wait.For(ctx, ledger.SettleTime) {
			err = nil
			continue
		}
		if err != nil {
			return report.Report{}, false, err
		}
		result, err := r.report()
		_, current := r.plan.MirrorTree()
		return result, !opts.DryRun && (r.plan.Needed() || opts.Mirror != nil && !current), err
	}
}

func (r *run) prepare(ctx context.Context) (err error) {
	r.kept, err = store.Get(ctx, r.Store, project.KeptTrees)
	if err != nil {
		return err
	}
	opts := ledger.RepairOptions{LostSince: r.LostSince, Progress: r.Progress}
	for _, k := range r.kept {
		opts.Kept = append(opts.Kept, k.Tree)
	}
	if r.Mirror != nil {
		opts.Mirror = r.Mirror.Source(ctx)
	}
	r.plan, err = r.Ledger.PlanRepair(ctx, opts)
	if err != nil {
		return err
	}
	r.name = r.plan.Name
	if tree, current := r.plan.MirrorTree(); current && r.plan.Rewound {
		return r.changes.read(ctx, r.Store, *r.Mirror, tree)
	}
	return nil
}

// confirm asks before anything is given up, unless the operator has agreed to as much.
func (r *run) confirm(agreed ledger.Findings) error {
	p := r.plan
	if !p.Renames || agreed.Renames && agreed.Rewound == p.Rewound && agreed.Lost >= p.Lost {
		return nil
	}
	return r.Ask("Repair the ledger under a new name?", r.facts()...)
}

var errDryRun = errors.New("a dry run keeps nothing")

func (r *run) apply(ctx context.Context) error {
	if !r.DryRun {
		if err := r.plan.Stage(ctx); err != nil {
			return err
		}
		if err := r.changes.revokeTokens(ctx, r.Tokens); err != nil {
			return err
		}
	}
	err := r.Store.ChangeHolding(ctx, acl.Operator, r.plan.Lock, func(c *store.Change) error {
		if err := r.commit(ctx, c); err != nil || !r.DryRun {
			return err
		}
		return cmp.Or(c.Flush(), errDryRun)
	})
	if errors.Is(err, errDryRun) {
		return nil
	}
	return err
}

// commit is the commit point.
func (r *run) commit(ctx context.Context, c *store.Change) (err error) {
	p := r.plan
	if err := r.changes.apply(ctx, c, r.Target); err != nil {
		return err
	}
	if p.Forked {
		r.widened, err = project.WidenExceptions(c, p.Cut, p.Extends)
		if err != nil {
			return err
		}
	}
	detail := store.Detail{"lost": strconv.FormatInt(p.Lost, 10), "appendedAgain": strconv.FormatInt(p.Moved, 10)}
	if p.Renames {
		report.NoteLostEntries(detail, p.LostFrom, p.LostUntil.Add(time.Second))
	}
	r.name, err = p.Finish(c, detail)
	if err != nil {
		return err
	}
	c.Record(acl.AllProjects, store.ActionRepaired, "ledger", detail)
	r.kept, err = project.KeptTrees(c.Tx)
	if err != nil || !p.Rewound {
		return err
	}
	// Even a mirror is a moment behind, and may lack the last revocation.
	return store.Suspend(c, "repair")
}
