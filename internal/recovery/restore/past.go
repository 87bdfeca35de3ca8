package restore

import (
	"cmp"
	"context"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/wire/times"
)

// past is what the audit log says of the rows that were loaded.
type past struct {
	lastAt    time.Time            // of the last record
	changedAt map[string]time.Time // the last record of each project
	gap       bool                 // records that are younger than the backup are missing
	gapAfter  time.Time
	stale     error // a key or a token is older than its record
}

func (r *run) readPast(context.Context) error {
	p, tx := &r.past, r.change.Tx
	p.changedAt = map[string]time.Time{}
	keys, tokens := project.History{}, token.History{}
	var last int64
	_, err := store.WalkAudit(tx, func(record store.Record) {
		if r.rows.Flaw != nil && !p.gap && record.Seq > max(last, r.backupSeq)+1 {
			p.gap, p.gapAfter = true, p.lastAt
		}
		last, p.lastAt, p.changedAt[record.Project] = record.Seq, record.At, record.At
		keys.Add(record)
		tokens.Add(record)
	})
	if err != nil {
		return err
	}
	if r.rows.cut && !p.gap {
		p.gap, p.gapAfter = true, p.lastAt
	}
	err = cmp.Or(keys.Check(tx), tokens.Check(tx))
	if acl.CodeOf(err) == acl.IntegrityFailure {
		p.stale, err = err, nil
	}
	return err
}

// changesUntil is the time up to which the store has every change.
func (r *run) changesUntil() time.Time {
	if r.past.gap {
		return times.Later(r.Backup.CreatedAt, r.past.gapAfter)
	}
	return times.Later(r.Backup.CreatedAt, r.past.lastAt)
}

// entriesUntil is the time up to which the ledger has every signature.
func (r *run) entriesUntil() time.Time {
	if r.Ledger.Damage != nil || r.Ledger.Replaced {
		return r.Ledger.LastAt
	}
	return times.Later(r.Backup.CreatedAt, r.Ledger.LastAt)
}
