package project

import (
	"context"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// Get reads a project from the database.
func (ps *Projects) Get(ctx context.Context, caller acl.Caller, name string) (Project, error) {
	if err := caller.May(acl.Admin, name); err != nil {
		return Project{}, err
	}
	return ps.read(ctx, name)
}

// Reached returns every project within the caller's reach, and an error for each that fails authentication.
func (ps *Projects) Reached(ctx context.Context, caller acl.Caller) (found []*Project, damage []error, err error) {
	if err := caller.MaySomewhere(acl.Admin); err != nil {
		return nil, nil, err
	}
	rows, err := store.Get(ctx, ps.store, func(tx *store.Tx) ([]Row, error) {
		return read(tx, `WHERE `+db.Among("name", "$1")+` ORDER BY name`, db.Projects(caller.Reach(acl.Admin)))
	})
	for _, row := range rows {
		if row.Err != nil {
			damage = append(damage, row.Err)
		}
	}
	return seal.Good(rows), damage, err
}

// List returns the projects within the caller's reach. One that fails authentication is logged and left out.
func (ps *Projects) List(ctx context.Context, caller acl.Caller, page db.Page) (db.List[Summary], error) {
	if err := caller.MaySomewhere(acl.Admin); err != nil {
		return db.List[Summary]{}, err
	}
	rows, err := db.Paginate(page, func(r Row) int64 { return r.Value.created }, func(before int64, limit int) ([]Row, error) {
		return store.Get(ctx, ps.store, func(tx *store.Tx) ([]Row, error) {
			return read(tx,
				`WHERE created_serial < $1 AND `+db.Among("name", "$2")+` ORDER BY created_serial DESC LIMIT $3`,
				before, db.Projects(caller.Reach(acl.Admin)), limit)
		})
	})
	now := ps.store.Now()
	return db.Map(rows, func(r Row) (Summary, bool) {
		if r.Err != nil {
			ps.store.Log().Error("a project is left out of the list", "error", r.Err)
			return Summary{}, false
		}
		return r.Value.Summary(now), true
	}), err
}

// CreatedBy returns the names of the projects that a token made.
func CreatedBy(tx *store.Tx, tokenID string) (names []string, err error) {
	rows, err := projects.Select(tx, `WHERE created_by = $1 ORDER BY created_serial`, tokenID)
	for _, p := range seal.Good(rows) {
		names = append(names, p.Name())
	}
	return names, err
}
