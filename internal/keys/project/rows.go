package project

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

var projects = seal.NewTable("projects", 1, func(p *Project) []seal.Column {
	policy := &p.Ring.Policy
	return []seal.Column{
		seal.Col("name", &p.Ring.Project), seal.Col("revision", &p.Revision),
		seal.Col("key_lifetime", (*int64)(&policy.KeyLifetime)), seal.Col("renew_before", (*int64)(&policy.RenewBefore)),
		seal.Col("publish_lead", (*int64)(&policy.PublishLead)), seal.Col("keys_max_age", (*int64)(&policy.KeysMaxAge)),
		seal.Col("ring_time", db.Time(&p.Ring.Time)), seal.Col("notice_until", db.Time(&p.Ring.NoticeUntil)),
		seal.Col("keys_digest", &p.keysDigest), seal.Col("created_at", db.Time(&p.CreatedAt)), seal.Col("created_by", &p.CreatedBy),
		seal.Col("created_serial", &p.created), seal.Col("changed_serial", &p.changed), seal.Added("ledger_mode", &p.mode),
	}
})

// modeNumbers is part of the store's format. Any other number is the default.
var modeNumbers = map[keyring.LedgerMode]int64{keyring.Require: 1, keyring.Off: 2}

func modeOf(number int64) keyring.LedgerMode {
	if number == modeNumbers[keyring.Off] {
		return keyring.Off
	}
	return keyring.Require
}

type keyRow struct {
	keyring.Key
	project string
	ordinal int64
}

var keys = seal.NewTable("keys", 2, func(k *keyRow) []seal.Column {
	return []seal.Column{
		seal.Col("project", &k.project), seal.Col("id", &k.ID), seal.Col("ordinal", &k.ordinal),
		seal.Col("public_key", (*[]byte)(&k.Public)), seal.Col("wrapped_seed", &k.Wrapped),
		seal.Col("valid_from", db.Time(&k.ValidFrom)), seal.Col("valid_until", db.Time(&k.ValidUntil)),
		seal.Col("unannounced", &k.Unannounced), seal.Col("created_at", db.Time(&k.CreatedAt)),
		seal.Col("revoked_at", db.Time(&k.RevokedAt)), seal.Col("reason", &k.Reason), seal.Added("keeping", keepingColumn{&k.Keeping}),
	}
})

// keepingColumn stores what a key keeps as JSON, or as no text if that is nothing. The MAC covers the text as it is
// written here, so that is part of the store's format.
type keepingColumn struct{ *keyring.Keeping }

func (c keepingColumn) Value() (driver.Value, error) {
	text, err := json.Marshal(c.Keeping)
	return strings.TrimPrefix(string(text), "{}"), err
}

func (c keepingColumn) Scan(src any) error {
	text, _ := src.(string)
	if err := json.Unmarshal([]byte(cmp.Or(text, "{}")), c.Keeping); err != nil {
		return err
	}
	if written, _ := c.Value(); written != src {
		return errors.New("what the key keeps is not as it was written")
	}
	return nil
}

// Row is a project as it was found, with the result of checking it and its keys.
type Row = seal.Row[Project]

var source = store.Source[Project]{
	Kind: "project", IDColumn: "name", ID: (*Project).Name, Select: read, Patrol: 5,
	Follows: func(known, stored *Project) error {
		if stored.Revision < known.Revision {
			return fmt.Errorf("went back from revision %d to %d", known.Revision, stored.Revision)
		}
		// A process that never saw the newer ring may have built on the older one.
		if err := stored.Ring.Follows(known.Ring); err != nil {
			return fmt.Errorf("was rolled back (%w)", err)
		}
		return nil
	},
}

// All returns every project, each with the result of its check.
func All(tx *store.Tx) ([]Row, error) { return read(tx, `ORDER BY name`) }

// Damage returns an error for each project that fails authentication.
func Damage(tx *store.Tx) (found []error, err error) {
	rows, err := All(tx)
	for _, row := range rows {
		if row.Err != nil {
			found = append(found, row.Err)
		}
	}
	return found, err
}

// Exists refuses the name of a project that the store does not hold.
func Exists(tx *store.Tx, name string) error {
	n, err := db.Value[int](tx, `SELECT count(*) FROM projects WHERE name = $1`, name)
	if err == nil && n == 0 {
		return NotFound(name)
	}
	return err
}

// Check returns an IntegrityFailure if a project or one of its keys fails authentication.
func Check(tx *store.Tx, name string) error {
	_, err := load(tx, name)
	return err
}

func load(tx *store.Tx, name string) (Project, error) {
	rows, err := read(tx, `WHERE name = $1`, name)
	switch {
	case err != nil:
		return Project{}, err
	case len(rows) == 0:
		return Project{}, NotFound(name)
	case rows[0].Err != nil:
		return Project{}, rows[0].Err
	}
	return rows[0].Value, nil
}

// read returns the projects that a clause picks, each with its keys.
func read(tx *store.Tx, clause string, args ...any) ([]Row, error) {
	rows, err := projects.Select(tx, clause, args...)
	if err != nil {
		return nil, err
	}
	for i := range rows {
		row := &rows[i]
		if row.Err != nil {
			continue
		}
		keyRows, err := keys.Select(tx, `WHERE project = $1 ORDER BY ordinal`, row.Value.Name())
		if err != nil {
			return nil, err
		}
		row.Err = row.Value.attach(tx.Key, keyRows)
	}
	return rows, nil
}

// attach gives the project its mode and its keys. The digest catches what a row's own MAC cannot: a key that
// was removed, added, or replaced by an older version of itself.
func (p *Project) attach(key *seal.Key, rows []seal.Row[keyRow]) error {
	digest := sha256.New()
	p.Ring.Policy.Ledger = modeOf(p.mode)
	p.Ring.Keys = make([]keyring.Key, len(rows))
	for i, row := range rows {
		if row.Err != nil {
			return row.Err
		}
		digest.Write(row.MAC)
		p.Ring.Keys[i] = row.Value.Key
	}
	if !bytes.Equal(digest.Sum(nil), p.keysDigest) {
		return key.Tampered("the rows of table keys are not those that project %q was saved with", p.Name())
	}
	return nil
}

// save writes the project with a new ring, and of its keys only those that changed.
func save(c *store.Change, p Project, ring keyring.Ring) (Project, error) {
	digest := sha256.New()
	for i, k := range ring.Keys {
		row := keyRow{Key: k, project: ring.Project, ordinal: int64(i)}
		mac := keys.MAC(c.Key, &row)
		digest.Write(mac)
		if i < len(p.Ring.Keys) && slices.Equal(mac, keys.MAC(c.Key, &keyRow{p.Ring.Keys[i], row.project, row.ordinal})) {
			continue
		}
		if err := keys.Save(c.Tx, &row); err != nil {
			return Project{}, err
		}
	}
	p.mode = modeNumbers[ring.Policy.Ledger]
	p.Ring, p.keysDigest, p.changed = ring, digest.Sum(nil), c.Serial
	p.Revision++
	return p, projects.Save(c.Tx, &p)
}
