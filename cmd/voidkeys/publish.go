package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/internal/wire/bounded"
	"github.com/voidkeys/voidkeys/internal/wire/textfile"
	"github.com/voidkeys/voidkeys/sdk/go/client"
)

type publishCmd struct {
	File string `arg:"" help:"The event, a JSON object with a \"type\"; - is standard input."`
	remoteFlags
	jsonFlag
}

func (*publishCmd) Help() string {
	return `An event with no "id" is given one, so that the command's own retries cannot publish it twice. Give it your own, and running the command again is safe too. An ordered endpoint gets the events that share an "orderKey", or else a "document.id", in turn.

` + example("publish event.json")
}

func (c *publishCmd) Run(ctx context.Context, con *console, o *opener) error {
	if _, err := o.webhooks(); err != nil { // which checks the URL and names the server
		return err
	}
	server, err := c.client(o.call)
	if err != nil {
		return err
	}
	event, err := parseUpTo(bounded.Document, con, "the event", c.File, textfile.Decode)
	if err != nil {
		return err
	}
	published, err := server.Publish(ctx, json.RawMessage(event))
	if failed, ok := errors.AsType[*client.Error](err); ok && (failed.Status < http.StatusBadRequest || failed.Status >= http.StatusInternalServerError) {
		return fmt.Errorf("%w\nthe event may have been stored; to send it again safely, give it the id %q", withServerHint(err), published.ID)
	}
	if err != nil {
		return err
	}
	return c.report(con, published)
}

func (c *publishCmd) report(con *console, published client.Published) error {
	receipt := queue.Receipt{
		ID: published.ID, Deliveries: published.Deliveries, Duplicate: published.Duplicate, Reason: published.Reason,
		AddedTenantIDs: published.AddedTenantIDs, UnmatchedTenantIDs: published.UnmatchedTenantIDs,
	}
	summary := fmt.Sprintf("Published %s. Deliveries: %d.", published.ID, published.Deliveries)
	switch {
	case published.Duplicate:
		summary = fmt.Sprintf("The event %s was published already.", published.ID)
		defer con.note(`"event show" says who got it, and "event send" sends it to an endpoint that did not.`)
	case len(published.AddedTenantIDs) > 0:
		summary = fmt.Sprintf("Added to %s: %s. Deliveries: %d.", published.ID, strings.Join(published.AddedTenantIDs, ", "), published.Deliveries)
	case published.Deliveries == 0:
		con.warn(published.Reason)
	}
	if len(published.UnmatchedTenantIDs) > 0 {
		con.warn("no endpoint of these tenants takes the event: " + strings.Join(published.UnmatchedTenantIDs, ", "))
	}
	if published.SnapshotSignature != nil {
		receipt.SnapshotSignature = wire.Signature(*published.SnapshotSignature)
		signature, err := json.Marshal(receipt.SnapshotSignature)
		if err != nil {
			return err
		}
		summary += " The snapshot's signature: " + string(signature)
	}
	return con.result(c.JSON, receipt, "%s", summary)
}
