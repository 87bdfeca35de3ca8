package project

import (
	"crypto/ed25519"
	"fmt"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// Unverified reads a project with no check, for when the store key is lost. Whoever could write the
// database may have made it up, so it is only ever shown to the operator.
func Unverified(tx *db.Tx, name string) (Project, error) {
	rows, err := projects.Unverified(tx, `ORDER BY name`)
	if err != nil {
		return Project{}, err
	}
	var names []string
	for _, row := range rows {
		if row.Value.Name() == name {
			return withUnverifiedKeys(tx, row.Value)
		}
		names = append(names, row.Value.Name())
	}
	// Without the store key there is no other way to learn the names.
	return Project{}, acl.Refuse(acl.ProjectNotFound, "there is no project %.64q; the store has %.64q", name, names)
}

func withUnverifiedKeys(tx *db.Tx, p Project) (Project, error) {
	rows, err := keys.Unverified(tx, `WHERE project = $1 ORDER BY ordinal`, p.Name())
	for _, row := range rows {
		if row.MAC == nil || len(row.Value.Public) != ed25519.PublicKeySize {
			return Project{}, fmt.Errorf("the row of key %.100q is damaged; use a receiver's copy of the key list", row.Value.ID)
		}
		p.Ring.Keys = append(p.Ring.Keys, row.Value.Key)
	}
	if err != nil {
		return Project{}, err
	}
	kept, err := oldKepts.Unverified(tx, `WHERE project = $1`, p.Name()) // an upgrade needs the key too
	p.Ring = withOldKept(p.Ring, seal.Good(kept))
	return p, err
}
