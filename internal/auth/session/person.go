package session

import (
	"cmp"
	"context"
	"encoding/hex"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

// maxClaim is the length of the longest issuer, subject or name.
const maxClaim = 512

// Person is someone whom an identity provider vouches for. The issuer and the subject say who; the name, which
// is usually an address, is only for display, and may change.
type Person struct {
	Issuer, Subject, Name string
	// Asked is when they were sent to the provider, whose word on them may be that old. Zero means just now.
	Asked time.Time
}

// IDOf returns a person's id. It may appear in a public key list, so it takes the store key to tell whose it is.
func (ss *Sessions) IDOf(p Person) string {
	sum := ss.store.Key().Pseudonym(p.Issuer, p.Subject)
	return acl.PersonPrefix + hex.EncodeToString(sum[:13])
}

// StartPerson starts a session with some roles, which lasts until an end or for PersonLife, whichever is sooner.
func (ss *Sessions) StartPerson(ctx context.Context, p Person, roles []acl.Role, end time.Time) (Session, secret.Value, error) {
	err := cmp.Or(acl.RequireText("issuer", p.Issuer, maxClaim), acl.RequireText("subject", p.Subject, maxClaim), acl.CheckText("name", p.Name, maxClaim))
	if err != nil {
		return Session{}, secret.Value{}, err
	}
	if len(roles) == 0 {
		return Session{}, secret.Value{}, acl.Refuse(acl.MissingScope, "you have no role here; ask whoever runs this service for one")
	}
	if latest := ss.store.Now().Add(PersonLife); end.IsZero() || end.After(latest) {
		end = latest
	}
	caller := acl.Caller{ID: ss.IDOf(p), Name: cmp.Or(p.Name, p.Subject), Roles: distinct(roles)}
	return ss.start(ctx, caller.Admitted(), OfPerson, end, &p)
}

var errRevokedSince = acl.Refuse(acl.InvalidToken, "your sessions were revoked after this sign-in began; sign in again")

// checkNotRevokedSince keeps a code that was got before a revocation, and held back, from starting a session after it.
func checkNotRevokedSince(tx *store.Tx, id string, asked time.Time) error {
	if asked.IsZero() {
		return nil
	}
	revocations, err := store.RecordsAbout(tx, id, actionRevoked)
	if slices.ContainsFunc(revocations, func(r store.Record) bool { return r.At.After(asked) }) {
		return errRevokedSince
	}
	return err
}

func distinct(roles []acl.Role) []acl.Role {
	byText := func(a, b acl.Role) int { return cmp.Compare(a.String(), b.String()) }
	return slices.Compact(slices.SortedFunc(slices.Values(roles), byText))
}

// Names returns what gives the name under which a person last signed in, or "" for any other actor.
// It remembers its answers, so it is for one page.
func (ss *Sessions) Names(ctx context.Context) func(id string) string {
	names := map[string]string{}
	return func(id string) string {
		if _, known := names[id]; !known && acl.IsPerson(id) {
			names[id] = ss.nameOf(ctx, id)
		}
		return names[id]
	}
}

func (ss *Sessions) nameOf(ctx context.Context, id string) string {
	// A list is still of use without names.
	records, _ := store.Get(ctx, ss.store, func(tx *store.Tx) ([]store.Record, error) { return store.LatestBy(tx, id, actionStarted, 1) })
	if len(records) == 0 {
		return ""
	}
	return records[0].ActorName
}

// Named returns the ids of the people who have signed in under a name.
func (ss *Sessions) Named(ctx context.Context, name string) ([]string, error) {
	return store.Get(ctx, ss.store, func(tx *store.Tx) (ids []string, err error) {
		records, err := store.RecordsByName(tx, name, actionStarted)
		for _, r := range records {
			if acl.IsPerson(r.Actor) && !slices.Contains(ids, r.Actor) {
				ids = append(ids, r.Actor)
			}
		}
		return ids, err
	})
}

// Revoke is token.Revoke for a token or a person. A person's sessions end, and those of the links that they made.
// Whether they can sign in again is up to their provider.
func (ss *Sessions) Revoke(ctx context.Context, caller acl.Caller, id string, cascade bool) (r token.Revocation, err error) {
	if !acl.IsPerson(id) {
		return ss.tokens.Revoke(ctx, caller, id, cascade)
	}
	ss.store.DB().FreeSpare()
	err = ss.store.Change(store.ForRevocation(ctx), caller, func(c *store.Change) error {
		r, err = describe(c.Tx, caller, id)
		if err != nil {
			return err
		}
		r.Token.RevokedAt = c.At.Truncate(time.Second)
		c.Record(r.Token.Project, actionRevoked, id, store.Detail{"name": r.Token.Name})
		if err := endAll(c, id); err != nil {
			return err
		}
		return ss.tokens.AddCreations(c, &r, cascade)
	})
	return r, err
}

// Trace is token.Trace for a token or a person.
func (ss *Sessions) Trace(ctx context.Context, caller acl.Caller, id string) (r token.Revocation, err error) {
	if !acl.IsPerson(id) {
		return ss.tokens.Trace(ctx, caller, id)
	}
	err = ss.store.Read(ctx, func(tx *store.Tx) error {
		r, err = describe(tx, caller, id)
		if err != nil {
			return err
		}
		return ss.tokens.AddCreations(&store.Change{Tx: tx, Caller: caller}, &r, false)
	})
	return r, err
}

var errNoPerson = acl.Refuse(acl.TokenNotFound, "no person within your reach has this id; it takes an admin of every project in which they have had a role")

// describe returns a person in the form of a token, with every role that they have ever had.
func describe(tx *store.Tx, caller acl.Caller, id string) (r token.Revocation, err error) {
	if err := caller.MaySomewhere(acl.Admin); err != nil {
		return r, err
	}
	signIns, err := store.LatestBy(tx, id, actionStarted, store.Every)
	if err != nil {
		return r, err
	}
	r.Token = token.Token{ID: id, Name: id}
	for _, record := range slices.Backward(signIns) {
		r.Token.Name, r.Token.CreatedBy = record.ActorName, record.Detail["issuer"]
		r.Token.CreatedAt = cmp.Or(r.Token.CreatedAt, record.At.Truncate(time.Second))
		r.Roles = distinct(append(r.Roles, acl.SplitRoles(record.Detail["roles"])...))
	}
	if len(signIns) == 0 {
		r.Roles, err = rolesWithoutRecords(tx, id)
	}
	if err != nil {
		return token.Revocation{}, err
	}
	if len(r.Roles) == 0 || !caller.Governs(r.Roles) {
		return token.Revocation{}, errNoPerson
	}
	r.Token.Project = acl.Enclosing(acl.ProjectsOf(r.Roles))
	r.Token.Scopes = slices.DeleteFunc(acl.Scopes(), func(scope acl.Scope) bool {
		return !slices.ContainsFunc(r.Roles, func(role acl.Role) bool { return role.Scope == scope })
	})
	return r, nil
}

// rolesWithoutRecords keeps damage to a person's sign-ins from sheltering what they made. They may have had any role.
func rolesWithoutRecords(tx *store.Tx, id string) ([]acl.Role, error) {
	acted, err := db.Value[bool](tx, `SELECT true FROM audit WHERE actor = $1 LIMIT 1`, id)
	if !acted {
		return nil, err
	}
	return []acl.Role{{Scope: acl.Admin, Project: acl.AllProjects}}, err
}

func endAll(c *store.Change, person string) error {
	rows, err := table.Select(c.Tx, `WHERE actor = $1 AND ended_at = 0`, person)
	for _, s := range seal.Good(rows) {
		// A replica whose clock is behind may still take one that has only just run out.
		if c.At.Sub(s.ExpiresAt) < PersonLife {
			err = cmp.Or(err, end(c, s, store.Detail{"cascadeFrom": person}))
		}
	}
	return err
}
