// Package sso signs people in at an OpenID Connect provider, and gives them the roles of their groups.
//
// A sign-in is the code flow with PKCE. Begin sends a browser to the provider, and Finish takes it back.
// Nothing is stored in between: the attempt is sealed under the store key, and travels as the state parameter.
// So any replica can finish it, and strangers cost no memory. The seal is bound to a random value that the
// browser keeps in a cookie, so a state or a code is of no use in another browser.
//
// The provider is asked only during a sign-in, and nothing else waits for it. login.go hands a sign-in on to a command.
package sso

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"log/slog"
	"net/url"
	"slices"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/oauth2"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/identity"
	"github.com/voidkeys/voidkeys/internal/auth/session"
	"github.com/voidkeys/voidkeys/internal/host/logsink"
	"github.com/voidkeys/voidkeys/internal/host/source"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/seal"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

const (
	// AttemptLife is how long a person may take at the provider.
	AttemptLife = 10 * time.Minute
	// ticketMemory is how long the use of a state or a code is remembered. It leaves room for replicas whose clocks differ.
	ticketMemory = time.Hour
	// maxAsking is how many sign-ins may wait for the provider, so that a silent one does not tie up the server's connections.
	// Anyone can send a code, so one source gets only a part of that.
	maxAsking, maxAskingPerSource = 128, 32
	// maxNext keeps the state within what providers accept.
	maxNext = 600
)

// Provider is the sign-in provider, as one replica sees it.
type Provider struct {
	config   Config
	store    *store.Store
	verifier *identity.Verifier
	box      seal.Box
	asking   *source.Places
	log      *slog.Logger
	observe  func(Outcome)
}

// New returns a provider without asking it anything. observe is told how each sign-in ended.
func New(c Config, s *store.Store, observe func(Outcome)) *Provider {
	log := logsink.Bounded(s.Log(), s.Now) // anyone can make a sign-in fail
	return &Provider{
		config: c, store: s, log: log, observe: observe,
		verifier: identity.NewVerifier(c.Networks, s.Now, log),
		box:      s.Key().Box("single sign-on"),
		asking:   source.NewPlaces(maxAsking, maxAskingPerSource),
	}
}

// URL is the scheme and host at which people reach the server.
func (p *Provider) URL() string { return p.config.URL }

// Purpose is what a sign-in leads to: a page of the portal, or a command that waits.
type Purpose struct {
	Next  string `json:"next,omitzero"`
	Login *Login `json:"login,omitzero"`
}

// attempt is a sign-in that has gone to the provider.
type attempt struct {
	Purpose
	Nonce    string    `json:"nonce"`
	Verifier string    `json:"verifier"`
	Expires  time.Time `json:"expires"`
}

// Admission is the provider's word on a person, from which a session starts.
type Admission struct {
	Person session.Person `json:"person"`
	Roles  []acl.Role     `json:"roles"`
	Until  time.Time      `json:"until"`
}

// Begin returns the address at the provider to which a browser goes. browser is the value of its cookie.
func (p *Provider) Begin(ctx context.Context, browser secret.Value, purpose Purpose) (string, error) {
	discovery, err := p.discover(ctx)
	if err != nil {
		return "", p.record(ctx, err)
	}
	if len(purpose.Next) > maxNext {
		purpose.Next = ""
	}
	a := attempt{Purpose: purpose, Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(), Expires: p.store.Now().Add(AttemptLife)}
	state := p.seal(a, stateOf(browser))
	return p.client(discovery).AuthCodeURL(state, oidc.Nonce(a.Nonce), oauth2.S256ChallengeOption(a.Verifier)), nil
}

// Finish judges the query with which the provider sent a browser back. The purpose is known even after most errors.
func (p *Provider) Finish(ctx context.Context, browser secret.Value, reply url.Values) (Purpose, Admission, error) {
	var a attempt
	if browser.Empty() || !p.open(reply.Get("state"), stateOf(browser), &a) {
		return Purpose{}, Admission{}, p.record(ctx, errState.because(errors.New("the state is not this browser's")))
	}
	admission, err := p.admit(ctx, a, reply)
	return a.Purpose, admission, p.record(ctx, err)
}

func (p *Provider) admit(ctx context.Context, a attempt, reply url.Values) (Admission, error) {
	asked := p.store.Now()
	switch {
	case !asked.Before(a.Expires):
		return Admission{}, errState.because(errors.New("the state has expired"))
	case reply.Has("iss") && reply.Get("iss") != p.config.Issuer: // RFC 9207
		return Admission{}, errAnswer.because(errors.New("the reply is from another issuer"))
	case reply.Has("error"):
		return Admission{}, refusalAt("authorization", reply.Get("error"))
	case reply.Get("code") == "":
		return Admission{}, errAnswer.because(errors.New("the reply has no code"))
	}
	person, groups, err := p.identify(ctx, a, reply.Get("code"))
	if err != nil {
		return Admission{}, err
	}
	roles := p.config.rolesOf(groups)
	if len(roles) == 0 {
		return Admission{}, p.noRole(person, len(groups))
	}
	// Only now, so that nobody who is refused causes a write.
	if err := p.use(ctx, store.Ticket(a.Nonce), roles, errState.because(errors.New("the state was used before"))); err != nil {
		return Admission{}, err
	}
	person.Asked = a.Expires.Add(-AttemptLife)
	return Admission{Person: person, Roles: roles, Until: asked.Add(session.PersonLife)}, nil
}

// use returns spent unless this is a ticket's first use. An admin may be on the way to a revocation, so gets the room that is kept for one.
func (p *Provider) use(ctx context.Context, ticket store.Ticket, roles []acl.Role, spent error) error {
	isAdmin := slices.ContainsFunc(roles, func(r acl.Role) bool { return r.Scope == acl.Admin })
	if isAdmin && p.store.CheckRoom() != nil {
		p.store.DB().FreeSpare()
	}
	first, err := p.store.Use(ctx, ticket, ticketMemory)
	if err == nil && !first {
		return spent
	}
	return err
}

// stateOf is the kind of sealed text that is a state of this browser.
func stateOf(browser secret.Value) string { return "state " + string(browser.Reveal()) }

func (p *Provider) seal(v any, kind string) string {
	plain, _ := json.Marshal(v, jsontext.AllowInvalidUTF8(true)) // our own types, which then always encode
	return base64.RawURLEncoding.EncodeToString(p.box.Seal(secret.New(plain), kind))
}

func (p *Provider) open(text, kind string, into any) bool {
	sealed, err := base64.RawURLEncoding.DecodeString(text)
	plain, ok := p.box.Open(sealed, kind)
	return err == nil && ok && json.Unmarshal(plain.Reveal(), into) == nil
}
