package token

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/oklog/ulid/v2"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/identity"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
	"github.com/voidkeys/voidkeys/internal/wire/times"
)

const (
	maxName         = 100
	minSecretLength = 32
	maxSecretLength = 512
	maxRateLimit    = 1_000_000
	// maxPersonsDays is the longest that a token lasts if a person made it.
	maxPersonsDays = 366
)

// Spec asks for a token.
type Spec struct {
	Name      string          `json:"name"`
	Scopes    []acl.Scope     `json:"scopes"`
	Project   string          `json:"project"`            // a name or "*"
	ExpiresAt time.Time       `json:"expiresAt,omitzero"` // zero: when the caller's own token does, if ever
	RateLimit *int64          `json:"rateLimit"`          // requests a second on each replica; nil: the caller's own limit, if any
	TenantID  *string         `json:"tenantId,omitzero"`  // nil for a token that is no tenant's; an empty one is refused
	OIDC      *identity.Trust `json:"oidc,omitzero"`      // the workloads that may act as the token, which then has no secret
}

// NewSecret makes a token's secret. The prefix lets scanners recognise a leaked one.
func NewSecret() secret.Value { return secret.Text("vk_" + rand.Text() + rand.Text()) }

// CheckSecret refuses a secret chosen by the operator that is too weak, or could not be sent in a header.
func CheckSecret(s secret.Value) error {
	b := s.Reveal()
	if len(b) < minSecretLength || len(b) > maxSecretLength || slices.ContainsFunc(b, func(c byte) bool { return c <= ' ' || c > '~' }) {
		return acl.Refuse(acl.InvalidRequest, `VOIDKEYS_ADMIN_TOKEN must be %d to %d printable ASCII characters without spaces; `+
			`make one with "openssl rand -hex 32"`, minSecretLength, maxSecretLength)
	}
	return nil
}

// Create makes a token and returns its secret, which cannot be had again, and is empty for a token with
// a trust. Only an admin creates tokens, and none reaches further, lives longer or has a higher rate limit than its maker.
//
// A Spec that names no project means the caller's own. For a caller that reaches several it
// means fallback, so that such a token is never made by omission.
func (ts *Tokens) Create(ctx context.Context, caller acl.Caller, spec Spec, fallback string) (Token, secret.Value, error) {
	if own := caller.Whole(acl.Admin); own != acl.AllProjects {
		fallback = own
	}
	spec.Project = cmp.Or(spec.Project, fallback)
	if err := caller.May(acl.Admin, spec.Project); err != nil {
		return Token{}, secret.Value{}, err
	}
	if err := spec.Check(ts.store.Now()); err != nil {
		return Token{}, secret.Value{}, err
	}
	if spec.RateLimit == nil {
		spec.RateLimit = new(inheritedRate(caller, spec))
	}
	if caller.RateLimit > 0 && *spec.RateLimit > caller.RateLimit {
		return Token{}, secret.Value{}, acl.Invalid("rateLimit",
			"a token cannot have a higher rateLimit than the one that creates it; give at most %d", caller.RateLimit)
	}
	var made Token
	s := NewSecret() // for a token with a trust, it only fills the unique digest column
	err := ts.store.Change(ctx, caller, func(c *store.Change) (err error) {
		if spec.Project != acl.AllProjects {
			if err := project.Exists(c.Tx, spec.Project); err != nil {
				return err
			}
		}
		spec.ExpiresAt, err = boundExpiry(c, spec.ExpiresAt)
		if err != nil {
			return err
		}
		made, err = insert(c, spec, s)
		return err
	})
	if err != nil {
		return Token{}, secret.Value{}, err
	}
	if made.OIDC != nil {
		return made, secret.Value{}, nil
	}
	return made, s, nil
}

// InsertFirst adds a new store's admin token, as part of the change that creates the store.
func (ts *Tokens) InsertFirst(c *store.Change, s secret.Value) error {
	_, err := insert(c, Spec{Name: "admin", Scopes: []acl.Scope{acl.Admin}, Project: acl.AllProjects}, s)
	return err
}

// Check names all that is wrong with a Spec in itself.
func (s Spec) Check(now time.Time) error {
	errs := []error{acl.RequireText("name", s.Name, maxName), checkScopes(s.Scopes)}
	if !s.ExpiresAt.IsZero() && !s.ExpiresAt.After(now) {
		errs = append(errs, acl.Invalid("expiresAt", "expiresAt is in the past; give a later time, or none"))
	}
	if s.ExpiresAt.UTC().Year() > 9999 {
		errs = append(errs, acl.Invalid("expiresAt", "expiresAt is after the year 9999; leave it out for a token that never expires"))
	}
	if s.RateLimit != nil && (*s.RateLimit < 1 || *s.RateLimit > maxRateLimit) {
		errs = append(errs, acl.Invalid("rateLimit", "rateLimit must be from 1 to %d requests a second; leave it out for no limit", maxRateLimit))
	}
	if s.OIDC != nil {
		errs = append(errs, acl.InField("oidc", s.OIDC.Check()))
	}
	if s.TenantID != nil {
		errs = append(errs, checkTenant(s.Project, *s.TenantID, s.Scopes))
	}
	return acl.All(errs...)
}

func checkScopes(scopes []acl.Scope) error {
	known := strings.ReplaceAll(scopeColumn(acl.Scopes()).String(), ",", ", ")
	if len(scopes) == 0 {
		return acl.Invalid("scopes", "scopes is missing or empty; give one or more of %s", known)
	}
	for _, scope := range scopes {
		if !slices.Contains(acl.Scopes(), scope) {
			return acl.Invalid("scopes", "%.40q is not a scope; give one or more of %s", scope, known)
		}
	}
	return nil
}

// inOrder returns each scope once, in the usual order.
func inOrder(scopes []acl.Scope) []acl.Scope {
	return slices.DeleteFunc(acl.Scopes(), func(s acl.Scope) bool { return !slices.Contains(scopes, s) })
}

// callersEnd returns when the caller of a change expires, or zero if it never does.
func callersEnd(c *store.Change) (time.Time, error) {
	maker, _, err := table.One(c.Tx, `WHERE id = $1`, c.Caller.ID)
	return times.Earlier(maker.ExpiresAt, c.Caller.Until), err
}

func boundExpiry(c *store.Change, wanted time.Time) (time.Time, error) {
	if c.Caller.IsPerson() {
		return wanted, checkPersonsExpiry(wanted, c.At)
	}
	end, err := callersEnd(c)
	switch {
	case err != nil || end.IsZero():
		return wanted, err
	case wanted.IsZero():
		return end, nil
	case wanted.After(end):
		return wanted, acl.Invalid("expiresAt", "a token cannot outlive the one that creates it; give an expiresAt no later than %s",
			end.Format(time.RFC3339Nano))
	}
	return wanted, nil
}

// checkPersonsExpiry has a person say how long a token outlasts their session. Nothing tells the store when they leave.
func checkPersonsExpiry(wanted, now time.Time) error {
	if wanted.IsZero() || wanted.After(now.AddDate(0, 0, maxPersonsDays)) {
		return acl.Invalid("expiresAt", "a token that a person creates goes on working if they lose their roles, so it must expire; "+
			"give an expiresAt within %d days", maxPersonsDays)
	}
	return nil
}

func insert(c *store.Change, spec Spec, s secret.Value) (Token, error) {
	digest := DigestOf(s.Reveal())
	t := Token{
		ID: "tok_" + ulid.MustNew(ulid.Timestamp(c.At), rand.Reader).String(), Name: spec.Name, Project: spec.Project,
		Scopes:    inOrder(spec.Scopes),
		CreatedAt: c.At.Truncate(time.Second), CreatedBy: c.Caller.ID, ExpiresAt: spec.ExpiresAt.UTC().Truncate(time.Millisecond),
		digest: digest[:], created: c.Serial, changed: c.Serial,
	}
	detail := store.Detail{"name": t.Name, "scopes": scopeColumn(t.Scopes).String()}
	if !t.ExpiresAt.IsZero() {
		detail["expiresAt"] = t.ExpiresAt.Format(time.RFC3339)
	}
	if spec.RateLimit != nil && *spec.RateLimit > 0 {
		t.RateLimit = *spec.RateLimit
		detail["rateLimit"] = strconv.FormatInt(t.RateLimit, 10)
	}
	if spec.TenantID != nil {
		t.TenantID = *spec.TenantID
		detail["tenantId"] = t.TenantID
	}
	if spec.OIDC != nil {
		text, err := json.Marshal(spec.OIDC, json.Deterministic(true))
		if err != nil {
			return Token{}, err
		}
		t.OIDC, t.trustText = spec.OIDC, string(text)
		detail["oidc"] = t.trustText
	}
	c.Record(t.Project, "token.created", t.ID, detail)
	_, err := table.Insert(c.Tx, &t)
	return t, err
}
