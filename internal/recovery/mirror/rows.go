package mirror

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/backup"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// The tables that have a rule of their own.
const (
	headerTable  = "store"
	projectTable = "projects"
	keyTable     = "keys"
	auditTable   = "audit"
)

// rowName names a row. A project's keys go by the project's name, since they are saved with it.
type rowName struct {
	Table string `json:"table"`
	ID    string `json:"id"`
}

func nameOf(row db.Row) rowName {
	table, column := row.Table, db.Mirrored[row.Table]
	switch table {
	case headerTable:
		return rowName{Table: table}
	case keyTable:
		table, column = projectTable, "project"
	}
	return rowName{table, strings.ToValidUTF8(fmt.Sprint(row.Values[column]), "?")}
}

func (n rowName) compare(other rowName) int {
	return cmp.Or(cmp.Compare(n.Table, other.Table), cmp.Compare(n.ID, other.ID))
}

func number(row db.Row, column string) int64 {
	n, _ := row.Values[column].(int64)
	return n
}

// versions has one version of each row. That of a project is its own row and then its keys.
type versions map[rowName][]db.Row

func (v versions) add(row db.Row) { v[nameOf(row)] = append(v[nameOf(row)], row) }

func (v versions) update(later versions) { maps.Copy(v, later) }

// serial is that of the change which wrote a row, or 0.
func (v versions) serial(name rowName) int64 {
	if len(v[name]) == 0 {
		return 0
	}
	return number(v[name][0], "changed_serial")
}

func (v versions) each(fn func(db.Row) error) error {
	for _, name := range slices.SortedFunc(maps.Keys(v), rowName.compare) {
		for _, row := range v[name] {
			if err := fn(row); err != nil {
				return err
			}
		}
	}
	return nil
}

// snapshot is the store at one moment.
type snapshot struct {
	*store.Tx
	reach  Reach
	schema int64
	label  ledger.Label // empty if the ledger's head is damaged
}

// recentRecords is how far back a snapshot looks for an authentic audit record.
const recentRecords = 16

func readSnapshot(ctx context.Context, s *store.Store, fn func(*snapshot) error) error {
	return s.Read(ctx, func(tx *store.Tx) error {
		position, err := store.ReadPosition(tx)
		if err != nil {
			return err
		}
		now := &snapshot{Tx: tx, reach: Reach{Serial: position.Serial, At: s.Now().UTC()}}
		heads, err := store.AuditHeads(tx, 0, math.MaxInt64, recentRecords)
		if err != nil {
			return err
		}
		for _, h := range heads {
			now.reach.AuditSeq, now.reach.AuditHead = h.Seq, h.MAC
		}
		now.schema, err = s.DB().SchemaVersion(tx)
		if err != nil {
			return err
		}
		now.label, err = ledger.ReadLabel(tx)
		if err != nil {
			return err
		}
		return fn(now)
	})
}

// errUncompared means that damage hides whether the store has all that the mirror has saved.
var errUncompared = errors.New(`the audit record at which the mirror's copy of the store ends is damaged in the store; run "voidkeys audit verify"`)

// extends reports whether the audit chain passes through a moment. The record after it can show that too.
func (s *snapshot) extends(r Reach) (passes bool, err error) {
	var damaged bool
	err = s.EachRow(auditTable, func(row db.Row) error {
		column := "previous"
		if number(row, "seq") == r.AuditSeq {
			column = "mac"
		}
		head, _ := row.Values[column].([]byte)
		authentic := s.Key.Authentic(row)
		passes = passes || authentic && bytes.Equal(head, r.AuditHead)
		damaged = damaged || !authentic && column == "mac"
		return nil
	}, `WHERE seq IN ($1, $2)`, r.AuditSeq, r.AuditSeq+1)
	if err == nil && !passes && damaged {
		err = errUncompared
	}
	return passes || r.AuditSeq == 0, err
}

// hasName reports whether the ledger has a mark's name, or is too damaged to say.
func (s *snapshot) hasName(m mark) bool { return s.label.Name == "" || s.label.Key == m.Label.Key }

// compare refuses a store that is behind its saved copy, and reports whether the copy is of an earlier name of its ledger.
// The parts must have been read before the snapshot was taken.
func (s *snapshot) compare(last mark) (renamed bool, err error) {
	switch {
	case last.Number == 0:
		return false, nil
	case s.label.Had(last.Label.Name):
		return true, nil
	case !s.hasName(last):
		return false, ledger.Superseded(s.Key, last.Label.Name)
	}
	extends, err := s.extends(last.Reach)
	if err == nil && !extends {
		err = ledger.Behind(s.Key, "audit record %d, which the mirror has, is gone or was replaced", last.Reach.AuditSeq)
	}
	return false, err
}

// rows adds to good the rows of a table that a clause picks, and returns the names of those that cannot be trusted.
// vet has the last word on a project.
func (s *snapshot) rows(good versions, vet func(project string) error, table, clause string, args ...any) (bad []rowName, err error) {
	found := versions{}
	add := func(row db.Row) error {
		found.add(row)
		return nil
	}
	if err := s.EachRow(table, add, clause, args...); err != nil {
		return nil, err
	}
	for name, rows := range found {
		trusted := len(rows) == 1 && s.Key.Authentic(rows[0])
		if trusted && table == projectTable {
			err := project.Check(s.Tx, name.ID)
			if err == nil {
				err = vet(name.ID)
			}
			trusted = err == nil
			if trusted {
				err = s.EachRow(keyTable, add, `WHERE project = $1 ORDER BY ordinal`, name.ID)
			}
			if err != nil && acl.CodeOf(err) != acl.IntegrityFailure {
				return nil, err
			}
		}
		if trusted {
			good[name] = found[name]
		} else {
			bad = append(bad, name)
		}
	}
	return bad, nil
}

// header adds the store's header to good, unless it is damaged or has changed without a rewrap since a mark.
// It returns the wrapping that the mirror is to have.
func (s *snapshot) header(good versions, last mark) (wrapping, error) {
	h, err := seal.ReadHeader(s.Tx)
	if acl.CodeOf(err) == acl.IntegrityFailure && last.Number > 0 {
		return last.wrapping, nil
	}
	if err != nil {
		return wrapping{}, err
	}
	present := wrapping{h.WrappedBy, h.WrappedKey}
	if last.Number > 0 && !present.equal(last.wrapping) {
		rewraps, err := store.RecordsOf(s.Tx, 0, "store.rewrapped")
		if err != nil || len(rewraps) == 0 || rewraps[len(rewraps)-1].Detail["wrappedBy"] != h.WrappedBy {
			return last.wrapping, err
		}
	}
	_, err = s.rows(good, nil, headerTable, `WHERE id = 1`)
	return present, err
}

// write writes a backup of some rows and of the authentic audit records after a number.
func (s *snapshot) write(to io.Writer, w wrapping, rows versions, after int64, more ...db.Row) error {
	header := backup.Header{Schema: s.schema, CreatedAt: s.reach.At, Serial: s.reach.Serial, WrappedBy: w.WrappedBy, WrappedKey: w.WrappedKey}
	return backup.Write(to, header, s.Key.BackupMAC(), func(emit func(db.Row) error) error {
		if err := rows.each(emit); err != nil {
			return err
		}
		for _, row := range more {
			if err := emit(row); err != nil {
				return err
			}
		}
		return s.EachRow(auditTable, func(row db.Row) error {
			if !s.Key.Authentic(row) {
				return nil
			}
			return emit(row)
		}, `WHERE seq > $1 AND seq <= $2 ORDER BY seq`, after, s.reach.AuditSeq)
	})
}
