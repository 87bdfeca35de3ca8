package portal

import (
	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/identity"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/ops"
)

func showTokens(c *call) error {
	var text string
	list, err := filtered(c, ops.SearchTokens, &text, filters{"search": &text})
	if err != nil {
		return err
	}
	return c.show("tokens", "Tokens", data{"List": list})
}

func showToken(c *call) error {
	traced, err := run(c, ops.TraceToken, c.one())
	if err != nil {
		return err
	}
	return c.show("token", traced.Token.Name, data{
		"Token": traced.Token, "Roles": traced.Roles, "Created": traced.Created, "Published": traced.Published, "Live": traced.HasLive(),
	})
}

// tokenKinds are the forms for a token, by the "kind" in their address.
var tokenKinds = map[string]string{"": "Create a token", "workload": "Create a token for a workload", "tenant": "Create a token for a tenant"}

func showNewToken(c *call) error {
	kind := c.r.URL.Query().Get("kind")
	title, known := tokenKinds[kind]
	if !known {
		return errNoPage
	}
	c.keepOnlyTyped()
	return c.show("token-form", title, data{"Kind": kind})
}

func createToken(c *call) (outcome, error) {
	spec, err := c.tokenSpec()
	if err != nil {
		return outcome{}, err
	}
	made, err := run(c, ops.CreateToken, ops.TokenRequestFor(spec))
	o := outcome{Page: c.in("/tokens/" + made.ID), Notice: good("The token is created."), Secret: made.Secret}
	if made.OIDC != nil {
		o.Notice = good("The token is created. It has no secret: give the workload its id.")
	}
	return o, err
}

func (c *call) tokenSpec() (token.Spec, error) {
	spec := token.Spec{Name: c.text("name"), Project: c.project}
	var badTime, badTrust error
	spec.ExpiresAt, badTime = c.time("expiresAt")
	if c.text("rateLimit") != "" {
		spec.RateLimit = new(c.number("rateLimit"))
	}
	if c.form.Has("everywhere") {
		spec.Project = acl.AllProjects
	}
	for _, scope := range c.form["scopes"] {
		spec.Scopes = append(spec.Scopes, acl.Scope(scope))
	}
	switch c.r.URL.Query().Get("kind") {
	case "tenant":
		spec.TenantID = new(c.text("tenantId"))
	case "workload":
		spec.OIDC, badTrust = identity.ParseTrust([]byte(c.text("oidc")))
	}
	return spec, acl.All(spec.Check(c.View.Now()), badTime, acl.InField("oidc", badTrust))
}

func revokeToken(c *call) (outcome, error) {
	cascade := c.form.Has("cascade")
	_, err := run(c, ops.RevokeToken, ops.TokenRevocation{ID: c.id, Cascade: cascade})
	if err != nil {
		return outcome{}, err
	}
	o := outcome{Page: c.in("/tokens/" + c.id), Notice: good("%s.", revoked(c.id))}
	if cascade {
		o.Notice = good("%s, and the tokens, endpoints and queued deliveries that it made are stopped.", revoked(c.id))
	}
	c.endsSession(&o)
	return o, nil
}

// revoked says what a revocation did to an actor.
func revoked(id string) string {
	if acl.IsPerson(id) {
		return "The person's account is signed out everywhere"
	}
	return "The token is revoked"
}

// endsSession leads an outcome to the sign-in page if the action revoked the session's own token, or the one that made it.
func (c *call) endsSession(o *outcome) bool {
	if _, err := c.authenticate(); acl.CodeOf(err) != acl.InvalidToken {
		return false
	}
	c.dropCookie(c.sessionCookie())
	o.Page, o.Notice = signInAt(o.Page), o.Notice.but("your session ended with it")
	return true
}
