package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/identity"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/ops"
	"github.com/voidkeys/voidkeys/internal/wire/textfile"
)

type tokenCmd struct {
	Create tokenCreateCmd `cmd:"" changes:"" help:"Make a token and print it, once."`
	List   tokenListCmd   `cmd:"" help:"List tokens, without their secrets."`
	Revoke tokenRevokeCmd `cmd:"" changes:"" urgent:"" help:"End a token, and list what it made."`
}

type tokenCreateCmd struct {
	Name      string      `required:"" placeholder:"NAME" help:"What the token is for, as the audit log will show it."`
	Scope     []acl.Scope `required:"" placeholder:"SCOPE" help:"One or more of sign, publish, rotate, read, endpoints and admin."`
	Project   string      `default:"${project}" notempty:"" placeholder:"NAME" help:"The project, or '*' for all."`
	ExpiresAt moment      `placeholder:"TIME" help:"When the token ends: a time, a date, or a duration from now. Without it, never."`
	RateLimit *int64      `placeholder:"N" help:"The most requests a second that each server takes from it. Without it, any number."`
	TenantID  *string     `placeholder:"ID" help:"Limit it to one tenant's endpoints and deliveries."`
	Trust     string      `notempty:"" placeholder:"FILE" help:"A JSON file that says whose JWTs may act as the token, which then has no secret."`
	targetFlags
	jsonFlag
}

func (*tokenCreateCmd) Help() string {
	return `The token stands alone on standard output. The store keeps only its hash. With --trust there is no secret, and the token's id is printed.

Examples:

    voidkeys token create --name publisher --scope sign --expires-at 90d > publisher.token
    voidkeys token create --name ci --scope sign --trust trust.json
    voidkeys token create --name acme --scope read,endpoints --tenant-id acme > acme.token`
}

// trimmed allows for a space after a comma.
func trimmed(scopes []acl.Scope) []acl.Scope {
	for i, scope := range scopes {
		scopes[i] = acl.Scope(strings.TrimSpace(string(scope)))
	}
	return scopes
}

func (c *tokenCreateCmd) Run(ctx context.Context, con *console, on *target) error {
	spec := token.Spec{Name: c.Name, Scopes: trimmed(c.Scope), Project: c.Project, ExpiresAt: c.ExpiresAt.ahead(), RateLimit: c.RateLimit, TenantID: c.TenantID}
	if c.Trust != "" {
		text, err := textfile.Read(c.Trust)
		if err != nil {
			return fmt.Errorf("cannot read --trust: %w", err)
		}
		spec.OIDC, err = identity.ParseTrust(text)
		if err != nil {
			return err
		}
	}
	made, err := ops.CreateToken.Do(ctx, on.Target, ops.TokenRequestFor(spec))
	if err != nil {
		return err
	}
	if c.JSON {
		return con.json(made)
	}
	if made.OIDC != nil {
		con.note("Created a token for project %s. It has no secret; give its id to the workload as --token-id.", made.Project)
		return con.print("%s", made.ID)
	}
	con.note("Created %s for project %s. It cannot be shown again.", made.ID, made.Project)
	return con.print("%s", made.Secret)
}

type tokenListCmd struct {
	Project string `default:"*" placeholder:"NAME" help:"The project, or '*' for all."`
	targetFlags
	jsonFlag
}

func (*tokenListCmd) Help() string { return example("token list --project void") }

func (c *tokenListCmd) Run(ctx context.Context, con *console, on *target) error {
	if err := requireProject(ctx, on, c.Project); err != nil {
		return err
	}
	list, err := allPages(ctx, ops.ListTokens, on.Target, tokensOf(c.Project))
	if err != nil {
		return err
	}
	header := []string{"ID", "PROJECT", "SCOPES", "CREATED", "EXPIRES", "REVOKED", "NAME"}
	return printList(con, c.JSON, "tokens", list, header, func(t token.Token) []string {
		scopes := make([]string, len(t.Scopes))
		for i, scope := range t.Scopes {
			scopes[i] = string(scope)
		}
		return []string{t.ID, t.Project, strings.Join(scopes, ","), stamp(t.CreatedAt), stamp(t.ExpiresAt), stamp(t.RevokedAt), describeToken(t)}
	})
}

// requireProject keeps a mistyped name from looking like a project with an empty list.
func requireProject(ctx context.Context, on *target, project string) error {
	if project == acl.AllProjects {
		return nil
	}
	if _, err := ops.GetKeyReport.Do(ctx, on.In(project), ops.None{}); acl.CodeOf(err) == acl.ProjectNotFound {
		return err
	}
	return nil
}

// tokensOf takes '*' for whatever the caller reaches, which may be one project.
func tokensOf(project string) ops.TokenFilter {
	if project == acl.AllProjects {
		return ops.TokenFilter{}
	}
	return ops.TokenFilter{Project: project}
}

// describeToken gives a token's name, and whom it is bound to, if anyone.
func describeToken(t token.Token) string {
	text := t.Name
	if t.TenantID != "" {
		text += " (tenant " + t.TenantID + ")"
	}
	if t.OIDC != nil {
		text += " (trusts " + t.OIDC.Issuer + ")"
	}
	if t.Suspended {
		text += " (suspended)"
	}
	return text
}

const personsWayBack = "The person's sessions are ended. They can sign in again until their provider refuses them, or takes them out of their groups."

type tokenRevokeCmd struct {
	ID      string `arg:"" help:"The token's id, from \"token list\", or a person's, which ends all of their sessions."`
	Project string `default:"*" notempty:"" placeholder:"NAME" help:"Refuse unless the token belongs to this project."`
	Cascade bool   `help:"Also revoke the tokens that it made, and theirs, pause their endpoints and cancel their waiting deliveries."`
	targetFlags
	jsonFlag
}

func (*tokenRevokeCmd) Help() string {
	return `Revoking again is harmless, so you can read the list first and add --cascade afterwards. What the token signed still verifies; if it has leaked, withdraw.

Example:

    voidkeys token revoke tok_01JZ3V7Q8M5W2X9T4B6N0C1D2E --cascade`
}

func (c *tokenRevokeCmd) Run(ctx context.Context, con *console, on *target) error {
	result, err := ops.RevokeToken.Do(ctx, on.Target, ops.TokenRevocation{ID: c.ID, Cascade: c.Cascade, TokenFilter: tokensOf(c.Project)})
	if err != nil {
		return err
	}
	if c.JSON {
		return con.json(result)
	}
	for _, events := range result.Published {
		defer con.note(`To see the events that were published, run "voidkeys events --project %s --actor %s", or GET %s`, events.Project, events.Actor, events.URL)
	}
	if acl.IsPerson(c.ID) {
		defer con.note("%s", personsWayBack)
	}
	if err := con.print("Revoked %s (%s).", result.Token.ID, result.Token.Name); err != nil || len(result.Created) == 0 {
		return err
	}
	if result.HasLive() {
		defer con.note("Tokens, endpoints or deliveries that it made are still live. To stop them too, run this again with --cascade.")
	}
	return con.table([]string{"IT MADE", "ID", "PROJECT", "STATE", "NAME"}, rowsOf(result.Created, func(made token.Creation) []string {
		state := "live"
		if made.Stopped {
			state = "stopped"
		}
		return []string{made.Kind, made.ID, made.Project, state, made.Name}
	}))
}
