package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/voidkeys/voidkeys/internal/admin"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/webhook"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

type endpointCmd struct {
	Create endpointCreateCmd `cmd:"" changes:"" help:"Make an endpoint and print its secret, once."`
	List   endpointListCmd   `cmd:"" help:"List endpoints and how they are doing."`
	Show   endpointShowCmd   `cmd:"" help:"Print an endpoint's settings and health."`
	Update endpointUpdateCmd `cmd:"" changes:"" help:"Change an endpoint's settings."`
	Delete endpointDeleteCmd `cmd:"" changes:"" help:"Delete an endpoint, and cancel its pending deliveries."`
	Pause  endpointPauseCmd  `cmd:"" changes:"" help:"Make an endpoint's deliveries wait."`
	Resume endpointResumeCmd `cmd:"" changes:"" help:"Send an endpoint's waiting deliveries."`
	Test   endpointTestCmd   `cmd:"" changes:"" help:"Have the server send an endpoint a test event."`
	Replay endpointReplayCmd `cmd:"" changes:"" help:"Send an endpoint's failed deliveries again."`
	Secret endpointSecretCmd `cmd:"" changes:"" help:"Give an endpoint a new secret and print it, once."`
}

// oneEndpoint is what every command about an existing endpoint takes.
type oneEndpoint struct {
	ID string `arg:"" help:"The endpoint's id, from \"endpoint list\"."`
	remoteFlags
}

type endpointCreateCmd struct {
	Address string `arg:"" name:"url" help:"Where to post."`
	settingsFlags
	secretFileFlag
	remoteFlags
	jsonFlag
}

func (*endpointCreateCmd) Help() string {
	return `The secret stands alone on standard output.

Example:

    voidkeys endpoint create https://example.com/webhook --name billing --event-types 'document.*' > webhook.secret`
}

func (c *endpointCreateCmd) Validate() error {
	if c.SecretFile != nil && c.HeadersFile != nil && *c.SecretFile == "-" && *c.HeadersFile == "-" {
		return errors.New("only one of --secret-file and --headers-file can be standard input")
	}
	return nil
}

func (c *endpointCreateCmd) Run(ctx context.Context, con *console, w admin.Webhooks) error {
	settings, err := c.settings(con)
	if err != nil {
		return err
	}
	settings["url"] = c.Address
	shared, err := c.secret(con)
	if err != nil {
		return err
	}
	if shared != "" {
		settings["secret"] = shared
	}
	made, err := w.CreateEndpoint(ctx, settings)
	if err != nil {
		return err
	}
	con.warn(made.Warning)
	if c.JSON {
		return con.json(made)
	}
	con.note("Created %s. Its secret cannot be shown again.", made.ID)
	return con.print("%s", made.Secret)
}

type endpointListCmd struct {
	Status   endpoint.Status `placeholder:"STATUS" help:"Only active or paused endpoints."`
	Name     string          `placeholder:"NAME" help:"Only those with this name."`
	TenantID string          `name:"tenant-id" placeholder:"ID" help:"Only this tenant's."`
	remoteFlags
	jsonFlag
}

func (*endpointListCmd) Help() string { return example("endpoint list --status paused") }

func (c *endpointListCmd) Run(ctx context.Context, con *console, w admin.Webhooks) error {
	list, err := allPages(func(page db.Page) (db.List[endpoint.Endpoint], error) {
		return w.Endpoints(ctx, webhook.EndpointFilter{Status: c.Status, Name: c.Name, TenantID: c.TenantID}, page)
	})
	if err != nil {
		return err
	}
	if c.JSON {
		return con.json(list)
	}
	header := []string{"ID", "STATUS", "WAITING", "FAILURES", "FORMAT", "TENANT", "NAME", "URL"}
	return con.table(header, rowsOf(list.Items, func(e endpoint.Endpoint) []string {
		return []string{e.ID, string(e.Status), number(e.Health.Waiting), number(e.Health.ConsecutiveFailures), string(e.Format), e.TenantID, e.Name, e.URL}
	}))
}

type endpointShowCmd struct {
	oneEndpoint
	jsonFlag
}

func (*endpointShowCmd) Help() string { return example(`endpoint show "$ENDPOINT"`) }

func (c *endpointShowCmd) Run(ctx context.Context, con *console, w admin.Webhooks) error {
	e, err := w.Endpoint(ctx, c.ID)
	if err != nil {
		return err
	}
	return printEndpoint(con, e, c.JSON)
}

type endpointUpdateCmd struct {
	oneEndpoint
	To *string `placeholder:"URL" help:"Where to post from now on. Another host removes the headers, unless they are given again."`
	settingsFlags
	Remove []string `enum:"name,tenant-id,hub-id,headers" placeholder:"SETTING" help:"Remove any of name, tenant-id, hub-id and headers."`
	jsonFlag
}

func (*endpointUpdateCmd) Help() string {
	return "What you leave out stays as it is.\n\n" + example(`endpoint update "$ENDPOINT" --to https://example.com/v2/webhook --remove headers`)
}

func (c *endpointUpdateCmd) Run(ctx context.Context, con *console, w admin.Webhooks) error {
	settings, err := c.settings(con)
	if err != nil {
		return err
	}
	setIfGiven(settings, "url", c.To)
	for _, name := range c.Remove {
		member := strings.Replace(name, "-id", "Id", 1)
		if settings[member] != nil {
			return usagef("%s is both set and removed; do one", name)
		}
		settings[member] = nil
	}
	if len(settings) == 0 {
		return usagef("nothing to change; give a setting, such as --to for the endpoint's URL")
	}
	e, err := w.UpdateEndpoint(ctx, c.ID, settings)
	if err != nil {
		return err
	}
	return printEndpoint(con, e, c.JSON)
}

type endpointDeleteCmd struct {
	oneEndpoint
	Yes bool `short:"y" help:"Do not ask."`
}

func (*endpointDeleteCmd) Help() string { return example(`endpoint delete "$ENDPOINT"`) }

func (c *endpointDeleteCmd) Run(ctx context.Context, con *console, w admin.Webhooks) error {
	if !c.Yes {
		if err := con.confirm(fmt.Sprintf("Delete %s on %s, and cancel its pending deliveries?", c.ID, serverName(w.Server))); err != nil {
			return err
		}
	}
	if err := w.DeleteEndpoint(ctx, c.ID); err != nil {
		return err
	}
	return con.print("Deleted %s.", c.ID)
}

func printEndpoint(con *console, e endpoint.Endpoint, asJSON bool) error {
	con.warn(e.Warning)
	if asJSON {
		return con.json(e)
	}
	return con.table([]string{"ID", e.ID}, [][]string{
		{"NAME", e.Name},
		{"URL", e.URL},
		{"STATUS", string(e.Status)},
		{"PAUSE REASON", e.PauseReason},
		{"FORMAT", string(e.Format)},
		{"ENVIRONMENT", string(e.Environment)},
		{"EVENT TYPES", strings.Join(e.EventTypes, ",")},
		{"TENANT", e.TenantID},
		{"HUB", e.HubID},
		{"RETRY LIMIT", number(e.RetryLimit)},
		{"HEADERS", strings.Join(e.HeaderNames, ",")},
		{"DESCRIPTION", e.Description},
		{"WAITING", number(e.Health.Waiting)},
		{"FAILURES IN A ROW", number(e.Health.ConsecutiveFailures)},
		{"LAST SUCCESS", stamp(e.Health.LastSuccessAt)},
		{"LAST FAILURE", stamp(e.Health.LastFailureAt)},
		{"HELD UNTIL", stamp(e.Health.HeldUntil)},
	})
}
