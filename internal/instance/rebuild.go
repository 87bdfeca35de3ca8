package instance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/recovery/rebuild"
	"github.com/voidkeys/voidkeys/internal/recovery/report"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/wrap"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

// RebuildOptions describes a rebuild.
type RebuildOptions struct {
	rebuild.Request
	OldKMSKeys []string     // empty if the old wrapping key is lost, or not to be used
	AdminToken secret.Value // empty to have one made
	DryRun     bool
	// Ask returns nil if the operator agrees to go on.
	Ask func(facts []string) error
}

// Rebuild makes a new store from a mirror. The store appears in one transaction, or not at all. If it is there
// from an earlier run, that is only reported.
func Rebuild(ctx context.Context, c Config, opts RebuildOptions) (made NewStore, r report.Report, err error) {
	ctx, cancel := db.WithLongTimeout(ctx)
	defer cancel()
	plan, err := rebuild.New(opts.Request)
	if err != nil {
		return made, r, err
	}
	if opts.DryRun {
		c.KMSKeys = slices.DeleteFunc(slices.Clone(c.KMSKeys), isMissingFile) // which a real run would make
		var discard func()
		c, discard, err = c.scratch()
		if err != nil {
			return made, r, err
		}
		defer discard()
	}
	if taken, err := c.hasStore(ctx); err != nil {
		return made, r, err
	} else if taken {
		r, err = c.rebuiltAlready(ctx, plan)
		return made, r, err
	}
	if len(opts.OldKMSKeys) > 0 {
		discard, err := c.readOldStore(ctx, plan, opts.OldKMSKeys)
		if err != nil {
			return made, r, fmt.Errorf("--old-kms-key: %w; without it, all but the policies, the audit log and the endpoints is rebuilt", err)
		}
		defer discard()
	}
	if err := plan.Decide(ctx); err != nil {
		return made, r, err
	}
	if facts := plan.Doubtful(); len(facts) > 0 {
		if err := opts.Ask(facts); err != nil {
			return made, r, err
		}
	}
	made, err = c.create(ctx, contents{
		adminToken: opts.AdminToken,
		prepare: func(wrapper wrap.Wrapper, now time.Time) error {
			// A drill runs with the service's own key.
			if old, err := plan.Mirror.StoreHeader(ctx); err == nil && plan.Theft() && !opts.DryRun && wrap.Same(old.WrappedBy, wrapper.Name()) {
				return errors.New("the stolen store had this wrapping key too, so the thief may have the use of it; set --kms-key to a new one")
			}
			return plan.Prepare(ctx, wrapper, now)
		},
		fill: func(in *Instance, change *store.Change) (err error) {
			r, err = plan.Apply(ctx, change, in.Projects)
			return err
		},
	})
	if err == nil && !made.Created { // another run was quicker
		r, err = c.rebuiltAlready(ctx, plan)
	}
	return made, r, err
}

func isMissingFile(kmsKey string) bool {
	path, isFile := strings.CutPrefix(kmsKey, "file:")
	return isFile && !exists(path)
}

func (c Config) rebuiltAlready(ctx context.Context, plan *rebuild.Plan) (r report.Report, err error) {
	var found bool
	in, err := Open(ctx, c)
	if err == nil {
		err = in.Store.Read(ctx, func(tx *store.Tx) (err error) {
			r, found, err = plan.Again(tx)
			return err
		})
		err = errors.Join(err, in.Close())
	}
	if !found {
		err = errors.Join(fmt.Errorf("%s holds another store, and a rebuild overwrites nothing; give a new database or data folder", c.Place()), err)
	}
	return r, err
}
