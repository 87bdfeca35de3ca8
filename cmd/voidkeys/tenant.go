package main

import (
	"context"

	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/ops"
)

type tenantCmd struct {
	Pause  tenantPauseCmd  `cmd:"" changes:"" help:"Hold every endpoint that a tenant has or makes."`
	Resume tenantResumeCmd `cmd:"" changes:"" help:"End a tenant's pause, and send what waits."`
	Paused tenantPausedCmd `cmd:"" help:"List the tenants that are paused."`
}

type oneTenant struct {
	ID string `arg:"" help:"The tenant's id."`
	remoteFlags
	jsonFlag
}

type tenantPauseCmd struct {
	oneTenant
	Reason string `required:"" placeholder:"TEXT" help:"Why. The tenant sees it."`
}

func (*tenantPauseCmd) Help() string {
	return example(`tenant pause acme --reason "The invoice is unpaid"`)
}

func (c *tenantPauseCmd) Run(ctx context.Context, con *console, on ops.Target) error {
	pause, err := ops.PauseTenant.Do(ctx, on, ops.TenantPauseRequest{Tenant: ops.Tenant{TenantID: c.ID}, Reason: c.Reason})
	if err != nil {
		return err
	}
	if pause.Endpoints == 0 {
		con.warn("this tenant has no endpoint yet; check its id")
	}
	return con.result(c.JSON, pause, "Paused tenant %s. Endpoints held: %d.", pause.TenantID, pause.Endpoints)
}

type tenantResumeCmd struct{ oneTenant }

func (*tenantResumeCmd) Help() string { return example("tenant resume acme") }

func (c *tenantResumeCmd) Run(ctx context.Context, con *console, on ops.Target) error {
	pause, err := ops.ResumeTenant.Do(ctx, on, ops.Tenant{TenantID: c.ID})
	if err != nil {
		return err
	}
	return con.result(c.JSON, pause, "Resumed tenant %s.", pause.TenantID)
}

type tenantPausedCmd struct {
	remoteFlags
	jsonFlag
}

func (*tenantPausedCmd) Help() string { return example("tenant paused") }

func (c *tenantPausedCmd) Run(ctx context.Context, con *console, on ops.Target) error {
	list, err := allPages(ctx, ops.ListPausedTenants, on, ops.None{})
	if err != nil {
		return err
	}
	header := []string{"TENANT", "PAUSED", "ENDPOINTS", "REASON"}
	return printList(con, c.JSON, "tenants", list, header, func(p endpoint.TenantPause) []string {
		return []string{p.TenantID, stamp(p.PausedAt), number(int64(p.Endpoints)), p.Reason}
	})
}
