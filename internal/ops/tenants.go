package ops

import (
	"context"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

// Tenant names a tenant. It travels in the body, since an id may be any text, even "..".
type Tenant struct {
	TenantID string `json:"tenantId"`
}

// TenantPauseRequest is the input of PauseTenant.
type TenantPauseRequest struct {
	Tenant
	Reason string `json:"reason"` // which the tenant sees
}

// PauseTenant holds every endpoint that a tenant has or makes.
var PauseTenant = declare(Declaration{
	Name: "pauseTenant", Method: "POST", Path: inProject + "/tenants/pause", Scope: acl.Admin, NeedsServer: true,
	Usage: `send {"tenantId":"…","reason":"…"}`,
}, func(ctx context.Context, c *Call, in TenantPauseRequest) (endpoint.TenantPause, error) {
	return c.Webhooks.PauseTenant(ctx, c.Caller, c.Project, in.TenantID, in.Reason)
})

// ResumeTenant ends a tenant's pause.
var ResumeTenant = declare(Declaration{
	Name: "resumeTenant", Method: "POST", Path: inProject + "/tenants/resume", Scope: acl.Admin, NeedsServer: true,
	Usage: `send {"tenantId":"…"}`,
}, func(ctx context.Context, c *Call, in Tenant) (endpoint.TenantPause, error) {
	return c.Webhooks.ResumeTenant(ctx, c.Caller, c.Project, in.TenantID)
})

// ListPausedTenants lists the tenants that are paused.
var ListPausedTenants = declare(Declaration{
	Name: "listPausedTenants", Method: "GET", Path: inProject + "/tenants/paused", Scope: acl.SeeEndpoints, NeedsServer: true,
}, func(ctx context.Context, c *Call, in Listing[None]) (db.List[endpoint.TenantPause], error) {
	return c.Webhooks.PausedTenants(ctx, c.Caller, c.Project, in.Page)
})
