package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/ops"
)

type eventCmd struct {
	Show  eventShowCmd  `cmd:"" help:"Print an event, with who got it and who did not."`
	Types eventTypesCmd `cmd:"" help:"List the types of the retained events."`
	Send  eventSendCmd  `cmd:"" changes:"" help:"Send a retained event to one endpoint."`
	Erase eventEraseCmd `cmd:"" changes:"" help:"Remove an event's content for good, and cancel its waiting deliveries."`
}

// oneEvent is what every command about a single event takes.
type oneEvent struct {
	ID string `arg:"" help:"The event's id, from \"events\"."`
	remoteFlags
	jsonFlag
}

type eventShowCmd struct{ oneEvent }

func (*eventShowCmd) Help() string { return example(`event show "$EVENT"`) }

func (c *eventShowCmd) Run(ctx context.Context, con *console, on ops.Target) error {
	ev, err := ops.GetEvent.Do(ctx, on, ops.One{ID: c.ID})
	if err != nil {
		return err
	}
	if c.JSON {
		return con.json(ev)
	}
	summary := con.table([]string{"ID", ev.ID}, [][]string{{"TYPE", ev.Type}, {"TIME", stamp(ev.CreatedAt)}, {"ACTOR", ev.Actor}, {"HUB", ev.HubID}})
	if err := cmp.Or(summary, con.print("")); err != nil {
		return err
	}
	if err := con.table([]string{"TENANT", "ENDPOINT", "DELIVERY", "STATUS", "REASON"}, recipientRows(ev.Recipients)); err != nil {
		return err
	}
	if ev.Content == "" {
		con.note("Its content is not shown: %s.", ev.NoContent)
		return nil
	}
	return con.raw("\n" + ev.Content + "\n")
}

func recipientRows(recipients []queue.Recipient) (rows [][]string) {
	const notSent = "not sent"
	for _, r := range recipients {
		if len(r.Endpoints) == 0 {
			rows = append(rows, []string{r.TenantID, "", "", notSent, r.Reason})
		}
		for _, e := range r.Endpoints {
			rows = append(rows, []string{r.TenantID, e.EndpointID, e.DeliveryID, cmp.Or(string(e.Status), notSent), e.Reason})
		}
	}
	return rows
}

type eventSendCmd struct {
	oneEvent
	EndpointID string `name:"endpoint-id" required:"" placeholder:"ID" help:"The endpoint, which must match the event."`
	SignAgain  bool   `help:"If its snapshot's signature is void, sign it in your name. Needs the admin scope. Be sure that it is no forgery."`
}

func (*eventSendCmd) Help() string {
	return "If the endpoint has a delivery of it, that is retried.\n\n" + example(`event send "$EVENT" --endpoint-id "$ENDPOINT"`)
}

func (c *eventSendCmd) Run(ctx context.Context, con *console, on ops.Target) error {
	d, err := ops.SendEvent.Do(ctx, on, ops.Sending{One: ops.One{ID: c.ID}, EndpointID: c.EndpointID, SignAgain: c.SignAgain})
	if err != nil {
		return err
	}
	return reportQueued(con, c.JSON, d, "Queued %s.")
}

type eventTypesCmd struct {
	remoteFlags
	jsonFlag
}

func (*eventTypesCmd) Help() string { return example("event types") }

func (c *eventTypesCmd) Run(ctx context.Context, con *console, on ops.Target) error {
	types, err := ops.ListEventTypes.Do(ctx, on, ops.None{})
	if err != nil {
		return err
	}
	if c.JSON {
		return con.json(types)
	}
	if types.More {
		defer con.note("There are more types than these.")
	}
	return con.lines(types.Items)
}

type eventEraseCmd struct {
	ID string `arg:"" help:"The event's id, from \"events\"."`
	yesFlag
	remoteFlags
	jsonFlag
}

func (*eventEraseCmd) Help() string {
	return "The receivers' replies go too. The id stays taken, and the ledger keeps the hash of a snapshot.\n\n" + example(`event erase "$EVENT"`)
}

func (c *eventEraseCmd) Run(ctx context.Context, con *console, on ops.Target) error {
	question := fmt.Sprintf("Erase event %q on %s? This cannot be undone.", c.ID, serverName(on.Server))
	if err := c.confirm(con, question); err != nil {
		return err
	}
	erased, err := ops.EraseEvent.Do(ctx, on, ops.One{ID: c.ID})
	if err != nil {
		return err
	}
	con.warn(erased.Warning)
	defer con.note("Older backups still hold it, and so may the receivers that got it.")
	return con.result(c.JSON, erased, "Erased %s. Deliveries cancelled: %d. Delivered before: %d.", erased.ID, erased.Cancelled, erased.Delivered)
}

type eventsCmd struct {
	ID       string `placeholder:"ID" help:"Only the event with this id."`
	Type     string `placeholder:"TYPE" help:"Only events of this type."`
	TenantID string `name:"tenant-id" placeholder:"ID" help:"Only this tenant's."`
	Actor    string `placeholder:"ID" help:"Only what this token id published, or added tenants to."`
	Since    moment `placeholder:"TIME" help:"Only events since a time, a date, or a duration ago."`
	pageFlags
	remoteFlags
	jsonFlag
}

func (*eventsCmd) Help() string { return example(`events --actor "$TOKEN_ID" --since 7d`) }

func (c *eventsCmd) Run(ctx context.Context, con *console, on ops.Target) error {
	filter := queue.EventFilter{ID: c.ID, Type: c.Type, TenantID: c.TenantID, Actor: c.Actor, Since: c.Since.ago()}
	list, err := ops.ListEvents.Do(ctx, on, pageOf(filter, c.pageFlags))
	if err != nil {
		return err
	}
	header := []string{"ID", "TIME", "TYPE", "ACTOR", "DELIVERIES", "TENANTS", "REASON"}
	return printList(con, c.JSON, "events", list, header, func(e queue.EventSummary) []string {
		if e.Erased {
			e.Reason = "erased"
		}
		if e.Reason == "" && len(e.UnmatchedTenantIDs) > 0 {
			e.Reason = "not sent to " + strings.Join(e.UnmatchedTenantIDs, ",")
		}
		return []string{e.ID, stamp(e.CreatedAt), e.Type, e.Actor, number(e.Deliveries), strings.Join(e.TenantIDs, ","), e.Reason}
	})
}
