package token

import (
	"context"
	"slices"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// List returns the tokens of a project, or for "" all that the caller may manage, ended ones included.
func (ts *Tokens) List(ctx context.Context, caller acl.Caller, name string, page db.Page) (db.List[Token], error) {
	projects := []string{name}
	if name == "" {
		name, projects = caller.Home(acl.Admin), caller.Reach(acl.Admin)
	}
	return ts.list(ctx, caller, name, page, db.Among("project", "$3"), db.Projects(projects))
}

// Search returns the tokens that work in a project and that the caller may manage, so those whose project is "*" only
// if the caller's is too. It keeps those whose name, id or tenant contains a text.
func (ts *Tokens) Search(ctx context.Context, caller acl.Caller, name, text string, page db.Page) (db.List[Token], error) {
	const words = `lower(name || ' ' || id || ' ' || tenant_id)`
	return ts.list(ctx, caller, name, page, `(project = $3 OR project = '*' AND $4 = '*') AND ($5 = '' OR replace(`+words+`, lower($5), '') <> `+words+`)`,
		name, caller.Home(acl.Admin), text)
}

// list leaves out a row that fails authentication, since that is no token.
func (ts *Tokens) list(ctx context.Context, caller acl.Caller, name string, page db.Page, where string, args ...any) (db.List[Token], error) {
	if err := caller.May(acl.Admin, name); err != nil {
		return db.List[Token]{}, err
	}
	suspension, err := store.Get(ctx, ts.store, store.ReadSuspension)
	if err != nil {
		return db.List[Token]{}, err
	}
	type row = seal.Row[Token]
	rows, err := db.Paginate(page, func(r row) int64 { return r.Value.created }, func(before int64, limit int) ([]row, error) {
		return store.Get(ctx, ts.store, func(tx *store.Tx) ([]row, error) {
			return table.Select(tx, `WHERE created_serial < $1 AND `+where+` ORDER BY created_serial DESC LIMIT $2`, append([]any{before, limit}, args...)...)
		})
	})
	return db.Map(rows, func(r row) (Token, bool) { return r.Value.under(suspension, ts.store.Now()), r.Err == nil }), err
}

// Named returns the ids of the tokens that have a name and work in a project, oldest first.
func (ts *Tokens) Named(project, name string) (ids []string) {
	for entry := range ts.cache.All() {
		if t := entry.Value; t.Name == name && (t.Project == project || t.Project == acl.AllProjects) {
			ids = append(ids, t.ID)
		}
	}
	slices.Sort(ids)
	return ids
}
