package session

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// The id is not repeated: it may be a secret, pasted by mistake.
var errNotFound = acl.Refuse(acl.SessionNotFound, "no session within your reach has this id; list the sessions to find it (ids start with ses_)")

// SignOut ends the caller's own session. Its token need not stand any more.
func (ss *Sessions) SignOut(ctx context.Context, caller acl.Caller) error {
	if err := caller.MaySomewhere(acl.SignedIn); err != nil {
		return err
	}
	if caller.Has(acl.Admin) { // nobody else may spend the room that is kept for revocations
		ctx = ss.urgently(ctx)
	}
	return ss.store.Change(store.ForRevocation(ctx), caller.Admitted(), func(c *store.Change) error {
		rows, err := table.Select(c.Tx, `WHERE id = $1`, caller.Session)
		if good := seal.Good(rows); len(good) > 0 { // any other row admits nobody
			return endWithLinks(c, good[0], nil)
		}
		return err
	})
}

// End ends a session for an admin of every project that it reaches. Ending it again is harmless.
func (ss *Sessions) End(ctx context.Context, caller acl.Caller, id string) (s Session, err error) {
	if err := caller.MaySomewhere(acl.Admin); err != nil {
		return s, err
	}
	ss.store.DB().FreeSpare()
	err = ss.store.Change(store.ForRevocation(ctx), caller, func(c *store.Change) error {
		row, found, err := table.One(c.Tx, `WHERE id = $1`, id)
		if err != nil {
			return err
		}
		if !found || !caller.Governs(row.Roles) {
			return errNotFound
		}
		s = row
		return endWithLinks(c, &s, store.Detail{"of": s.Caller().Actor(), "name": s.Name})
	})
	return s, err
}

// endWithLinks also ends the sessions of the links that a person made in this one, or its thief could stay on as a tenant.
// A token's links are made by the token itself, and end with that.
func endWithLinks(c *store.Change, s *Session, detail store.Detail) error {
	if err := end(c, s, detail); err != nil || s.Kind != OfPerson {
		return err
	}
	rows, err := table.Select(c.Tx, `WHERE actor = $1 AND kind = $2 AND ended_at = 0`, s.Actor, string(OfLink))
	for _, link := range seal.Good(rows) {
		starts, _ := store.RecordsAbout(c.Tx, link.ID, actionStarted) // one whose start cannot be read ends too
		if len(starts) == 0 || starts[0].Detail[startedVia] == s.ID {
			err = cmp.Or(err, end(c, link, store.Detail{"cascadeFrom": s.ID}))
		}
	}
	return err
}

func end(c *store.Change, s *Session, detail store.Detail) error {
	if !s.EndedAt.IsZero() {
		return nil
	}
	s.EndedAt, s.changed = c.At.Truncate(time.Second), c.Serial
	c.Record(s.project(), actionEnded, s.ID, detail)
	return table.Save(c.Tx, s)
}

// Filter narrows a list. Zero fields match everything.
type Filter struct {
	Project string `query:"project"` // the sessions that reach it
	Actor   string `query:"actor"`   // an id or a name
}

func (f Filter) matches(s *Session) bool {
	inProject := f.Project == "" || s.Caller().Reaches(f.Project)
	return inProject && slices.Contains([]string{"", s.Actor, s.Name}, f.Actor)
}

// List returns the sessions that work, and that the caller may end.
func (ss *Sessions) List(ctx context.Context, caller acl.Caller, f Filter, page db.Page) (db.List[Session], error) {
	if err := caller.May(acl.Admin, cmp.Or(f.Project, caller.Home(acl.Admin))); err != nil {
		return db.List[Session]{}, err
	}
	wanted := func(s *Session) bool { return caller.Governs(s.Roles) && f.matches(s) }
	return db.Paginate(page, func(s Session) int64 { return s.created }, func(before int64, limit int) ([]Session, error) {
		return store.Get(ctx, ss.store, func(tx *store.Tx) ([]Session, error) { return working(tx, ss.store.Now(), wanted, before, limit) })
	})
}

// working returns the newest of the wanted sessions that began before a serial, and could make a change now.
func working(tx *store.Tx, now time.Time, wanted func(*Session) bool, before int64, limit int) (found []Session, err error) {
	rows, err := table.Select(tx, `WHERE created_serial < $1 AND ended_at = 0 AND expires_at > $2 ORDER BY created_serial DESC`, before, db.Millis(now))
	for _, s := range seal.Good(rows) {
		if len(found) == limit || !wanted(s) {
			continue
		}
		refused := Admit(&store.Change{Tx: tx, Caller: s.Caller(), At: now}) // which only reads
		if refused == nil {
			found = append(found, *s)
		} else if code := acl.CodeOf(refused); code != acl.InvalidToken && code != acl.IntegrityFailure {
			return nil, refused
		}
	}
	return found, err
}
