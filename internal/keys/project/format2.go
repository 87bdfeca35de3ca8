package project

import (
	"crypto/sha256"
	"slices"
	"strconv"

	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// In format 2, a project's ledger mode and what its keys keep had tables of their own.

type oldMode struct {
	project       string
	mode, changed int64
}

var oldModes = seal.NewTable("ledger_modes", 1, func(m *oldMode) []seal.Column {
	return []seal.Column{seal.Col("project", &m.project), seal.Col("mode", &m.mode), seal.Col("changed_serial", &m.changed)}
})

type oldKept struct {
	keyring.Kept
	id, project string
	root        []byte // empty if nothing is kept
	changed     int64
}

var oldKepts = seal.NewTable("kept", 1, func(r *oldKept) []seal.Column {
	return []seal.Column{
		seal.Col("id", &r.id), seal.Col("project", &r.project), seal.Col("kept_until", db.Time(&r.Until)),
		seal.Col("size", &r.Size), seal.Col("root", &r.root), seal.Col("changed_serial", &r.changed),
	}
})

// withOldKept returns a ring whose revoked keys keep what the rows say.
func withOldKept(ring keyring.Ring, rows []*oldKept) keyring.Ring {
	ring.Keys = slices.Clone(ring.Keys)
	for _, row := range rows {
		i := slices.IndexFunc(ring.Keys, func(k keyring.Key) bool { return ring.Project+"/"+k.ID == row.id })
		if i >= 0 && !ring.Keys[i].RevokedAt.IsZero() && len(row.root) == sha256.Size {
			row.Root = [sha256.Size]byte(row.root)
			ring.Keys[i].Kept = &row.Kept
		}
	}
	return ring
}

// Upgrade moves those rows into each project that is still as format 1 or 2 wrote it. What a damaged or missing
// row said is taken from the audit chain, which is authenticated too.
func Upgrade(c *store.Change) error {
	rows, err := All(c.Tx)
	if err != nil {
		return err
	}
	history := History{}
	if _, err := store.WalkAudit(c.Tx, history.Add); err != nil {
		return err
	}
	for _, p := range seal.Good(rows) {
		if p.mode != 0 {
			continue
		}
		if err := upgrade(c, *p, history[p.Name()]); err != nil {
			return err
		}
	}
	_, err = c.Exec(`DELETE FROM kept`)
	if err == nil {
		_, err = c.Exec(`DELETE FROM ledger_modes`)
	}
	return err
}

func upgrade(c *store.Change, p Project, facts map[fact]store.Record) error {
	kept, err := oldKepts.Select(c.Tx, `WHERE project = $1`, p.Name())
	if err != nil {
		return err
	}
	modes, err := oldModes.Select(c.Tx, `WHERE project = $1`, p.Name())
	if err != nil {
		return err
	}
	ring := withOldKept(p.Ring, append(seal.Good(kept), lostKept(c, facts, seal.Good(kept))...))
	if ledgerWasOff(facts[fact{kind: policySet}].Detail) {
		ring.Policy.Ledger = keyring.Off
	}
	for _, row := range seal.Good(modes) {
		ring.Policy.Ledger = modeOf(row.mode)
	}
	_, err = save(c, p, ring)
	return err
}

// lostKept returns, as their last audit records have them, the rows that are not among a project's good ones.
func lostKept(c *store.Change, facts map[fact]store.Record, good []*oldKept) (lost []*oldKept) {
	for f, r := range facts {
		row := &oldKept{id: r.Project + "/" + f.keyID}
		held := slices.ContainsFunc(good, func(other *oldKept) bool { return other.id == row.id })
		if f.kind != keyring.KeptChanged || held || r.Detail["root"] == "" {
			continue
		}
		row.Kept = *keptIn(r.Detail)
		row.root = row.Root[:]
		c.Record(r.Project, actionMended, f.keyID, store.Detail{"table": "kept", "fromRecord": strconv.FormatInt(r.Seq, 10)})
		lost = append(lost, row)
	}
	return lost
}
