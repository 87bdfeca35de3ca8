// Package session keeps the sign-ins of tokens, of tenants who came by link, and of people.
//
// A session is a row, whose id is a hash of its secret. Requests check it in memory, and every change checks it
// again in the database, with Admit. No backup or mirror has the rows. The audit chain has each start and
// each ending, and a row counts only while the chain agrees with it, so one that is put back admits nobody.
//
// A person has no row of their own. Who they are, and which roles they have had, is in the chain too.
package session

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/store"
)

const (
	// Life is the longest that a session lasts.
	Life = 12 * time.Hour
	// PersonLife is the longest that a person's lasts, and so how long a role outlives its loss at the provider.
	PersonLife = time.Hour

	// Prefix begins a session's secret.
	Prefix = "vks_"

	actionStarted = "session.started"
	actionEnded   = "session.ended"
	actionRevoked = "person.revoked"

	// startedVia, in the record of a link's session, names the session that made the link.
	startedVia = "via"
)

// Kind says how a session's holder signed in.
type Kind string

// The kinds.
const (
	OfToken  Kind = "token"
	OfLink   Kind = "link"
	OfPerson Kind = "person"
)

// Session is everything about a session but its secret.
type Session struct {
	ID        string     `json:"id"`
	Kind      Kind       `json:"kind"`
	Actor     string     `json:"actor"` // the token or the person who signed in, or who made the link
	Name      string     `json:"name"`
	TenantID  string     `json:"tenantId,omitzero"`
	Roles     []acl.Role `json:"roles"`
	StartedAt time.Time  `json:"startedAt"`
	ExpiresAt time.Time  `json:"expiresAt"`
	EndedAt   time.Time  `json:"endedAt,omitzero"`

	rateLimit        int64
	created, changed int64 // serials
}

// ErrEnded refuses a session that has ended, for whatever reason, or that never was.
var ErrEnded = acl.Refuse(acl.InvalidToken, `this session has ended; sign in again, which on the command line is "voidkeys login"`)

func idOf(presented []byte) string {
	sum := sha256.Sum256(presented)
	return "ses_" + hex.EncodeToString(sum[:16])
}

// Caller returns whom the session stands for. It checks nothing.
func (s *Session) Caller() acl.Caller {
	caller := acl.Caller{ID: s.Actor, Name: s.Name, Session: s.ID}
	if s.Kind == OfPerson {
		caller.Roles, caller.Until = s.Roles, s.ExpiresAt
		return caller
	}
	caller.Project, caller.Tenant, caller.RateLimit, caller.Linked = s.project(), s.TenantID, s.rateLimit, s.Kind == OfLink
	for _, role := range s.Roles {
		caller.Scopes = append(caller.Scopes, role.Scope)
	}
	return caller
}

// project is the one whose audit log has the session's records.
func (s *Session) project() string { return acl.Enclosing(acl.ProjectsOf(s.Roles)) }

// over reports whether the session has ended. A suspension ends it for good, since its ending may have been lost.
func (s *Session) over(suspension store.Suspension, now time.Time) bool {
	return !s.EndedAt.IsZero() || !now.Before(s.ExpiresAt) || s.created <= suspension.Serial
}

// Sessions is the sessions of one store.
type Sessions struct {
	store  *store.Store
	tokens *token.Tokens
	cache  *store.Cache[Session]
}

// New returns the sessions of a store.
func New(s *store.Store, tokens *token.Tokens) *Sessions {
	ss := &Sessions{store: s, tokens: tokens}
	ss.cache = store.NewCache(s, store.Source[Session]{
		Kind: "session", IDColumn: "id", ID: func(s *Session) string { return s.ID }, Select: table.Select, Patrol: 25, Transient: true,
		Follows: func(known, stored *Session) error {
			if !known.EndedAt.IsZero() && stored.EndedAt.IsZero() {
				return errors.New("was ended and its older row is back")
			}
			return nil
		},
	})
	ss.cache.VetFirst(func(tx *store.Tx, row *Session) error {
		_, err := isOpen(tx, row, s.Now())
		return err
	})
	return ss
}

// Find returns the open session that has a secret, from memory. It does not check the token behind it.
func (ss *Sessions) Find(ctx context.Context, presented []byte) (*Session, error) {
	return ss.FindByID(ctx, idOf(presented))
}

// FindByID is Find for a session's id. It looks again after a miss, since another replica may have only just started it.
func (ss *Sessions) FindByID(ctx context.Context, id string) (*Session, error) {
	entry := ss.cache.Get(id)
	if entry == nil {
		if err := ss.store.Sync(ctx); err != nil {
			return nil, err
		}
		entry = ss.cache.Get(id)
	}
	if entry == nil || entry.Fault != nil || entry.Value.over(ss.store.Suspension(), ss.store.Now()) {
		return nil, ErrEnded
	}
	return entry.Value, nil
}

// Admit refuses a change whose caller's session or token has ended since it was checked in memory.
func Admit(c *store.Change) error {
	if !c.Caller.IsToken() {
		return nil
	}
	if acl.IsPerson(c.Caller.ID) {
		return requireOpen(c)
	}
	if c.Caller.Session != "" {
		if err := requireOpen(c); err != nil {
			return err
		}
	}
	return token.Admit(c)
}

func requireOpen(c *store.Change) error {
	s, found, err := table.One(c.Tx, `WHERE id = $1`, c.Caller.Session)
	open := false
	if found {
		open, err = isOpen(c.Tx, &s, c.At)
	}
	if !open && (err == nil || acl.CodeOf(err) == acl.IntegrityFailure) {
		return ErrEnded
	}
	return err
}

// isOpen holds a row to the audit chain. One that the chain contradicts is an IntegrityFailure.
func isOpen(tx *store.Tx, s *Session, now time.Time) (bool, error) {
	suspension, err := store.ReadSuspension(tx)
	if err != nil || s.over(suspension, now) {
		return false, err
	}
	records, err := store.RecordsAbout(tx, s.ID, actionStarted, actionEnded)
	if err != nil {
		return false, err
	}
	if len(records) != 1 || records[0].Action != actionStarted {
		return false, tx.Key.Tampered("session %s is open by its row, and not by the audit log", s.ID)
	}
	recoveries, err := store.RecordsOf(tx, records[0].Seq, store.ActionRestored, store.ActionRebuilt)
	if len(recoveries) > 0 {
		return false, tx.Key.Tampered("session %s is older than the store's recovery, and its row is back", s.ID)
	}
	return err == nil, err
}
