package project

import (
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/wire"
)

// listForLedger is a ledger.ListReader.
func (ps *Projects) listForLedger(tx *store.Tx, name string, at time.Time, earlier ledger.Vetted, auditSeq int64) (list ledger.ProjectList, err error) {
	known := ps.cache.Get(name) // before the row, so that it cannot be the newer for an honest reason
	p, err := loadBesideChanges(tx, name)
	if err != nil {
		return list, err
	}
	if p.changed < earlier.Serial || known != nil && known.Value != nil && source.Follows(known.Value, &p) != nil {
		return list, store.RolledBack(tx.Key, "project %s is older than it has been", name)
	}
	records, err := store.RecordsIn(tx, name, earlier.AuditSeq, auditSeq)
	if err != nil {
		return list, err
	}
	if err := historyOf(name, records).vetRing(tx, &p); err != nil {
		return list, err
	}
	list.JSON, list.Serial = p.KeyList(at).JSON(), p.changed
	list.Hidden, err = p.hiddenWithdrawals()
	return list, err
}

// hiddenWithdrawals returns, as JSON by key id, the keeping of each key whose exceptions the key list does not show.
// A rebuild needs them, or keeping more later would bring back what was withdrawn. It returns nil if there is none.
func (p Project) hiddenWithdrawals() ([]byte, error) {
	hidden := map[string]keyring.Keeping{}
	for _, k := range p.Ring.Keys {
		if len(k.Except) > 0 && k.KeptLater() == nil {
			hidden[k.ID] = k.Keeping
		}
	}
	if len(hidden) == 0 {
		return nil, nil
	}
	return json.Marshal(hidden, json.Deterministic(true))
}

// ParseRecorded reads what an entry of the ledger vouches for.
func ParseRecorded(recorded ledger.KeyList) (p Published, err error) {
	p.List, err = wire.ParseKeyList(recorded.JSON)
	if err == nil && recorded.Hidden != nil {
		err = json.Unmarshal(recorded.Hidden, &p.Hidden)
	}
	return p, err
}

// loadBesideChanges is load for a transaction that has neither a snapshot nor the write lock. A change between
// the reading of a project and that of its keys would look like damage.
func loadBesideChanges(tx *store.Tx, name string) (Project, error) {
	for range maxRaces {
		p, found, err := projects.One(tx, `WHERE name = $1`, name)
		if err != nil {
			return p, err
		}
		if !found {
			return p, NotFound(name)
		}
		keyRows, err := keys.Select(tx, `WHERE project = $1 ORDER BY ordinal`, name)
		if err != nil {
			return p, err
		}
		unchanged, err := db.Value[int](tx, `SELECT count(*) FROM projects WHERE name = $1 AND revision = $2`, name, p.Revision)
		if err != nil {
			return p, err
		}
		if unchanged == 1 {
			err := p.attach(tx.Key, keyRows)
			return p, err
		}
	}
	return Project{}, acl.Refuse(acl.Busy, "project %q keeps changing; retry shortly", name)
}
