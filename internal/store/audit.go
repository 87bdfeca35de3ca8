package store

import (
	"cmp"
	"context"
	"encoding/hex"
	"math"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// Record says who did what.
type Record struct {
	Seq       int64     `json:"seq"`
	At        time.Time `json:"at"`
	Project   string    `json:"project"` // acl.AllProjects for what concerns the whole store
	Actor     string    `json:"actor"`
	ActorName string    `json:"actorName"`
	Origin    Origin    `json:"origin,omitzero"`
	Action    string    `json:"action"`
	Subject   string    `json:"subject"`
	Detail    Detail    `json:"detail"`
	MAC       []byte    `json:"-"`
}

// Detail says more about an action. It never holds a secret.
type Detail map[string]string

// Unverified is the action listed, with only its Seq, in place of a record that fails authentication.
const Unverified = "audit.unverified"

type auditRow struct {
	Record
	detail   string
	previous []byte
}

var auditTable = seal.NewTable("audit", 1, func(r *auditRow) []seal.Column {
	return []seal.Column{
		seal.Col("seq", &r.Seq), seal.Col("at", db.Time(&r.At)), seal.Col("project", &r.Project),
		seal.Col("actor", &r.Actor), seal.Col("actor_name", &r.ActorName), seal.Col("action", &r.Action),
		seal.Col("subject", &r.Subject), seal.Col("detail", &r.detail), seal.Col("previous", &r.previous),
		seal.Added("origin_user", &r.Origin.User), seal.Added("origin_host", &r.Origin.Host),
		seal.Added("origin_workload", &r.Origin.Workload), seal.Added("origin_address", &r.Origin.Address),
		seal.Added("origin_request_id", &r.Origin.RequestID), seal.Added("origin_traceparent", &r.Origin.Traceparent),
	}
})

// appendRecords numbers and writes the records, and returns the MAC of the last.
func appendRecords(tx *Tx, records []Record) (head []byte, err error) {
	seq, head, err := chainEnd(tx, len(records))
	if err != nil {
		return nil, err
	}
	for i := range records {
		seq++
		records[i].Seq = seq
		detail, err := json.Marshal(records[i].Detail, json.Deterministic(true))
		if err != nil {
			return nil, err
		}
		head, err = auditTable.Insert(tx, &auditRow{Record: records[i], detail: string(detail), previous: head})
		if err != nil {
			return nil, err
		}
	}
	return head, nil
}

// AuditHead is the head that the chain had after one record.
type AuditHead struct {
	Seq int64
	MAC []byte
}

// AuditHeads returns the heads of the newest records after one number and up to another, oldest first.
// It leaves out a record that fails authentication.
func AuditHeads(tx *Tx, after, last int64, limit int) (heads []AuditHead, err error) {
	rows, err := auditTable.Select(tx, `WHERE seq > $1 AND seq <= $2 AND seq <= `+maxNumber+` ORDER BY seq DESC LIMIT $3`, after, last, limit)
	for _, row := range slices.Backward(rows) {
		if row.Err == nil {
			heads = append(heads, AuditHead{row.Value.Seq, row.MAC})
		}
	}
	return heads, err
}

// AuditFilter narrows a list. Zero fields match everything.
type AuditFilter struct {
	Actor       string    `query:"actor"`
	ActorOrName string    // an actor's id or its name, which is not unique
	Action      string    `query:"action"`
	Subject     string    `query:"subject"` // the id of a key, token, endpoint or delivery
	Since       time.Time `query:"since"`
	Until       time.Time
}

// ListAudit returns a project's records, or every project's for acl.AllProjects. A caller that reaches
// all projects also sees the records that concern the whole store.
func (s *Store) ListAudit(ctx context.Context, caller acl.Caller, project string, f AuditFilter, page db.Page) (db.List[Record], error) {
	if err := caller.May(acl.Read, project); err != nil {
		return db.List[Record]{}, err
	}
	var until any = int64(math.MaxInt64)
	if !f.Until.IsZero() {
		until = db.Millis(f.Until)
	}
	return db.Paginate(page, func(r Record) int64 { return r.Seq }, func(before int64, limit int) ([]Record, error) {
		rows, err := Get(ctx, s, func(tx *Tx) ([]seal.Row[auditRow], error) {
			return auditTable.Select(tx, `
				WHERE seq < $1 AND ($2 = '*' OR project = $2 OR project = '*' AND $3 = '*') AND at >= $4
				AND $5 IN ('', actor) AND $6 IN ('', action) AND $7 IN ('', subject) AND $9 IN ('', actor, actor_name) AND at <= $10
				ORDER BY seq DESC LIMIT $8`,
				before, project, caller.Home(acl.Read), db.Millis(f.Since), f.Actor, f.Action, f.Subject, limit, f.ActorOrName, until)
		})
		return listed(rows), err
	})
}

// RecordsBetween returns the first records after one seq and up to another.
// One that fails authentication has only its Seq.
func RecordsBetween(tx *Tx, after, last int64, limit int) ([]Record, error) {
	rows, err := auditTable.Select(tx, `WHERE seq > $1 AND seq <= $2 ORDER BY seq LIMIT $3`, after, last, limit)
	return listed(rows), err
}

// listed returns a record for each row, whether or not that is authentic.
func listed(rows []seal.Row[auditRow]) []Record {
	records := make([]Record, len(rows))
	for i, r := range rows {
		record, ok := authentic(r)
		if !ok {
			record = Record{Seq: r.Value.Seq, Action: Unverified}
		}
		records[i] = record
	}
	return records
}

// Chain describes an intact chain. Head is also in the log line of the last change.
type Chain struct {
	Records int64  `json:"records"`
	Head    string `json:"head"`
	// BrokenBefore is the record of the last restore that accepted a broken chain, or 0. The chain is intact from there on.
	BrokenBefore int64 `json:"brokenBefore,omitzero"`
}

// VerifyAudit walks the chain, and names the first record that is altered or missing.
func (s *Store) VerifyAudit(ctx context.Context, caller acl.Caller) (Chain, error) {
	if err := caller.May(acl.Read, acl.AllProjects); err != nil {
		return Chain{}, err
	}
	w, err := Get(ctx, s, lastAccepted)
	if err != nil {
		return Chain{}, err
	}
	accepted := w.seq
	for after := cmp.Or(accepted, math.MinInt64); ; after = w.seq {
		rows, err := Get(ctx, s, func(tx *Tx) ([]seal.Row[auditRow], error) {
			return auditTable.Select(tx, `WHERE seq > $1 ORDER BY seq LIMIT $2`, after, auditStep)
		})
		switch {
		case err != nil:
			return Chain{}, err
		case len(rows) == 0 && w.seq == 0:
			return Chain{}, s.key.Tampered("audit record 1 is missing")
		case len(rows) == 0:
			return Chain{Records: w.seq, Head: hex.EncodeToString(w.head), BrokenBefore: accepted}, nil
		}
		for _, r := range rows {
			if err := w.pass(s.key, r); err != nil {
				return Chain{}, err
			}
		}
	}
}

// AuditDamage returns the errors of the first records that fail authentication, after any break that a restore accepted.
func AuditDamage(tx *Tx) ([]error, error) {
	accepted, err := lastAccepted(tx)
	if err != nil {
		return nil, err
	}
	return auditTable.DamageAmong(tx, `WHERE seq > $1 ORDER BY seq`, cmp.Or(accepted.seq, math.MinInt64))
}

// EachRecordOf calls fn for each authentic record of an action, oldest first. fn may use the transaction.
func EachRecordOf(tx *Tx, action string, fn func(Record) error) error {
	return eachAuditRow(tx, `action = $2`, action, func(r seal.Row[auditRow]) error {
		if record, ok := authentic(r); ok {
			return fn(record)
		}
		return nil
	})
}
