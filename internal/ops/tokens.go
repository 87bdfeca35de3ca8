package ops

import (
	"context"
	"net/http"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

// TokenFilter narrows the caller's reach to a project, unless that is empty.
type TokenFilter struct {
	Project string `query:"project"`
}

// ListTokens lists tokens, without their secrets.
var ListTokens = declare(Declaration{
	Name: "listTokens", Method: "GET", Path: "/api/tokens", Scope: acl.Admin,
}, func(ctx context.Context, c *Call, in Listing[TokenFilter]) (db.List[token.Token], error) {
	return c.Tokens.List(ctx, c.Caller, in.Filter.Project, in.Page)
})

// SearchTokens lists the tokens that work in a project and have a text in their name, id or tenant.
var SearchTokens = declare(Declaration{
	Name: "searchTokens", Scope: acl.Admin,
}, func(ctx context.Context, c *Call, in Listing[string]) (db.List[token.Token], error) {
	return c.Tokens.Search(ctx, c.Caller, c.Project, in.Filter, in.Page)
})

// TraceToken returns a token or a person, and what it made.
var TraceToken = declare(Declaration{
	Name: "traceToken", Scope: acl.Admin,
}, func(ctx context.Context, c *Call, in One) (token.Revocation, error) {
	return c.Sessions.Trace(ctx, c.Caller, in.ID)
})

// TokenRequest is the input of CreateToken.
type TokenRequest struct {
	token.Spec
	ExpiresAt *time.Time `json:"expiresAt"` // a pointer, since the zero time is one in the past and not "never"
}

// TokenRequestFor returns the request for a token.
func TokenRequestFor(spec token.Spec) TokenRequest {
	if spec.ExpiresAt.IsZero() {
		return TokenRequest{Spec: spec}
	}
	return TokenRequest{Spec: spec, ExpiresAt: &spec.ExpiresAt}
}

// NewToken is a token with the secret that is shown once.
type NewToken struct {
	token.Token
	Secret string `json:"token,omitzero"`
}

// CreateToken makes a token.
var CreateToken = declare(Declaration{
	Name: "createToken", Method: "POST", Path: "/api/tokens", Scope: acl.Admin, Status: http.StatusCreated,
	Usage: `send {"name":"…","scopes":["sign"]}, with "project", "expiresAt", "rateLimit", "tenantId" and "oidc" if wanted`,
}, func(ctx context.Context, c *Call, in TokenRequest) (NewToken, error) {
	if in.ExpiresAt != nil {
		in.Spec.ExpiresAt = acl.Given(*in.ExpiresAt)
	}
	made, secret, err := c.Tokens.Create(ctx, c.Caller, in.Spec, project.Default)
	return NewToken{made, string(secret.Reveal())}, err
})

// TokenRevocation is the input of RevokeToken.
type TokenRevocation struct {
	ID      string `path:"id"`
	Cascade bool   `query:"cascade"`
	TokenFilter
}

// RevokeToken ends a token or a person's sessions, and lists what it made.
var RevokeToken = declare(Declaration{
	Name: "revokeToken", Method: "DELETE", Path: "/api/tokens/{id}", Scope: acl.Admin, Urgent: true,
}, func(ctx context.Context, c *Call, in TokenRevocation) (token.Revocation, error) {
	caller := c.Caller
	if in.Project != "" {
		if err := caller.May(acl.Admin, in.Project); err != nil {
			return token.Revocation{}, err
		}
		caller = caller.Within(in.Project)
	}
	return c.Sessions.Revoke(ctx, caller, in.ID, in.Cascade)
})

// PortalLink is a link that lets a tenant into the portal.
type PortalLink struct {
	URL       string    `json:"url"`
	ExpiresAt time.Time `json:"expiresAt"`
}

// CreatePortalLink makes a link for a tenant.
var CreatePortalLink = declare(Declaration{
	Name: "createPortalLink", Method: "POST", Path: inProject + "/portal-links", Scope: acl.Admin, NeedsServer: true,
	Usage: `send {"tenantId":"…","scopes":["read","endpoints"]}`, Status: http.StatusCreated,
}, func(ctx context.Context, c *Call, in token.LinkSpec) (PortalLink, error) {
	code, expires, err := c.Tokens.CreateLink(ctx, c.Caller, c.Project, in)
	if err != nil {
		return PortalLink{}, err
	}
	return PortalLink{c.PortalLink(c.Request, code), expires}, nil
})
