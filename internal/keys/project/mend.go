package project

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strings"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store"
)

// actionMended is the record of damaged rows that were written again from an authenticated copy.
const actionMended = "project.mended"

var errNotMended = errors.New("the project needs no mending, or may have changed since it was read")

// mend clears the way for the revocation of a key in a project whose rows are damaged. It writes back the last good
// version that this server has seen, or else what the audit chain says, so it vouches for nothing that was altered.
// It reports whether it has.
func (ps *Projects) mend(ctx context.Context, caller acl.Caller, name, keyID string) bool {
	if caller.May(acl.Admin, name) != nil {
		return false
	}
	ps.store.DB().FreeSpare()
	if known := ps.cache.Get(name); known != nil && known.Value != nil && ps.writeBack(ctx, caller, known, "memory") == nil {
		return true
	}
	recalled, err := ps.recall(ctx, name, keyID)
	if err == nil {
		err = ps.writeBack(ctx, caller, recalled, "audit")
	}
	if err != nil {
		ps.store.Log().Error("a damaged project cannot be mended for a revocation", "project", name, "error", err)
	}
	return err == nil
}

// writeBack replaces a damaged project's rows with a good version, unless it has been changed since that.
func (ps *Projects) writeBack(ctx context.Context, caller acl.Caller, good *store.Entry[Project], from string) error {
	name := good.Value.Name()
	return ps.store.Change(ctx, caller, func(c *store.Change) error {
		if _, err := ps.loadVetted(c.Tx, name); acl.CodeOf(err) != acl.IntegrityFailure {
			return errNotMended
		}
		if err := requireUnchanged(c.Tx, name, good.AuditSeq); err != nil {
			return err
		}
		if err := ps.cache.Vet(good.Value); err != nil {
			return err
		}
		if err := ps.stillWrappedBy(c.Tx, good.WrappedBy); err != nil {
			return err
		}
		if _, err := c.Exec(`DELETE FROM keys WHERE project = $1`, name); err != nil {
			return err
		}
		keyless := *good.Value
		keyless.Ring.Keys = nil // so that every key is written
		keyless.created = cmp.Or(keyless.created, c.Serial)
		c.Record(name, actionMended, name, store.Detail{"from": from})
		_, err := save(c, keyless, good.Value.Ring)
		return err
	})
}

// requireUnchanged refuses unless the audit chain is whole after a record, and has no change to the project there.
func requireUnchanged(tx *store.Tx, name string, after int64) error {
	for {
		records, err := store.RecordsBetween(tx, after, math.MaxInt64, 1000)
		if err != nil || len(records) == 0 {
			return err
		}
		for _, r := range records {
			after++
			if changesProject(r, name) || r.Seq != after || r.Action == store.Unverified {
				return errNotMended
			}
		}
	}
}

func changesProject(r store.Record, name string) bool {
	kind, _, _ := strings.Cut(r.Action, ".")
	return r.Project == name && (kind == "key" || kind == "project")
}
