package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/ops"
)

type deliveryCmd struct {
	List   deliveryListCmd   `cmd:"" help:"List deliveries, newest first."`
	Show   deliveryShowCmd   `cmd:"" help:"Print a delivery and its attempts."`
	Body   deliveryBodyCmd   `cmd:"" help:"Print a delivery's body, as it was last sent."`
	Retry  deliveryRetryCmd  `cmd:"" changes:"" help:"Have a delivery attempted now."`
	Cancel deliveryCancelCmd `cmd:"" changes:"" help:"Stop a pending delivery."`
}

// oneDelivery is what every command about a single delivery takes.
type oneDelivery struct {
	ID string `arg:"" help:"The delivery's id, from \"delivery list\"."`
	remoteFlags
}

type deliveryListCmd struct {
	EndpointID string       `name:"endpoint-id" placeholder:"ID" help:"Only those to this endpoint."`
	EventID    string       `name:"event-id" placeholder:"ID" help:"Only those of this event."`
	Status     queue.Status `placeholder:"STATUS" help:"Only pending, delivered, failed or cancelled ones."`
	Since      moment       `placeholder:"TIME" help:"Only those created since a time, a date, or a duration ago."`
	pageFlags
	remoteFlags
	jsonFlag
}

func (*deliveryListCmd) Help() string { return example("delivery list --status failed --since 1d") }

func (c *deliveryListCmd) Run(ctx context.Context, con *console, on ops.Target) error {
	filter := queue.Filter{EndpointID: c.EndpointID, EventID: c.EventID, Status: c.Status, Since: c.Since.ago()}
	list, err := ops.ListDeliveries.Do(ctx, on, pageOf(filter, c.pageFlags))
	if err != nil {
		return err
	}
	header := []string{"ID", "CREATED", "STATUS", "ATTEMPTS", "ENDPOINT", "EVENT", "TYPE", "LAST ANSWER"}
	return printList(con, c.JSON, "deliveries", list, header, func(d queue.Delivery) []string {
		var last queue.Attempt
		if len(d.Attempts) > 0 {
			last = d.Attempts[len(d.Attempts)-1]
		}
		status := string(d.Status)
		if d.Blocked != "" {
			status += " (blocked)"
		}
		return []string{d.ID, stamp(d.CreatedAt), status, strconv.Itoa(last.Number), d.EndpointID, d.EventID, d.EventType, answer(last)}
	})
}

// answer is the status that an attempt got, or why it got none.
func answer(a queue.Attempt) string {
	if a.StatusCode == 0 {
		return a.Error
	}
	return strconv.Itoa(a.StatusCode)
}

type deliveryShowCmd struct {
	oneDelivery
	jsonFlag
}

func (*deliveryShowCmd) Help() string { return example(`delivery show "$DELIVERY"`) }

func (c *deliveryShowCmd) Run(ctx context.Context, con *console, on ops.Target) error {
	d, err := ops.GetDelivery.Do(ctx, on, ops.One{ID: c.ID})
	if err != nil {
		return err
	}
	if c.JSON {
		return con.json(d)
	}
	summary := con.table([]string{"ID", d.ID}, [][]string{
		{"STATUS", string(d.Status)},
		{"REASON", d.Reason},
		{"BLOCKED", d.Blocked},
		{"WAITS FOR", d.WaitsFor},
		{"ENDPOINT", d.EndpointID},
		{"EVENT", d.EventID},
		{"TYPE", d.EventType},
		{"CREATED", stamp(d.CreatedAt)},
		{"NEXT ATTEMPT", stamp(d.NextAttemptAt)},
		{"FINISHED", stamp(d.FinishedAt)},
	})
	if err := cmp.Or(summary, con.print("")); err != nil {
		return err
	}
	return con.table([]string{"ATTEMPT", "TIME", "TOOK", "KEY", "URL", "ANSWER", "REPLY"}, rowsOf(d.Attempts, func(a queue.Attempt) []string {
		return []string{strconv.Itoa(a.Number), stamp(a.At), fmt.Sprintf("%dms", a.DurationMS), a.KeyID, a.URL, answer(a), a.Excerpt}
	}))
}

type deliveryBodyCmd struct{ oneDelivery }

func (*deliveryBodyCmd) Help() string {
	return "A file or a pipe gets the exact bytes. On a terminal, characters that it would act on are spelt out.\n\n" +
		example(`delivery body "$DELIVERY" > webhook.json`)
}

func (c *deliveryBodyCmd) Run(ctx context.Context, con *console, on ops.Target) error {
	body, err := ops.GetDeliveryBody.Do(ctx, on, ops.One{ID: c.ID})
	if err != nil {
		return err
	}
	return con.raw(string(body))
}

type deliveryRetryCmd struct {
	oneDelivery
	SignAgain bool `help:"If it is blocked, sign its snapshot in your name. Needs the admin scope. Be sure that it is no forgery."`
	jsonFlag
}

func (*deliveryRetryCmd) Help() string {
	return "A pending delivery's next attempt is brought forward, and a finished one gets a single attempt more.\n\n" + example(`delivery retry "$DELIVERY"`)
}

func (c *deliveryRetryCmd) Run(ctx context.Context, con *console, on ops.Target) error {
	d, err := ops.RetryDelivery.Do(ctx, on, ops.Retry{One: ops.One{ID: c.ID}, SignAgain: c.SignAgain})
	if err != nil {
		return err
	}
	return reportQueued(con, c.JSON, d, "Queued %s again.")
}

// reportQueued says what came of a wish to have a delivery attempted.
func reportQueued(con *console, asJSON bool, d queue.Delivery, format string) error {
	con.warn(d.Warning)
	if d.Blocked != "" {
		defer con.note("It is blocked: %s. It waits until more is kept, or an admin adds --sign-again.", d.Blocked)
	}
	if d.WaitsFor != "" {
		defer con.note("It waits for %s, which has the same order key. Retry or cancel that one to hurry it.", d.WaitsFor)
	}
	if d.Attempting {
		format = "An attempt at %s is under way, so none was added."
	}
	return con.result(asJSON, d, format, d.ID)
}

type deliveryCancelCmd struct {
	oneDelivery
	jsonFlag
}

func (*deliveryCancelCmd) Help() string {
	return "An attempt that is under way may still arrive.\n\n" + example(`delivery cancel "$DELIVERY"`)
}

func (c *deliveryCancelCmd) Run(ctx context.Context, con *console, on ops.Target) error {
	d, err := ops.CancelDelivery.Do(ctx, on, ops.One{ID: c.ID})
	if err != nil {
		return err
	}
	return con.result(c.JSON, d, "Cancelled %s.", d.ID)
}
