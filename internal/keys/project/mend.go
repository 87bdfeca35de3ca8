package project

import (
	"context"
	"errors"
	"math"
	"strings"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store"
)

// actionMended is the record of damaged rows that were written again from an authenticated copy.
const actionMended = "project.mended"

var errNotMended = errors.New("the project needs no mending, or may have changed since this server read it")

// mend clears the way for a revocation in a project whose rows are damaged. A server that goes on publishing the last
// good version writes that back, so it vouches for nothing that was altered. It reports whether it has.
func (ps *Projects) mend(ctx context.Context, caller acl.Caller, name string) bool {
	known := ps.cache.Get(name)
	if known == nil || known.Value == nil || caller.May(acl.Admin, name) != nil {
		return false
	}
	ps.store.DB().FreeSpare()
	return ps.store.Change(ctx, caller, func(c *store.Change) error {
		if _, err := ps.loadVetted(c.Tx, name); acl.CodeOf(err) != acl.IntegrityFailure {
			return errNotMended
		}
		if err := requireUnchanged(c.Tx, name, known.AuditSeq); err != nil {
			return err
		}
		if err := ps.stillWrappedBy(c.Tx, known.WrappedBy); err != nil {
			return err
		}
		if _, err := c.Exec(`DELETE FROM keys WHERE project = $1`, name); err != nil {
			return err
		}
		keyless := *known.Value
		keyless.Ring.Keys = nil // so that every key is written
		c.Record(name, actionMended, name, nil)
		_, err := save(c, keyless, known.Value.Ring)
		return err
	}) == nil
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
			kind, _, _ := strings.Cut(r.Action, ".")
			changed := r.Project == name && (kind == "key" || kind == "project")
			if changed || r.Seq != after || r.Action == store.Unverified {
				return errNotMended
			}
		}
	}
}
