package api

import (
	"cmp"
	"net/http"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/keys/project"
)

func listTokens(c *call) error {
	var name string
	page, err := c.readPage(params{"project": &name})
	if err != nil {
		return err
	}
	return c.ok(c.backend.Tokens.List(c.ctx(), c.caller, cmp.Or(name, c.project), page))
}

func createToken(c *call) error {
	var spec struct {
		token.Spec
		ExpiresAt *time.Time `json:"expiresAt"` // a pointer, since the zero time is one in the past and not "never"
	}
	if err := c.readJSON(adminBody, &spec, `send {"name":"…","scopes":["sign"]}, with "project", "expiresAt", "rateLimit", "tenantId" and "oidc" if wanted`); err != nil {
		return err
	}
	if spec.ExpiresAt != nil {
		spec.Spec.ExpiresAt = acl.Given(*spec.ExpiresAt)
	}
	made, secret, err := c.backend.Tokens.Create(c.ctx(), c.caller, spec.Spec, project.Default)
	if err != nil {
		return err
	}
	return c.reply(http.StatusCreated, struct {
		token.Token
		Secret string `json:"token,omitzero"`
	}{made, string(secret.Reveal())})
}

func createPortalLink(c *call) error {
	var spec token.LinkSpec
	if err := c.readJSON(adminBody, &spec, `send {"tenantId":"…","scopes":["read","endpoints"]}`); err != nil {
		return err
	}
	code, expires, err := c.backend.Tokens.CreateLink(c.ctx(), c.caller, c.project, spec)
	if err != nil {
		return err
	}
	return c.reply(http.StatusCreated, struct {
		URL       string    `json:"url"`
		ExpiresAt time.Time `json:"expiresAt"`
	}{c.backend.PortalLink(c.Request(), code), expires})
}

func revokeToken(c *call) error {
	var cascade bool
	var name string
	if err := c.readQuery(params{"cascade": &cascade, "project": &name}); err != nil {
		return err
	}
	// Naming a project narrows the caller's reach to it.
	caller := c.caller
	caller.Project = cmp.Or(name, caller.Project)
	if err := c.caller.May(acl.Admin, caller.Project); err != nil {
		return err
	}
	return c.ok(c.backend.Tokens.Revoke(c.ctx(), caller, c.Param("id"), cascade))
}
