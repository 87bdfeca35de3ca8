// Package token makes, lists and revokes bearer tokens. The store keeps only the SHA-256 of a secret.
// A token that trusts a workload has no secret, and is used through short-lived access tokens.
//
// Access tokens and portal links are not stored. Each is sealed under the store key and names the token
// behind it, so revoking that token ends them too. Requests check a token in memory, and every change
// checks it again in the database, with Admit.
package token

import (
	"crypto/sha256"
	"errors"
	"sync"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/identity"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// Token is everything about a token but its secret.
type Token struct {
	ID        string          `json:"id"`
	Name      string          `json:"name"`
	Project   string          `json:"project"`
	Scopes    []acl.Scope     `json:"scopes"`
	CreatedAt time.Time       `json:"createdAt"`
	CreatedBy string          `json:"createdBy"`
	ExpiresAt time.Time       `json:"expiresAt,omitzero"`
	RevokedAt time.Time       `json:"revokedAt,omitzero"`
	RateLimit int64           `json:"rateLimit,omitzero"`
	TenantID  string          `json:"tenantId,omitzero"`
	OIDC      *identity.Trust `json:"oidc,omitzero"`      // nil for a token with a secret
	Suspended bool            `json:"suspended,omitzero"` // not part of the row; see store.Suspension

	digest           []byte
	trustText        string // OIDC as it is stored
	created, changed int64  // serials
}

// Digest is what a presented token is looked up by. Tokens are long and random, so it needs no salt.
type Digest [sha256.Size]byte

// DigestOf hashes a token's secret.
func DigestOf(presented []byte) Digest { return sha256.Sum256(presented) }

// Caller returns whom the token stands for, or refuses if it no longer stands for anyone.
func (t Token) Caller(now time.Time) (acl.Caller, error) {
	switch {
	case !t.RevokedAt.IsZero():
		return acl.Caller{}, acl.Refuse(acl.InvalidToken, "this token was revoked at %s; ask for a new one", t.RevokedAt.Format(time.RFC3339))
	case !t.ExpiresAt.IsZero() && !now.Before(t.ExpiresAt):
		return acl.Caller{}, acl.Refuse(acl.InvalidToken, "this token expired at %s; ask for a new one", t.ExpiresAt.Format(time.RFC3339))
	case t.Suspended:
		return acl.Caller{}, ErrSuspended
	}
	return acl.Caller{ID: t.ID, Name: t.Name, Project: t.Project, Tenant: t.TenantID, Scopes: t.Scopes, RateLimit: t.RateLimit}, nil
}

// ErrUnknown refuses a token that the store does not hold.
var ErrUnknown = acl.Refuse(acl.InvalidToken, `this token is not known here; check that it is whole, or make one with "voidkeys token create"`)

// ErrAccessEnded refuses an access token that is past its time.
var ErrAccessEnded = acl.Refuse(acl.InvalidToken, "this access token has expired; exchange a JWT for a new one")

// Tokens is the tokens of one store.
type Tokens struct {
	store  *store.Store
	trace  Tracer
	cache  *store.Cache[Token]
	ids    sync.Map // Digest → id, for the tokens that have a secret
	access seal.Box
	links  seal.Box
}

// New returns the tokens of a store.
func New(s *store.Store, trace Tracer) *Tokens {
	ts := &Tokens{store: s, trace: trace, access: s.Key().Box("access tokens"), links: s.Key().Box("portal links")}
	ts.cache = store.NewCache(s, store.Source[Token]{
		Kind: "token", IDColumn: "id", ID: func(t *Token) string { return t.ID }, Select: table.Select, Patrol: 25,
		Follows: func(known, stored *Token) error {
			if !known.RevokedAt.IsZero() && stored.RevokedAt.IsZero() { // the only change that a token has
				return errors.New("was revoked and its older row is back")
			}
			return nil
		},
		Loaded: func(t *Token) {
			if t.OIDC == nil {
				ts.ids.Store(Digest(t.digest), t.ID)
			}
		},
	})
	return ts
}

// Cached returns the token with a digest from memory, or nil. One whose row is bad is not returned:
// the damage may be hiding a revocation.
func (ts *Tokens) Cached(digest Digest) *Token {
	id, found := ts.ids.Load(digest)
	if !found {
		return nil
	}
	return ts.CachedByID(id.(string))
}

// CachedByID is Cached for a token's id.
func (ts *Tokens) CachedByID(id string) *Token {
	entry := ts.cache.Get(id)
	if entry == nil || entry.Fault != nil {
		return nil
	}
	if s := ts.store.Suspension(); s.Active() {
		return new(entry.Value.under(s, ts.store.Now()))
	}
	return entry.Value
}

// Admit refuses a change by a token that has ended, or been suspended, since it was checked in memory.
func Admit(c *store.Change) error {
	if !c.Caller.Until.IsZero() && !c.At.Before(c.Caller.Until) {
		return ErrAccessEnded
	}
	t, found, err := table.One(c.Tx, `WHERE id = $1`, c.Caller.ID)
	if err != nil {
		return err
	}
	if !found {
		return ErrUnknown
	}
	suspension, err := store.ReadSuspension(c.Tx)
	if err != nil {
		return err
	}
	_, err = t.under(suspension, c.At).Caller(c.At)
	return err
}
