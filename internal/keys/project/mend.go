package project

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store"
)

// actionMended is the record of damaged rows that were written again from an authenticated copy.
const actionMended = "project.mended"

// checkWait is how long a revocation reads the audit chain to learn whether its project was rolled back.
const checkWait = 2 * time.Second

var errNotMended = errors.New("the project needs no mending, or may have changed since it was read")

// revokePastDamage is revoke for a project that may have to be mended first.
func (ps *Projects) revokePastDamage(ctx context.Context, caller acl.Caller, name string, request Revocation) (Result, error) {
	if err := caller.May(acl.Admin, name); err != nil {
		return Result{}, err
	}
	// Older rows pass authentication, so a process that has seen no newer ones would build on them.
	known := ps.cache.Get(name)
	if unseen := known == nil || known.Value == nil; unseen && ps.damageTo(ctx, name) != nil {
		ps.mend(ctx, caller, name, request.KeyID) // if that fails, the rows may still do
		return ps.revoke(ctx, caller, name, request)
	}
	result, err := ps.revoke(ctx, caller, name, request)
	if acl.CodeOf(err) == acl.IntegrityFailure && ps.mend(ctx, caller, name, request.KeyID) {
		return ps.revoke(ctx, caller, name, request)
	}
	return result, err
}

// damageTo returns the IntegrityFailure of check, if that comes within checkWait.
func (ps *Projects) damageTo(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, checkWait)
	defer cancel()
	err := ps.store.Read(ctx, func(tx *store.Tx) error { return ps.check(tx, name) })
	if acl.CodeOf(err) != acl.IntegrityFailure {
		return nil
	}
	return err
}

// check returns an IntegrityFailure for a project that is damaged, gone, or older than this process or the audit chain knows it.
func (ps *Projects) check(tx *store.Tx, name string) error {
	p, err := load(tx, name)
	if err != nil && acl.CodeOf(err) != acl.ProjectNotFound {
		return err
	}
	p.Ring.Project = name // one that is gone is older than any version of it
	if err := ps.cache.Vet(&p); err != nil {
		return err
	}
	records, err := store.RecordsOf(tx, 0, historyActions...)
	if err != nil {
		return err
	}
	return historyOf(name, records).vetRing(tx, &p)
}

// mend clears the way for the revocation of a key in a project that fails its check. It writes back the last good
// version that this server has seen, or else what it can recall, so it vouches for nothing that was altered.
// It reports whether it has.
func (ps *Projects) mend(ctx context.Context, caller acl.Caller, name, keyID string) bool {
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
		if acl.CodeOf(ps.check(c.Tx, name)) != acl.IntegrityFailure {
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
