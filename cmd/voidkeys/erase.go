package main

import (
	"context"
	"fmt"

	"github.com/voidkeys/voidkeys/internal/ops"
)

type eventEraseCmd struct {
	ID  string `arg:"" help:"The event's id, from \"events\"."`
	Yes bool   `short:"y" help:"Do not ask."`
	remoteFlags
	jsonFlag
}

func (*eventEraseCmd) Help() string {
	return "The receivers' replies go too. The id stays taken, and the ledger keeps the hash of a snapshot.\n\n" + example(`event erase "$EVENT"`)
}

func (c *eventEraseCmd) Run(ctx context.Context, con *console, on ops.Target) error {
	if !c.Yes {
		if err := con.confirm(fmt.Sprintf("Erase event %q on %s? This cannot be undone.", c.ID, serverName(on.Server))); err != nil {
			return err
		}
	}
	erased, err := ops.EraseEvent.Do(ctx, on, ops.One{ID: c.ID})
	if err != nil {
		return err
	}
	con.warn(erased.Warning)
	defer con.note("Older backups still hold it, and so may the receivers that got it.")
	return con.result(c.JSON, erased, "Erased %s. Deliveries cancelled: %d. Delivered before: %d.", erased.ID, erased.Cancelled, erased.Delivered)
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
