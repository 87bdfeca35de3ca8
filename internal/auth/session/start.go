package session

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

const (
	// MaxStarts is how often a token or a person may sign in within Life. Each sign-in is an audit record, which
	// is kept for good, and a change, which appends to the ledger must wait for. Admins have no limit.
	MaxStarts = 100
	// storedSize is about what a session adds to the store, with its two records and their entries.
	storedSize = 2 << 10
)

var errTooOften = acl.Refuse(acl.RateLimited, "this token or person has signed in %d times in 12 hours; use a session that is open, or try again later", MaxStarts)

// StartToken starts a session for the holder of a token, and returns its secret.
func (ss *Sessions) StartToken(ctx context.Context, caller acl.Caller) (Session, secret.Value, error) {
	return ss.start(ctx, caller, OfToken, caller.Until, nil)
}

// StartLink starts a session for the tenant whom a link let in, unless whoever made the link has lost their rights.
func (ss *Sessions) StartLink(ctx context.Context, g token.Grant) (Session, secret.Value, error) {
	return ss.start(ctx, g.Caller(), OfLink, g.Until, nil)
}

// start makes a session that lasts for Life, or until an end that is sooner and not zero. Only a person's has a p.
func (ss *Sessions) start(ctx context.Context, caller acl.Caller, kind Kind, end time.Time, p *Person) (Session, secret.Value, error) {
	made := secret.Text(Prefix + rand.Text() + rand.Text())
	s := Session{
		ID: idOf(made.Reveal()), Kind: kind, Actor: caller.ID, Name: caller.Name, TenantID: caller.Tenant,
		Roles: caller.AllRoles(), rateLimit: caller.RateLimit,
	}
	if caller.Has(acl.Admin) { // who may be on the way to a revocation
		ctx = ss.urgently(ctx)
	} else if err := ss.makeRoom(ctx, &s); err != nil {
		return Session{}, secret.Value{}, err
	}
	err := ss.store.Change(ctx, caller, func(c *store.Change) error {
		s.StartedAt, s.created, s.changed = c.At.Truncate(time.Second), c.Serial, c.Serial
		s.ExpiresAt = s.StartedAt.Add(Life)
		if !end.IsZero() && end.Before(s.ExpiresAt) {
			s.ExpiresAt = end.UTC().Truncate(time.Millisecond)
		}
		return insert(c, &s, p)
	})
	if err != nil {
		return Session{}, secret.Value{}, err
	}
	return s, made, nil
}

// urgently gives a change what a revocation has: the room that is kept for it, and a way past a bar.
func (ss *Sessions) urgently(ctx context.Context) context.Context {
	if ss.store.CheckRoom() != nil {
		ss.store.DB().FreeSpare()
	}
	return store.ForRevocation(ctx)
}

// makeRoom refuses without the write lock, so that those who are refused keep no writer waiting.
func (ss *Sessions) makeRoom(ctx context.Context, s *Session) error {
	err := ss.store.Read(ctx, func(tx *store.Tx) error { return checkStarts(tx, s, ss.store.Now()) })
	if err != nil {
		return err
	}
	return ss.store.TakeRoom(s.Caller(), storedSize)
}

// checkStarts counts no links, since an admin makes each of those.
func checkStarts(tx *store.Tx, s *Session, now time.Time) error {
	if s.Kind == OfLink || s.Caller().Has(acl.Admin) {
		return nil
	}
	starts, err := db.Value[int64](tx, `SELECT count(*) FROM sessions WHERE actor = $1 AND kind = $2 AND started_at > $3`,
		s.Actor, string(s.Kind), db.Millis(now.Add(-Life)))
	if starts >= MaxStarts {
		return errTooOften
	}
	return err
}

func insert(c *store.Change, s *Session, p *Person) error {
	if err := checkStarts(c.Tx, s, c.At); err != nil {
		return err
	}
	if err := checkSuspension(c.Tx, s); err != nil {
		return err
	}
	// A row stays for all of Life, however early it ends, so that checkStarts counts it.
	if _, err := c.Exec(`DELETE FROM sessions WHERE started_at <= $1`, db.Millis(c.At.Add(-Life))); err != nil {
		return err
	}
	detail := store.Detail{"roles": acl.JoinRoles(s.Roles), "expiresAt": s.ExpiresAt.Format(time.RFC3339)}
	if c.Caller.Session != "" {
		detail[startedVia] = c.Caller.Session
	}
	if p != nil {
		if err := checkNotRevokedSince(c.Tx, s.Actor, p.Asked); err != nil {
			return err
		}
		detail["issuer"], detail["subject"] = p.Issuer, p.Subject
	}
	c.Record(s.project(), actionStarted, s.ID, detail)
	_, err := table.Insert(c.Tx, s)
	return err
}

var errSuspended = acl.Refuse(acl.InvalidToken,
	`nobody can sign in, because the store was recovered and may have lost a revocation; ask the operator to run "voidkeys resume"`)

// checkSuspension refuses a person. Admit has already refused a token that is suspended.
func checkSuspension(tx *store.Tx, s *Session) error {
	suspension, err := store.ReadSuspension(tx)
	if suspension.Active() && s.Kind == OfPerson {
		return errSuspended
	}
	return err
}
