package main

import (
	"context"
	"strings"

	"github.com/voidkeys/voidkeys/internal/delivery/queue"
	"github.com/voidkeys/voidkeys/internal/ops"
)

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
	if c.JSON {
		return con.json(list)
	}
	if list.Next != nil {
		defer con.note("For older events, add --cursor %s.", *list.Next)
	}
	header := []string{"ID", "TIME", "TYPE", "ACTOR", "DELIVERIES", "TENANTS", "REASON"}
	return con.table(header, rowsOf(list.Items, func(e queue.EventSummary) []string {
		if e.Erased {
			e.Reason = "erased"
		}
		if e.Reason == "" && len(e.UnmatchedTenantIDs) > 0 {
			e.Reason = "not sent to " + strings.Join(e.UnmatchedTenantIDs, ",")
		}
		return []string{e.ID, stamp(e.CreatedAt), e.Type, e.Actor, number(e.Deliveries), strings.Join(e.TenantIDs, ","), e.Reason}
	}))
}
