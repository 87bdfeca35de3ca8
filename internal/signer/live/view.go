// Package live answers requests from memory: who a token stands for, and what a project publishes.
//
// When a project's rows fail their check, vanish or go back, the last good version stays published,
// and the project counts as out of touch with the database.
package live

import (
	"bytes"
	"context"
	"iter"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/session"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/host/logsink"
	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/store"
)

// View is the projects and tokens as this process knows them.
type View struct {
	store    *store.Store
	projects *project.Projects
	tokens   *token.Tokens
	sessions *session.Sessions
	maxStale time.Duration // how long signing goes on without word from the database

	built sync.Map // name → *Project, for the entry that was last asked for

	rates       sync.Map // token id → *rate.Limiter
	rateLimited atomic.Int64

	refusals  *slog.Logger // for the lines that a refused caller causes
	ended     endedUses
	exchanges exchanges
	footing   atomic.Pointer[footing]
}

// New returns the view of a store that follows its database.
func New(s *store.Store, projects *project.Projects, tokens *token.Tokens, sessions *session.Sessions, maxStale time.Duration) *View {
	return &View{store: s, projects: projects, tokens: tokens, sessions: sessions, maxStale: maxStale, refusals: logsink.Bounded(s.Log(), s.Now)}
}

// Now reads the store's clock.
func (v *View) Now() time.Time { return v.store.Now() }

// Authenticate returns whom a token's secret, an access token or a person's session stands for.
func (v *View) Authenticate(ctx context.Context, presented []byte) (acl.Caller, error) {
	if bytes.HasPrefix(presented, []byte(session.Prefix)) {
		return v.authenticatePerson(ctx, presented)
	}
	access, isAccess := v.tokens.OpenAccess(presented)
	if !isAccess {
		return v.AuthenticateDigest(ctx, token.DigestOf(presented))
	}
	return v.callerOfAccess(ctx, access)
}

// AuthenticateID returns whom a token stands for, to a holder of something sealed that names its id.
func (v *View) AuthenticateID(ctx context.Context, id string) (acl.Caller, error) {
	t, err := v.tokenByID(ctx, id)
	if err != nil {
		return acl.Caller{}, err
	}
	return v.callerOf(ctx, t, "")
}

// AuthenticateDigest is Authenticate for a holder of the token's digest that has proved itself otherwise.
func (v *View) AuthenticateDigest(ctx context.Context, digest token.Digest) (acl.Caller, error) {
	t, err := v.findToken(ctx, func() *token.Token { return v.tokens.Cached(digest) })
	if err != nil {
		return acl.Caller{}, err
	}
	return v.callerOf(ctx, t, "")
}

func (v *View) tokenByID(ctx context.Context, id string) (*token.Token, error) {
	return v.findToken(ctx, func() *token.Token { return v.tokens.CachedByID(id) })
}

// findToken looks again after a miss, since another replica may have only just made the token.
func (v *View) findToken(ctx context.Context, cached func() *token.Token) (*token.Token, error) {
	t := cached()
	if t == nil {
		if err := v.store.Sync(ctx); err != nil {
			return nil, err
		}
		t = cached()
	}
	if t == nil {
		return nil, token.ErrUnknown
	}
	return t, nil
}

// Project returns the last good version of a project, however old.
func (v *View) Project(ctx context.Context, name string) (*Project, error) {
	entry := v.projects.Cache().Get(name)
	if entry == nil && project.CheckName(name) == nil {
		if err := v.store.Sync(ctx); err != nil {
			return nil, err
		}
		entry = v.projects.Cache().Get(name)
	}
	switch {
	case entry == nil:
		return nil, project.NotFound(name)
	case entry.Value == nil:
		return nil, entry.Fault
	}
	return v.projectOf(entry), nil
}

// projectOf returns the same Project for as long as its rows are the same, so that its replies are built once.
func (v *View) projectOf(entry *store.Entry[project.Project]) *Project {
	name := entry.Value.Name()
	if p, found := v.built.Load(name); found && p.(*Project).Entry == entry {
		return p.(*Project)
	}
	p := &Project{Project: entry.Value, Entry: entry}
	v.built.Store(name, p)
	return p
}

// Projects yields the last good version of every project that has one, in no order.
func (v *View) Projects() iter.Seq[*Project] {
	return func(yield func(*Project) bool) {
		for entry := range v.projects.Cache().All() {
			if !yield(v.projectOf(entry)) {
				return
			}
		}
	}
}

// Current refuses a project that has been out of touch with the database for too long to sign: one
// of its keys may have been revoked meanwhile.
func (v *View) Current(p *Project, now time.Time) error {
	if p.Fault != nil && now.Sub(p.FaultSince) > v.maxStale {
		return p.Fault
	}
	return v.recent(now)
}

func (v *View) recent(now time.Time) error {
	if now.Sub(v.store.Confirmed()) > v.maxStale {
		return acl.Refuse(acl.StoreUnavailable, "the database has not answered for more than %s (--max-stale); signing resumes when it does",
			keyring.FormatDuration(v.maxStale))
	}
	return nil
}

// Ready returns nil if the view holds a verified list that was read within --max-stale. One bad
// project does not take the others out of service.
func (v *View) Ready() error {
	now := v.Now()
	if err := v.recent(now); err != nil {
		return err
	}
	for p := range v.Projects() {
		if v.Current(p, now) == nil {
			return nil
		}
	}
	return errNoProject
}

// HasList returns nil if the view has ever held a verified list, however long ago that was read.
func (v *View) HasList() error {
	for range v.Projects() {
		return nil
	}
	return errNoProject
}

var errNoProject = acl.Refuse(acl.IntegrityFailure, "no project in the database passes authentication; the log names the rows")
