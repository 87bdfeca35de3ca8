package main

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/webhook"
	"github.com/voidkeys/voidkeys/internal/ops"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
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
	Replay endpointReplayCmd `cmd:"" changes:"" help:"Send an endpoint what failed, what it missed, or what it has had."`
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
	if c.SecretFile == "-" && c.HeadersFile == "-" {
		return errors.New("only one of --secret-file and --headers-file can be standard input")
	}
	return nil
}

func (c *endpointCreateCmd) Run(ctx context.Context, con *console, on ops.Target) error {
	settings, err := c.settings(con)
	if err != nil {
		return err
	}
	settings.URL = &c.Address
	shared, err := c.secret(con)
	if err != nil {
		return err
	}
	made, err := ops.CreateEndpoint.Do(ctx, on, ops.EndpointRequest{Spec: settings, Secret: shared})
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

func (c *endpointListCmd) Run(ctx context.Context, con *console, on ops.Target) error {
	list, err := allPages(ctx, ops.ListEndpoints, on, webhook.EndpointFilter{Status: c.Status, Name: c.Name, TenantID: c.TenantID})
	if err != nil {
		return err
	}
	header := []string{"ID", "STATUS", "WAITING", "FAILURES", "FORMAT", "TENANT", "NAME", "URL"}
	return printList(con, c.JSON, "endpoints", list, header, func(e endpoint.Endpoint) []string {
		return []string{e.ID, statusOf(e), number(e.Health.Waiting), number(e.Health.ConsecutiveFailures), string(e.Format), e.TenantID, e.Name, e.URL}
	})
}

type endpointShowCmd struct {
	oneEndpoint
	jsonFlag
}

func (*endpointShowCmd) Help() string { return example(`endpoint show "$ENDPOINT"`) }

func (c *endpointShowCmd) Run(ctx context.Context, con *console, on ops.Target) error {
	e, err := ops.GetEndpoint.Do(ctx, on, ops.One{ID: c.ID})
	if err != nil {
		return err
	}
	return printEndpoint(con, e, c.JSON)
}

type endpointUpdateCmd struct {
	oneEndpoint
	To *string `placeholder:"URL" help:"Where to post from now on. Another host removes the headers, unless they are given again."`
	settingsFlags
	Remove       []string `enum:"name,tenant-id,hub-id,headers" placeholder:"SETTING" help:"Remove any of name, tenant-id, hub-id and headers."`
	SetHeaders   string   `notempty:"" placeholder:"FILE" help:"A file like --headers-file, with headers to add or change. The others stay."`
	RemoveHeader []string `placeholder:"NAME" help:"Remove one header. The others stay."`
	jsonFlag
}

func (*endpointUpdateCmd) Help() string {
	return "What you leave out stays as it is.\n\n" + example(`endpoint update "$ENDPOINT" --to https://example.com/v2/webhook --remove headers`)
}

func (c *endpointUpdateCmd) Run(ctx context.Context, con *console, on ops.Target) error {
	settings, err := c.settings(con)
	if err != nil {
		return err
	}
	settings.URL = c.To
	settings.HeaderChanges, err = c.headerChanges(con)
	if err != nil {
		return err
	}
	isSet := map[string]*bool{"name": &settings.Name.Set, "tenant-id": &settings.TenantID.Set, "hub-id": &settings.HubID.Set, "headers": &settings.Headers.Set}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(c.Remove))) {
		if *isSet[name] {
			return usagef("%s is both set and removed; do one", name)
		}
		*isSet[name] = true // with no value
	}
	if reflect.ValueOf(settings).IsZero() {
		return usagef("nothing to change; give a setting, such as --to for the endpoint's URL")
	}
	e, err := ops.UpdateEndpoint.Do(ctx, on, ops.EndpointChange{One: ops.One{ID: c.ID}, Spec: settings})
	if err != nil {
		return err
	}
	return printEndpoint(con, e, c.JSON)
}

func (c *endpointUpdateCmd) headerChanges(con *console) (changes endpoint.HeaderChanges, err error) {
	if c.SetHeaders == "" && len(c.RemoveHeader) == 0 {
		return nil, nil
	}
	var set map[string]secret.Value
	if c.SetHeaders != "" {
		set, err = parseFile(con, "--set-headers", c.SetHeaders, parseHeaders)
	}
	changes = endpoint.HeaderChanges{}
	for name, value := range set {
		changes[name] = &value
	}
	for _, name := range c.RemoveHeader {
		if changes[name] != nil {
			return nil, usagef("the header %s is both set and removed; do one", name)
		}
		changes[name] = nil
	}
	return changes, err
}

type endpointDeleteCmd struct {
	oneEndpoint
	yesFlag
}

func (*endpointDeleteCmd) Help() string { return example(`endpoint delete "$ENDPOINT"`) }

func (c *endpointDeleteCmd) Run(ctx context.Context, con *console, on ops.Target) error {
	question := fmt.Sprintf("Delete %s on %s, and cancel its pending deliveries?", c.ID, serverName(on.Server))
	if err := c.confirm(con, question); err != nil {
		return err
	}
	if _, err := ops.DeleteEndpoint.Do(ctx, on, ops.One{ID: c.ID}); err != nil {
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
		{"STATUS", statusOf(e)},
		{"PAUSE REASON", e.PauseReason},
		{"FORMAT", string(e.Format)},
		{"ENVIRONMENT", string(e.Environment)},
		{"EVENT TYPES", strings.Join(e.EventTypes, ",")},
		{"TENANT", e.TenantID},
		{"HUB", e.HubID},
		{"RETRY LIMIT", number(e.RetryLimit)},
		{"ORDERED", strconv.FormatBool(e.Ordered)},
		{"HEADERS", strings.Join(e.HeaderNames, ",")},
		{"DESCRIPTION", e.Description},
		{"WAITING", number(e.Health.Waiting)},
		{"FAILED", failedOf(e.Health)},
		{"FAILURES IN A ROW", number(e.Health.ConsecutiveFailures)},
		{"LAST SUCCESS", stamp(e.Health.LastSuccessAt)},
		{"LAST FAILURE", stamp(e.Health.LastFailureAt)},
		{"HELD", holdOf(e)},
		{"HELD UNTIL", stamp(e.Hold.Until)},
	})
}

func statusOf(e endpoint.Endpoint) string {
	if e.Held {
		return string(e.Status) + ",held"
	}
	return string(e.Status)
}

func holdOf(e endpoint.Endpoint) string {
	cause := strings.ReplaceAll(string(e.Hold.Cause), "_", " ")
	if e.Hold.Reason == "" {
		return cause
	}
	return cause + " (" + e.Hold.Reason + ")"
}

func failedOf(h endpoint.Health) string {
	if h.MoreFailed {
		return "over " + number(h.Failed)
	}
	return number(h.Failed)
}
