package project

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// A project's ledger mode and what its revocations keep have rows of their own. So a replica of a release
// without a ledger still authenticates the ring, and damage to these rows does not stand in the way of a
// revocation. A bad row counts as none: nothing is kept, and the mode is the default. A running server
// goes on with the last good version, and raises its alarm.

type modeRow struct {
	project string
	number  int64
	changed int64
}

// modeNumbers is part of the store's format. Format 2 also had 0, for a mode that recorded without waiting.
var modeNumbers = map[keyring.LedgerMode]int64{keyring.Require: 1, keyring.Off: 2}

func (m *modeRow) mode() keyring.LedgerMode {
	if m.number == modeNumbers[keyring.Off] {
		return keyring.Off
	}
	return keyring.Require
}

var modeRows = seal.NewTable("ledger_modes", 1, func(m *modeRow) []seal.Column {
	return []seal.Column{seal.Col("project", &m.project), seal.Col("mode", &m.number), seal.Col("changed_serial", &m.changed)}
})

var modeSource = store.Source[modeRow]{
	Kind: "ledger mode", IDColumn: "project", Select: modeRows.Select, Patrol: 5,
	ID:      func(m *modeRow) string { return m.project },
	Follows: func(known, stored *modeRow) error { return forwards(known.changed, stored.changed) },
}

type keptRow struct {
	id, project string
	until       time.Time
	size        int64
	root        []byte // empty once nothing is kept
	changed     int64
}

func keptID(project, keyID string) string { return project + "/" + keyID }

func (r *keptRow) kept() *keyring.Kept {
	if len(r.root) != sha256.Size {
		return nil
	}
	return &keyring.Kept{Until: r.until, Size: r.size, Root: [sha256.Size]byte(r.root)}
}

var keptRows = seal.NewTable("kept", 1, func(r *keptRow) []seal.Column {
	return []seal.Column{
		seal.Col("id", &r.id), seal.Col("project", &r.project), seal.Col("kept_until", db.Time(&r.until)),
		seal.Col("size", &r.size), seal.Col("root", &r.root), seal.Col("changed_serial", &r.changed),
	}
})

var keptSource = store.Source[keptRow]{
	Kind: "kept tree", IDColumn: "id", Select: keptRows.Select, Patrol: 5,
	ID:      func(r *keptRow) string { return r.id },
	Follows: func(known, stored *keptRow) error { return forwards(known.changed, stored.changed) },
}

func forwards(known, stored int64) error {
	if stored < known {
		return fmt.Errorf("went back from change %d to %d", known, stored)
	}
	return nil
}

// attachLedgerRows gives a project that has its keys the rest of what is stored about it.
func (p *Project) attachLedgerRows(tx *store.Tx) error {
	modes, err := modeRows.Select(tx, `WHERE project = $1`, p.Name())
	if err != nil {
		return err
	}
	for _, row := range seal.Good(modes) {
		p.Ring.Policy.Ledger = row.mode()
	}
	kept, err := keptRows.Select(tx, `WHERE project = $1`, p.Name())
	p.attachKept(seal.Good(kept))
	return err
}

func (p *Project) attachKept(rows []*keptRow) {
	for _, row := range rows {
		i := slices.IndexFunc(p.Ring.Keys, func(k keyring.Key) bool { return keptID(p.Name(), k.ID) == row.id })
		if i >= 0 && !p.Ring.Keys[i].RevokedAt.IsZero() {
			p.Ring.Keys[i].Kept = row.kept()
		}
	}
}

// LedgerRowsVersion grows whenever WithLedgerRows may give another answer.
func (ps *Projects) LedgerRowsVersion() int64 { return ps.modes.Version() + ps.kept.Version() }

// WithLedgerRows returns a cached project with the last good mode and kept trees that this server has read.
func (ps *Projects) WithLedgerRows(p Project) *Project {
	if entry := ps.modes.Get(p.Name()); entry != nil && entry.Value != nil {
		p.Ring.Policy.Ledger = entry.Value.mode()
	}
	p.Ring.Keys = slices.Clone(p.Ring.Keys)
	for i, k := range p.Ring.Keys {
		p.Ring.Keys[i].Kept = nil // what was read with the ring may be a row that the cache refuses
		if entry := ps.kept.Get(keptID(p.Name(), k.ID)); entry != nil && entry.Value != nil && !k.RevokedAt.IsZero() {
			p.Ring.Keys[i].Kept = entry.Value.kept()
		}
	}
	return &p
}

func saveKept(c *store.Change, project string, k keyring.Key) error {
	row := keptRow{id: keptID(project, k.ID), project: project, changed: c.Serial}
	if k.Kept != nil {
		row.until, row.size, row.root = k.Kept.Until, k.Kept.Size, k.Kept.Root[:]
	}
	return keptRows.Save(c.Tx, &row)
}
